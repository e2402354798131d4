// Takes up a range whose last job failed, without adding any row a second time.
import { rmSync } from 'node:fs';
import type { Step } from '../dsl/workflow/step.ts';
import type { Job, JobDetails } from './log/records.ts';
import type { LogWriter } from './log/writer.ts';
import { problem } from './problem.ts';
import type { Session } from './session.ts';
import { wasCommitted, writesOutside } from './targets.ts';

export interface Resumption {
  /** The steps whose writes stand, with the job that made each. */
  done: Map<string, number>;
  /** Where the failed job's range ended, if that has to stay so. */
  rangeEnd?: string | null;
}

/** Whether doing it a second time may change the result. */
const isUnrepeatable = (step: Step) => writesOutside(step) && /append|execute/.test(step.writeMode);

/** A job that follows an upstream job is taken up again even if that one had no range. */
const isResumable = ({ rangeStart, upstreamJobId }: Job) => rangeStart !== null || upstreamJobId !== null;

export const needsReceipt = (step: Step, job: Job) => isUnrepeatable(step) && isResumable(job);

/** The failed jobs of the same range since the last success, newest first. */
async function failedTries(job: Job, log: LogWriter): Promise<Job[]> {
  const { workflow, rangeStart, refresh, upstreamJobId } = job;
  const tries = await log.findJobs(
    { workflow, rangeStart, refresh, upstreamJobId },
    `and job_id < ${job.jobId} order by job_id desc`,
  );
  const same = tries.filter(({ rangeEnd }) => !refresh || rangeEnd === job.rangeEnd);
  const success = same.findIndex(({ status }) => status === 'SUCCESS');
  return success < 0 ? same : same.slice(0, success);
}

/** Asks the targets about the steps that ended between their receipt and their entry in the log. */
async function settle(
  earlier: JobDetails,
  steps: Map<string, Step>,
  session: Session,
  log: LogWriter,
): Promise<void> {
  for (const record of earlier.steps) {
    const { receipt, status } = record;
    const step = steps.get(record.step);
    if (!step || !receipt || status !== 'FAILURE' || step.target.type !== record.target) continue;
    const committed = await wasCommitted(step, receipt, session);
    const changes = committed
      ? ({ status: 'SUCCESS', error: null, receipt: null } as const)
      : { receipt: null, targetCount: null };
    await log.changeStep(earlier.jobId, step.name, changes);
    Object.assign(record, changes);
    if (step.target.settings.filePath) rmSync(receipt, { force: true });
  }
}

/** Whether an on-error step removes rows from the very table that another step wrote. */
function undoes({ writeMode, target, sql }: Step, written: Step): boolean {
  const table = written.target.settings.tableName?.toLowerCase();
  if (!table || target.type !== written.target.type) return false;
  if (writeMode !== 'execute')
    return /delete|overwrite/.test(writeMode) && target.settings.tableName?.toLowerCase() === table;
  const emptied = sql
    .toLowerCase()
    .replace(/["`]/g, '')
    .matchAll(/\b(?:delete\s+from|truncate(?:\s+table)?|drop\s+table(?:\s+if\s+exists)?)\s+([^\s;]+)/g);
  return [...emptied].some(([, name]) => name!.split('.').at(-1) === table.split('.').at(-1));
}

/**
 * Writes are left alone up to the last append or execute that took effect: repeating that one would add its rows
 * twice, and repeating one before it might remove them. Later ones are simply done again.
 */
export async function resumptionOf(job: Job, session: Session, log: LogWriter): Promise<Resumption> {
  const { steps } = session.project.workflow;
  const resumption: Resumption = { done: new Map() };
  // A stream gives other rows each time, which no step may be kept from writing.
  if (!isResumable(job) || steps.some(({ source }) => source.type === 'stream')) return resumption;
  const byName = new Map(steps.map((step) => [step.name, step]));
  const cleaners: Step[] = [];
  for (const { jobId } of await failedTries(job, log)) {
    const earlier = await log.job(jobId);
    await settle(earlier, byName, session, log);
    const written = earlier.steps
      .flatMap(({ step, status }) => (status === 'SUCCESS' && byName.get(step)) || [])
      .filter(writesOutside);
    cleaners.push(...written.filter(({ onError }) => onError));
    const regular = written.filter(({ onError }) => !onError);
    const standing = regular
      .slice(0, regular.findLastIndex(isUnrepeatable) + 1)
      .filter((step) => !cleaners.some((cleaner) => undoes(cleaner, step)));
    for (const { name } of standing) resumption.done.set(name, jobId);
    if (standing.length === 0) continue;
    resumption.rangeEnd ??= earlier.rangeEnd;
    if (job.logDrivenType === 'timewindow' && earlier.rangeEnd !== job.rangeEnd) {
      const message = `Job ${jobId} has written part of the window that ends at ${earlier.rangeEnd}.`;
      throw problem(
        'invalid-range',
        message,
        'Run that window with its period, and change the period afterwards.',
      );
    }
  }
  return resumption;
}
