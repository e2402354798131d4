import { operationsContract } from '../contracts/operations.ts';

operationsContract('the embedded broker');
