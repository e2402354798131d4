import { workflowEngineContract } from '../../../test/contracts/workflow-engine.ts';
import { scratch } from '../../../test/support/cli.ts';

workflowEngineContract('DuckDB', async () => ({ database: `sqlite:${scratch()}/test.db` }));
