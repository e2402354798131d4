import { startRabbit } from '../rigs/rabbit.ts';
import { springScenarios } from './scenarios.ts';

springScenarios('rabbit', startRabbit);
