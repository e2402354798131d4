// An execution's row in the task database. The server adds it, and Spring Cloud Task fills it in.
import type { SchemaTarget } from '../../../client/schemas/jobs.ts';
import type { ExecutionRow } from '../history/history.ts';
import { listOf, type TaskDatabase } from './database.ts';
import { existingTargets, FIRST_DRAWN_TASK_ID, nextTaskId, prefixes } from './tables.ts';

export type Execution = Pick<ExecutionRow, 'id' | 'createdAt' | 'platform'>;

export const RUNNING = "('STARTING', 'STARTED', 'STOPPING')";

/**
 * The time tells apart the executions of two servers that use one task database. The platform tells the zone of a
 * job's times, also once the execution has left the history.
 */
export const externalIdOf = ({ platform, id, createdAt }: Execution) =>
  `millrace-${platform}-${id}-${createdAt}`;

export function parseExternalId(text: string | null | undefined): Execution | undefined {
  const [, platform, id, createdAt] = /^millrace-(\w+)-(\d{1,15})-(\d{1,15})$/.exec(text ?? '') ?? [];
  return platform ? { platform, id: Number(id), createdAt: Number(createdAt) } : undefined;
}

export interface TaskRecord {
  target: SchemaTarget;
  /** The row's own id. */
  id: number;
  executionId: number;
  exitMessage?: string;
  /** Of all its attempts, the oldest first. */
  jobIds: number[];
}

export async function findRecords(database: TaskDatabase, executions: Execution[]): Promise<TaskRecord[]> {
  const records = new Map<number, TaskRecord>();
  for (const target of await existingTargets(database)) {
    const { TASK } = prefixes(target);
    const rows = await database.rows(
      `select t.TASK_EXECUTION_ID, EXTERNAL_EXECUTION_ID, EXIT_MESSAGE, JOB_EXECUTION_ID from ${TASK}EXECUTION t
       left join ${TASK}TASK_BATCH b on b.TASK_EXECUTION_ID = t.TASK_EXECUTION_ID
       where EXTERNAL_EXECUTION_ID in ${listOf(executions)} order by JOB_EXECUTION_ID`,
      ...executions.map(externalIdOf),
    );
    for (const row of rows) {
      const executionId = parseExternalId(row.external_execution_id)!.id;
      const known = records.get(executionId);
      const record = (known?.target === target && known) || {
        target,
        id: Number(row.task_execution_id),
        executionId,
        exitMessage: row.exit_message ?? undefined,
        jobIds: [],
      };
      if (row.job_execution_id) record.jobIds.push(Number(row.job_execution_id));
      records.set(executionId, record);
    }
  }
  return [...records.values()];
}

/** Makes the row ready for an attempt, and returns its id. That is the execution's own, where it can be. */
export async function openRecord(
  database: TaskDatabase,
  target: SchemaTarget,
  execution: ExecutionRow,
): Promise<number> {
  const { TASK } = prefixes(target);
  const [earlier] = await findRecords(database, [execution]);
  if (earlier?.target === target) {
    // Spring refuses to run under a row that has ended.
    await database.run(
      `update ${TASK}EXECUTION set START_TIME = null, END_TIME = null, EXIT_CODE = null, EXIT_MESSAGE = null,
       ERROR_MESSAGE = null where TASK_EXECUTION_ID = ?`,
      earlier.id,
    );
    await database.run(`delete from ${TASK}EXECUTION_PARAMS where TASK_EXECUTION_ID = ?`, earlier.id);
    return earlier.id;
  }
  // In tables that SCDF made, any id but a drawn one may be in the hands of someone who has yet to insert it.
  const drawn = await nextTaskId(database, target);
  const taken = await database.rows(
    `select 1 from ${TASK}EXECUTION where TASK_EXECUTION_ID = ?`,
    execution.id,
  );
  const id = drawn >= FIRST_DRAWN_TASK_ID && taken.length === 0 ? execution.id : drawn;
  await database.run(
    `insert into ${TASK}EXECUTION (TASK_EXECUTION_ID, TASK_NAME, EXTERNAL_EXECUTION_ID, LAST_UPDATED)
     values (?, ?, ?, current_timestamp)`,
    id,
    execution.taskName.slice(0, 100),
    externalIdOf(execution),
  );
  return id;
}

/** Ends what a process that is gone has left running. Spring Batch would refuse to restart such a job. */
export async function closeRecord(
  database: TaskDatabase,
  { target, id, jobIds }: TaskRecord,
  status: 'FAILED' | 'STOPPED',
): Promise<void> {
  const { TASK, BATCH } = prefixes(target);
  // The last sign of life stands for the end, since the times here are by the app's clock.
  const lastStep = `select max(LAST_UPDATED) from ${BATCH}STEP_EXECUTION s
    where s.JOB_EXECUTION_ID = ${BATCH}JOB_EXECUTION.JOB_EXECUTION_ID`;
  const endTimes = { STEP_EXECUTION: 'LAST_UPDATED', JOB_EXECUTION: `coalesce((${lastStep}), LAST_UPDATED)` };
  for (const [table, endTime] of Object.entries(endTimes)) {
    await database.run(
      `update ${BATCH}${table} set STATUS = ?, EXIT_CODE = ?, EXIT_MESSAGE = ?, VERSION = VERSION + 1,
       END_TIME = ${endTime} where JOB_EXECUTION_ID in ${listOf(jobIds)} and STATUS in ${RUNNING}`,
      status,
      status,
      'Its process ended before it did.',
      ...jobIds,
    );
  }
  // With `single-instance-enabled`, the task holds a lock under its execution's id.
  await database.run(`delete from ${TASK}LOCK where CLIENT_ID = ?`, String(id));
  await database.run(
    `update ${TASK}EXECUTION set END_TIME = LAST_UPDATED where TASK_EXECUTION_ID = ? and END_TIME is null`,
    id,
  );
}
