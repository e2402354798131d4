// Reads Spring Batch's job executions. Anything in them was written by a task, and may hold its secrets.
import type { JobExecutionFilter, SchemaTarget } from '../../../client/schemas/jobs.ts';
import type { SqlValue } from '../../../connectors/sql/index.ts';
import { ApiError } from '../../errors.ts';
import { listOf, type TaskDatabase, type TextRow } from './database.ts';
import { type Execution, parseExternalId } from './executions.ts';
import { existingTargets, prefixes } from './tables.ts';

const MAX_HISTORY = 1000;

export interface JobKey {
  target: SchemaTarget;
  id: number;
}

export interface JobParameter {
  name: string;
  /** `STRING`, `DATE`, `LONG` or `DOUBLE` under Boot 2, and later a Java class. */
  type: string;
  value: string;
  identifying: boolean;
}

export interface Job extends JobKey {
  name: string;
  instanceId: number;
  status: string;
  /** Whether no later execution of its instance exists. */
  isLatest: boolean;
  stepCount: number;
  /** The execution that ran it, if a Millrace server launched that. */
  execution?: Execution;
  parameters: JobParameter[];
  row: TextRow;
}

export const isRunning = (status: string) => ['STARTING', 'STARTED', 'STOPPING'].includes(status);
export const isUnfinished = (status: string) => status === 'FAILED' || status === 'STOPPED';

function parameterOf(row: TextRow): JobParameter {
  const type = row.type_cd ?? row.parameter_type ?? '';
  const value = row.type_cd ? row[`${type.toLowerCase()}_val`] : row.parameter_value;
  const name = row.key_name ?? row.parameter_name ?? '';
  return { name, type, value: value ?? '', identifying: row.identifying === 'Y' };
}

function grouped(rows: TextRow[], column = 'job_execution_id'): Map<number, TextRow[]> {
  const byId = new Map<number, TextRow[]>();
  for (const row of rows) {
    const id = Number(row[column]);
    if (!byId.get(id)?.push(row)) byId.set(id, [row]);
  }
  return byId;
}

/** Those that exist, in the order given. */
export async function loadJobs(database: TaskDatabase, keys: JobKey[]): Promise<Job[]> {
  const found = new Map<string, Job>();
  for (const target of new Set(keys.map((key) => key.target))) {
    const { TASK, BATCH } = prefixes(target);
    const ids = keys.flatMap((key) => (key.target === target ? key.id : []));
    const among = `JOB_EXECUTION_ID in ${listOf(ids)}`;
    const parameters = grouped(
      await database.rows(`select * from ${BATCH}JOB_EXECUTION_PARAMS where ${among}`, ...ids),
    );
    const rows = await database.rows(
      `select e.*, JOB_NAME, EXTERNAL_EXECUTION_ID, t.START_TIME as task_start_time
       from ${BATCH}JOB_EXECUTION e join ${BATCH}JOB_INSTANCE i on i.JOB_INSTANCE_ID = e.JOB_INSTANCE_ID
       left join ${TASK}TASK_BATCH b on b.JOB_EXECUTION_ID = e.JOB_EXECUTION_ID
       left join ${TASK}EXECUTION t on t.TASK_EXECUTION_ID = b.TASK_EXECUTION_ID where e.${among}`,
      ...ids,
    );
    // Spring's own tables have no index for these on PostgreSQL, so a subquery would scan them for each job.
    const steps = grouped(
      await database.rows(
        `select JOB_EXECUTION_ID, count(*) as steps from ${BATCH}STEP_EXECUTION where ${among} group by JOB_EXECUTION_ID`,
        ...ids,
      ),
    );
    const latest = grouped(
      await database.rows(
        `select max(JOB_EXECUTION_ID) as job_execution_id from ${BATCH}JOB_EXECUTION
         where JOB_INSTANCE_ID in ${listOf(rows)} group by JOB_INSTANCE_ID`,
        ...rows.map((row) => Number(row.job_instance_id)),
      ),
    );
    for (const row of rows) {
      const id = Number(row.job_execution_id);
      found.set(`${target} ${id}`, {
        target,
        id,
        name: row.job_name!,
        instanceId: Number(row.job_instance_id),
        status: row.status ?? 'UNKNOWN',
        isLatest: latest.has(id),
        stepCount: Number(steps.get(id)?.[0]?.steps ?? 0),
        execution: parseExternalId(row.external_execution_id),
        parameters: (parameters.get(id) ?? []).map(parameterOf),
        row,
      });
    }
  }
  return keys.flatMap(({ target, id }) => found.get(`${target} ${id}`) ?? []);
}

/** Each job's steps, by the job's id. */
export async function loadSteps(database: TaskDatabase, target: SchemaTarget, ids: number[]) {
  const sql = `select * from ${prefixes(target).BATCH}STEP_EXECUTION where JOB_EXECUTION_ID in ${listOf(ids)}`;
  return grouped(await database.rows(`${sql} order by STEP_EXECUTION_ID`, ...ids));
}

