import { startKafka } from '../rigs/kafka.ts';
import { springScenarios } from './scenarios.ts';

springScenarios('kafka', startKafka);
