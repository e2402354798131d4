// Spring Boot exits with 0 after a failed batch job, unless the app itself passes the job's status to System.exit.
// Without the task database, the outcome is known only from the line that Spring Batch logs when a job ends.
import { endOfLog } from '../../../deploy/reason.ts';
import type { Settings } from '../../settings.ts';
import { SET_UP_TASK_DATABASE } from './database.ts';

/** Makes Spring Batch log that line, whatever the app's root logging level is. */
export const BATCH_ENVIRONMENT = { LOGGING_LEVEL_ORG_SPRINGFRAMEWORK_BATCH_CORE_LAUNCH: 'info' };

const JOB_END =
  /Job: \[[^\n[]{1,200}\[name=([^\n]{1,255}?)\]\] completed with the following parameters: (.{0,65536}?) and the following status: \[(\w+)\]/gs;

export const jobEnding = (name: string, status: string, cause = '') =>
  `The Spring Batch job "${name}" ended as ${status}. ${cause}`.trim();

/** Why the run failed, if the log tells of a job that did not complete. */
export function batchFailure(log: string): string | undefined {
  // An app may restart a failed job itself, so the last ending of each job instance counts.
  const endings = new Map([...log.matchAll(JOB_END)].map((match) => [`${match[1]} ${match[2]}`, match]));
  const failed = [...endings.values()].find(([, , , status]) => status !== 'COMPLETED');
  if (!failed) return undefined;
  const [, name, , status] = failed;
  const cause = status === 'FAILED' ? endOfLog(log.slice(0, log.lastIndexOf('\n', failed.index) + 1)) : '';
  return jobEnding(name!, status!, cause);
}

/** What to do about an app that did not start for want of a datasource. */
export function missingDatasource(log: string, { taskDatabase }: Settings): string | undefined {
  if (!log.includes('Failed to configure a DataSource')) return undefined;
  const remedy = taskDatabase
    ? 'To give it the task database, set step.task-database=true, and build it with the JDBC driver for that.'
    : SET_UP_TASK_DATABASE;
  return `It needs a datasource. ${remedy} Or give it spring.datasource.url.`;
}
