// What the server does in the task database before and after an attempt at a jar or an image.
import type { Launched } from '../../../client/schemas/tasks.ts';
import { DiagnosticError } from '../../../core/diagnostic.ts';
import { sleep } from '../../../core/retry.ts';
import { forSpring } from '../../../plan/secrets/mask.ts';
import type { StepSpec } from '../../../plan/tasks/spec.ts';
import type { ServerContext } from '../../context.ts';
import { type ExecutionRow, findExecution } from '../history/history.ts';
import { type Launchable, loadRun, type Run, stepOf } from '../runs/runs.ts';
import { DRIVERS, jdbcUrl, type Product, TaskDatabase, taskDatabaseOf } from './database.ts';
import { closeRecord, externalIdOf, findRecords, openRecord, type TaskRecord } from './executions.ts';
import { inspectTask, type SpringTask } from './inspect.ts';
import { jobEnding } from './job-log.ts';
import { isUnfinished, type Job, loadJobs } from './jobs.ts';
import { restartArguments } from './restart.ts';
import { ensureTables, prefixes } from './tables.ts';

/** How long a launch waits for a download in order to warn about it. */
const PREVIEW_MS = 3000;

/** The launch's schema target, and a warning for each Spring task that will go without the task database. */
export async function previewLaunch(
  { steps, platform, composed }: Launchable,
  server: ServerContext,
): Promise<Omit<Launched, 'executionId'>> {
  const done = new AbortController();
  const late = sleep(PREVIEW_MS, done.signal).then(() => undefined);
  const inspect = (step: StepSpec) =>
    Promise.race([late, inspectTask(server.sealer.open(step), platform, server).catch(() => undefined)]);
  const found = await Promise.all(steps.filter(({ app }) => app.foreign).map(inspect));
  done.abort();
  return {
    schemaTarget: (!composed && found[0]?.target) || 'boot2',
    warnings: found.flatMap((task) => task?.warning ?? []),
  };
}

export const usesTaskDatabase = (run: Run, label: string, server: ServerContext) =>
  inspectTask(server.sealer.open(stepOf(run, label)), run.platform, server).then(
    (task) => task.usesTaskDatabase,
    () => true,
  );

const jobsOf = (database: TaskDatabase, { target, jobIds }: TaskRecord) =>
  loadJobs(
    database,
    jobIds.map((id) => ({ target, id })),
  );

/** The step's execution, and then those of the runs that this one restarts, the latest first. */
async function lineage(run: Run, label: string, execution: ExecutionRow, { db }: ServerContext) {
  const executions = [execution];
  for (let earlier: Run | undefined = run; earlier?.state.restartOf;) {
    earlier = await loadRun(db, earlier.state.restartOf);
    const visit = earlier?.state.visits.findLast((each) => each.label === label);
    if (earlier && visit) executions.push(await findExecution(db, visit.executionId ?? earlier.id));
  }
  return executions;
}

/** The job that the step last left unfinished, in an earlier attempt or before a restart. */
export async function jobToResume(
  database: TaskDatabase,
  executions: ExecutionRow[],
): Promise<Job | undefined> {
  const records = await findRecords(database, executions);
  const record = executions
    .map(({ id }) => records.find(({ executionId }) => executionId === id))
    .find((each) => each?.jobIds.length);
  if (!record) return undefined;
  // Its end was not seen if it vanished from its platform, or if the database was down.
  await closeRecord(database, record, 'FAILED');
  // An app may have several jobs, and go on to the next after one fails.
  const lastOfEach = new Map((await jobsOf(database, record)).map((job) => [job.instanceId, job]));
  return [...lastOfEach.values()].findLast(({ status }) => isUnfinished(status));
}

function driverFor(product: Product, { target, drivers = [product] }: SpringTask): Product {
  if (drivers.includes(product)) return product;
  // From Boot 3 on, Spring Batch needs MariaDB's own driver to see that its ids come from sequences.
  if (product === 'mysql' || target === 'boot2') return drivers[0]!;
  throw new DiagnosticError({
    code: 'missing-driver',
    message: "The task database is MariaDB, and the jar has only MySQL's driver.",
    remedy: 'Build it with mariadb-java-client, or set step.task-database=false.',
  });
}

/** The Spring properties and further arguments of an attempt. The properties hold a password. */
export async function prepareAttempt(
  run: Run,
  step: StepSpec,
  executionId: number,
  server: ServerContext,
): Promise<{ taskName: string; properties: Record<string, string>; added: string[] }> {
  const { settings } = server;
  const execution = await findExecution(server.db, executionId);
  const { taskName } = execution;
  const address = taskDatabaseOf(settings);
  const task = address && step.taskDatabase !== false && (await inspectTask(step, run.platform, server));
  // Spring fails on an execution id that its own database does not have.
  if (!task || !task.usesTaskDatabase) return { taskName, properties: {}, added: [] };

  const prepared = await TaskDatabase.use(settings, async (database) => {
    const driver = driverFor(await database.product(), task);
    await ensureTables(database, task.target);
    const resumed = await jobToResume(database, await lineage(run, step.label, execution, server));
    return { driver, resumed, id: await openRecord(database, task.target, execution) };
  });
  const { driver, resumed, id } = prepared!;
  const { TASK, BATCH } = prefixes(task.target);
  const url = settings.taskJdbcUrl ?? jdbcUrl(address, driver);
  const properties = {
    'spring.cloud.task.executionid': String(id),
    'spring.cloud.task.external-execution-id': externalIdOf(execution),
    // Where the ids are not the server's, the parent's would name some other task's row.
    ...(execution.parentId &&
      id === execution.id && { 'spring.cloud.task.parent-execution-id': String(execution.parentId) }),
    'spring.cloud.task.table-prefix': TASK,
    'spring.cloud.task.initialize-enabled': 'false',
    'spring.batch.jdbc.table-prefix': BATCH,
    'spring.batch.jdbc.initialize-schema': 'never',
    'spring.datasource.url': forSpring(url),
    'spring.datasource.driver-class-name': DRIVERS[url.split(':')[1] as Product],
    'spring.datasource.username': forSpring(address.user ?? ''),
    'spring.datasource.password': forSpring(address.password ?? ''),
  };
  return { taskName, properties, added: resumed ? restartArguments(resumed, step.arguments).added : [] };
}

export interface Recorded {
  exitMessage?: string;
  /** Why the attempt failed, if one of its jobs did not complete. */
  failure?: string;
}

/** Reads what the attempt recorded, once its process is gone. */
export async function finishAttempt(
  executionId: number,
  status: 'FAILED' | 'STOPPED',
  { db, settings }: ServerContext,
): Promise<Recorded> {
  const execution = await findExecution(db, executionId);
  const recorded = await TaskDatabase.use(settings, async (database): Promise<Recorded> => {
    const [record] = await findRecords(database, [execution]);
    if (!record) return {};
    await closeRecord(database, record, status);
    // Both times are by the app's clock, and the task's is that of this attempt.
    const failed = (await jobsOf(database, record)).find(
      (job) =>
        job.isLatest &&
        job.status !== 'COMPLETED' &&
        Date.parse(job.row.create_time!) >= Date.parse(job.row.task_start_time ?? ''),
    );
    const cause = failed?.status === 'FAILED' ? failed.row.exit_message?.split('\n', 1)[0] : '';
    return {
      exitMessage: record.exitMessage,
      failure: failed && jobEnding(failed.name, failed.status, cause),
    };
  });
  return recorded ?? {};
}
