// Resumes a range whose last job failed, without adding any row a second time.
import { rmSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Step } from '../dsl/workflow/step.ts';
import type { Job, JobDetails } from './log/records.ts';
import type { LogWriter } from './log/writer.ts';
import { problem } from './problem.ts';
import type { Session } from './session.ts';
import { wasCommitted, writesOutside } from './targets.ts';

export interface Resumption {
  /** The steps to skip because their writes took effect, each with the job that ran it. */
  done: Map<string, number>;
  /** The end of the failed job's range, which the new job must keep if it skips any step. */
  rangeEnd?: string | null;
}

/** Whether running the step a second time may change the result. */
const isUnrepeatable = (step: Step) => writesOutside(step) && /append|execute/.test(step.writeMode);

/** A job that follows an upstream job is resumed even if that one had no range. */
const isResumable = ({ rangeStart, upstreamJobId }: Job) => rangeStart !== null || upstreamJobId !== null;

export const needsReceipt = (step: Step, job: Job) => isUnrepeatable(step) && isResumable(job);

/** The failed jobs of the same range since the last success, newest first. */
async function failedAttempts(job: Job, log: LogWriter): Promise<Job[]> {
  const { workflow, rangeStart, refresh, upstreamJobId } = job;
  const attempts = await log.findJobs(
    { workflow, rangeStart, refresh, upstreamJobId },
    `and job_id < ${job.jobId} order by job_id desc`,
  );
  const same = attempts.filter(({ rangeEnd }) => !refresh || rangeEnd === job.rangeEnd);
  const success = same.findIndex(({ status }) => status === 'SUCCESS');
  return success < 0 ? same : same.slice(0, success);
}

/** Where a target cannot tell whether a write was committed, the options of the run must. */
function askUser({ name }: Step, { jobId }: Job, { project: { options } }: Session): boolean {
  if (options.excludeSteps?.includes(name)) return true;
  if (options.fromStep === name) return false;
  throw problem(
    'unknown-outcome',
    `Job ${jobId} ended during step ${name}, and its target cannot tell how much of the step took effect.`,
    `Look at the target. Then run --once, with --from-step ${name} to repeat the step, or with --exclude-steps ${name} if it is done.`,
  );
}

/** For a step that crashed after storing its receipt, asks the target whether the write was committed. */
async function resolveReceipts(
  earlier: JobDetails,
  steps: Map<string, Step>,
  session: Session,
  log: LogWriter,
): Promise<void> {
  for (const record of earlier.steps) {
    const { receipt, status } = record;
    const step = steps.get(record.step);
    if (!step || !receipt || status === 'SUCCESS' || step.target.type !== record.target) continue;
    const committed = (await wasCommitted(step, receipt, session)) ?? askUser(step, earlier, session);
    const changes = committed
      ? ({ status: 'SUCCESS', error: null, receipt: null } as const)
      : { receipt: null, targetCount: null };
    await log.changeStep(earlier.jobId, step.name, changes);
    Object.assign(record, changes);
    if (step.target.settings.filePath && isAbsolute(receipt)) rmSync(receipt, { force: true });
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
 * Writes are skipped up to the last append or execute that took effect. Repeating that one would add its rows twice,
 * and repeating an earlier one might remove them. Later writes are simply repeated.
 */
export async function resumptionOf(job: Job, session: Session, log: LogWriter): Promise<Resumption> {
  const { steps } = session.project.workflow;
  const resumption: Resumption = { done: new Map() };
  // A stream may give other rows this time, so every step must write again.
  if (!isResumable(job) || steps.some(({ source }) => source.type === 'stream')) return resumption;
  const byName = new Map(steps.map((step) => [step.name, step]));
  const cleanUps: Step[] = [];
  for (const { jobId } of await failedAttempts(job, log)) {
    const earlier = await log.job(jobId);
    await resolveReceipts(earlier, byName, session, log);
    const written = earlier.steps
      .flatMap(({ step, status }) => (status === 'SUCCESS' && byName.get(step)) || [])
      .filter(writesOutside);
    cleanUps.push(...written.filter(({ onError }) => onError));
    const regular = written.filter(({ onError }) => !onError);
    const kept = regular
      .slice(0, regular.findLastIndex(isUnrepeatable) + 1)
      .filter((step) => !cleanUps.some((cleanUp) => undoes(cleanUp, step)));
    for (const { name } of kept) resumption.done.set(name, jobId);
    if (kept.length === 0) continue;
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
