import * as z from 'zod';
import { defineTask, DiagnosticError, ExitError, option } from '../../sdk/index.ts';

const path = z.string().min(1);

export default defineTask({
  name: 'workflow',
  description:
    'Runs a SQL workflow file: a job for each range that is due. With none due, its status is EMPTY.',
  example: 'workflow --file=/etl/orders.sql',
  usesBroker: true,
  options: z.object({
    file: path.describe('The workflow, on the machine or in the container where the task runs.'),
    engine: option
      .secret()
      .optional()
      .describe('`duckdb` by default, or the URL of Spark Connect, such as `sc://spark:15002`.'),
    connectionsFile: path.optional().describe('By default connections.yaml beside the workflow.'),
    connection: z
      .record(z.string(), option.secret())
      .optional()
      .describe('Database URLs by name, as in `--connection.shop=${secret:shop}`.'),
    rulesFile: path.optional().describe('By default quality-check.yaml beside the workflow.'),
    var: z.record(z.string(), z.string()).optional().describe('Variables, as in `--var.region=north`.'),
    log: option
      .secret()
      .optional()
      .describe("The URL of the log's database. By default the server's `--workflow-log`."),
    until: z.string().optional().describe('Leaves the ranges that end after this time.'),
    once: z.boolean().default(false).describe('Takes only the oldest range that is due.'),
    latestOnly: z
      .boolean()
      .default(false)
      .describe('Takes only the latest range, and skips the others for good.'),
    refreshRangeStart: z.string().optional().describe('With the end, loads this range again.'),
    refreshRangeEnd: z.string().optional().describe('Where the range to refresh ends.'),
    fromStep: z
      .string()
      .optional()
      .describe('In the first job, earlier steps write nothing outside the job.'),
    excludeSteps: z.array(z.string()).optional().describe('Steps to leave out.'),
    dryRun: z.boolean().default(false).describe('Logs the ranges and the SQL, and runs nothing.'),
    memory: option
      .size()
      .optional()
      .describe('What DuckDB may use before it spills to disk. 1GB by default.'),
    threads: z.number().int().min(1).optional().describe('By default one for each core.'),
  }),
  async run({ log: logUrl, connection, var: variables, memory, dryRun, ...given }, context) {
    const { log, signal, broker, execution } = context;
    if (!logUrl) {
      throw new DiagnosticError({
        code: 'no-workflow-log',
        message: 'The task has no log to continue from, since a file would vanish with its container.',
        remedy:
          'Start the server with --workflow-log and a PostgreSQL or MySQL URL that containers can reach.',
      });
    }
    const { previewWorkflow, readRecipients, runWorkflow } = await import('../../workflows/index.ts');
    const options = {
      ...given,
      logUrl,
      connections: connection,
      variables,
      memoryBytes: memory,
      broker,
      executionId: execution,
      log,
      print: log.info,
      signal,
    };
    if (dryRun) return log.info((await previewWorkflow(options)).text);
    const { success, failure } = readRecipients(given.file);
    if (failure.length > 0) context.notify('failure', failure);
    try {
      const report = await runWorkflow(options);
      if (report.jobs === 0) context.setExitMessage('EMPTY');
      else if (success.length > 0) context.notify('success', success);
      return report;
    } catch (error) {
      // Unlike a mistake in the file, these failures may be temporary, so the task's retries apply to them.
      const isRetryable =
        error instanceof DiagnosticError &&
        ['step-failed', 'already-running', 'engine-unavailable'].includes(String(error.code));
      throw isRetryable ? new ExitError(1, error.message) : error;
    }
  },
});