/** The latest executions of a step, over all executions of its job. */
export function stepHistory(database: TaskDatabase, { target, name }: Job, step: string) {
  const { BATCH } = prefixes(target);
  return database.rows(
    `select s.* from ${BATCH}STEP_EXECUTION s join ${BATCH}JOB_EXECUTION e on e.JOB_EXECUTION_ID = s.JOB_EXECUTION_ID
     join ${BATCH}JOB_INSTANCE i on i.JOB_INSTANCE_ID = e.JOB_INSTANCE_ID
     where JOB_NAME = ? and STEP_NAME = ? and s.END_TIME is not null
     order by STEP_EXECUTION_ID desc limit ${MAX_HISTORY}`,
    name,
    step,
  );
}

/** The latest executions of each of these jobs' instances. A job without parameters has one instance for all. */
export async function executionsOfInstances(database: TaskDatabase, jobs: Job[]): Promise<JobKey[]> {
  const keys: JobKey[] = [];
  for (const target of new Set(jobs.map((job) => job.target))) {
    const ids = jobs.flatMap((job) => (job.target === target ? job.instanceId : []));
    const rows = await database.rows(
      `select JOB_INSTANCE_ID, JOB_EXECUTION_ID from ${prefixes(target).BATCH}JOB_EXECUTION
       where JOB_INSTANCE_ID in ${listOf(ids)} order by JOB_EXECUTION_ID desc`,
      ...ids,
    );
    for (const ofOne of grouped(rows, 'job_instance_id').values())
      keys.push(...ofOne.slice(0, MAX_HISTORY).map((row) => ({ target, id: Number(row.job_execution_id) })));
  }
  return keys;
}

export interface JobSearch extends Omit<JobExecutionFilter, 'taskExecutionId'> {
  ids?: number[];
  /** Finds the first execution of each instance. */
  instances?: boolean;
}

/** One page of the keys that match, the newest first. */
export async function searchJobs(
  database: TaskDatabase,
  search: JobSearch,
  { page, size }: { page: number; size: number },
): Promise<{ keys: JobKey[]; total: number }> {
  const targets = (await existingTargets(database)).filter((each) => each === (search.schemaTarget ?? each));
  if (targets.length === 0) return { keys: [], total: 0 };
  const conditions: [string, SqlValue | undefined][] = [
    [search.name?.includes('%') ? 'JOB_NAME like ?' : 'JOB_NAME = ?', search.name],
    ['STATUS = ?', search.status],
    ['e.JOB_INSTANCE_ID = ?', search.jobInstanceId],
    ['START_TIME >= ?', search.fromDate],
    ['START_TIME <= ?', search.toDate],
  ];
  const given = conditions.filter(([, value]) => value !== undefined);
  const where = [
    ...given.map(([sql]) => sql),
    search.ids ? `JOB_EXECUTION_ID in ${listOf(search.ids)}` : '1 = 1',
  ];
  const matching = targets.map((target) => {
    const { BATCH } = prefixes(target);
    const columns = search.instances
      ? 'min(JOB_EXECUTION_ID) as id, min(CREATE_TIME) as created'
      : 'JOB_EXECUTION_ID as id, CREATE_TIME as created';
    return `select '${target}' as target, ${columns} from ${BATCH}JOB_EXECUTION e
      join ${BATCH}JOB_INSTANCE i on i.JOB_INSTANCE_ID = e.JOB_INSTANCE_ID where ${where.join(' and ')}
      ${search.instances ? 'group by e.JOB_INSTANCE_ID' : ''}`;
  });
  const from = `from (${matching.join(' union all ')}) as jobs`;
  const values = targets.flatMap(() => [...given.map(([, value]) => value!), ...(search.ids ?? [])]);
  const [counted] = await database.rows(`select count(*) as total ${from}`, ...values);
  const rows = await database.rows(
    `select target, id ${from} order by created desc, id desc limit ${size} offset ${page * size}`,
    ...values,
  );
  const keys = rows.map(({ target, id }) => ({ target: target as SchemaTarget, id: Number(id) }));
  return { keys, total: Number(counted!.total) };
}

/** Two sets of tables that SCDF made can have the same id. Then `target` must say which is meant. */
export function inOneTarget<Key extends JobKey>(keys: Key[], target: SchemaTarget | undefined): Key[] {
  const targets = new Set(keys.map((key) => key.target));
  if (targets.size < 2) return keys;
  if (target) return keys.filter((key) => key.target === target);
  throw new ApiError(400, 'InvalidParameter', {
    message: `That id exists under ${[...targets].join(' and ')}.`,
    remedy: 'Say which is meant with schemaTarget.',
  });
}

export async function findJob(database: TaskDatabase, id: number, target?: SchemaTarget) {
  const keys = (await existingTargets(database)).map((each) => ({ target: each, id }));
  return inOneTarget(await loadJobs(database, keys), target).at(0);
}
