import { join } from 'node:path';
import { workflowDatabaseContract } from '../../test/contracts/workflow-database.ts';
import { scratchDirectory } from '../../test/support/apps.ts';

workflowDatabaseContract('sqlite', async () => `sqlite:${join(scratchDirectory(), 'test.db')}`);
