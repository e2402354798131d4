// Runs the steps for one range, and logs the outcome of each.
import { describeError, DiagnosticError, type Span } from '../core/diagnostic.ts';
import type { Step } from '../dsl/workflow/step.ts';
import { parseBound } from '../dsl/workflow/time.ts';
import type { Job, StepRecord } from './log/records.ts';
import type { LogWriter } from './log/writer.ts';
import { problem, SqlError } from './problem.ts';
import type { Project } from './project.ts';
import { type Resumption, resumptionOf } from './resume.ts';
import { Session } from './session.ts';
import { isConditionTrue, runStep } from './step.ts';
import { unlessStopped } from './stopping.ts';
import { writesOutside } from './targets.ts';
import { variablesOf } from './variables.ts';

const MAX_ERROR_LENGTH = 4000;
const FIRST_PROGRESS_MS = 2000;
const NEXT_PROGRESS_MS = 5000;
const now = () => new Date().toISOString();

/** Why the options of the run leave a step out, if they do. */
export function exclusionOf(
  step: Step,
  { workflow, options }: Project,
  isFirstJob: boolean,
): string | undefined {
  if (options.excludeSteps?.includes(step.name)) return 'Excluded.';
  const from = isFirstJob ? workflow.steps.findIndex(({ name }) => name === options.fromStep) : -1;
  return !step.onError && writesOutside(step) && workflow.steps.indexOf(step) < from
    ? `Before step ${options.fromStep}.`
    : undefined;
}

function reasonOf(error: unknown): string {
  if (error instanceof DiagnosticError)
    return `${error.subject ? `${error.subject}: ` : ''}${error.message} ${error.remedy}`;
  const { detail, where } = (error ?? {}) as { detail?: string; where?: string };
  // DuckDB goes on to quote the SQL that Millrace wrote, and to suggest options that a workflow does not have.
  const [message] = describeError(error).split(
    /\n+(?:LINE \d+:|Possible (?:fixes|[Ss]olution)|This (?:error can|type was)|\s*file = )/,
  );
  return [message!.replace(/^Invalid Input Error: /, ''), detail, where].filter(Boolean).join(' ');
}

/** The line of the step's SQL that an engine's error names, if any. */
function lineOf(
  error: unknown,
  { sql, sqlStart }: Step,
  text: string,
): { line: number; span: Span } | undefined {
  const line = error instanceof SqlError ? error.line : undefined;
  if (!line) return undefined;
  const found = [...text.matchAll(/[^\n]*\n?/g)][line - 1];
  if (!found || found.index < sqlStart || found.index >= text.indexOf(sql, sqlStart) + sql.length)
    return undefined;
  const { 0: content, index } = found;
  return { line, span: { start: index + content.search(/\S|$/), end: index + content.trimEnd().length } };
}

function summaryOf({
  step,
  source,
  target,
  status,
  sourceCount,
  targetCount,
  rejectedCount,
  note,
}: StepRecord): string {
  const counts = [
    sourceCount !== null && `read ${sourceCount}`,
    rejectedCount > 0 && `kept out ${rejectedCount}`,
    `wrote ${targetCount}`,
  ];
  const outcome = status === 'SKIPPED' ? 'skipped' : counts.filter(Boolean).join(', ');
  return `  ${step} (${source} to ${target}): ${outcome}.${note ? ` ${note}` : ''}`;
}

class JobRun {
  readonly #job: Job;
  readonly #session: Session;
  readonly #log: LogWriter;
  readonly #isFirst: boolean;
  #resumption: Resumption = { done: new Map() };
  #position = 0;

  constructor(job: Job, session: Session, log: LogWriter, isFirst: boolean) {
    this.#job = job;
    this.#session = session;
    this.#log = log;
    this.#isFirst = isFirst;
  }

  /** A range of ids ends at the `upperBound` that a step sets, unless a refresh or a failed job has already fixed its end. */
  async #recordUpperBound(): Promise<void> {
    const job = this.#job;
    const { variables } = this.#session;
    const found = variables.get('upperBound');
    if (job.logDrivenType !== 'auto_inc_id' || found === undefined) return;
    const bound = found === null ? job.rangeStart! : parseBound(found, true);
    job.rangeEnd ??=
      this.#resumption.rangeEnd ?? (BigInt(bound) > BigInt(job.rangeStart!) ? bound : job.rangeStart);
    variables.set([
      ['upperBound', job.rangeEnd],
      ['DATA_RANGE_END', job.rangeEnd],
    ]);
    await this.#log.changeJob(job.jobId, { rangeEnd: job.rangeEnd });
  }

  /** Until the step ends, its note in the log is its progress. */
  #reportProgress({ name }: Step): void {
    let due = Date.now() + FIRST_PROGRESS_MS;
    this.#session.onProgress = (done, total) => {
      if (Date.now() < due || done >= total) return;
      due = Date.now() + NEXT_PROGRESS_MS;
      const note = `${done} of ${total} tasks are done.`;
      this.#session.project.options.log.info(`  ${name}: ${note}`);
      // If the log is lost, the step's next write to it fails the job.
      this.#log.changeStep(this.#job.jobId, name, { note }).catch(() => {});
    };
  }

  /** Resolves to whether the job goes on. */
  async #step(step: Step): Promise<boolean> {
    const [session, log, { jobId }] = [this.#session, this.#log, this.#job];
    const { options, text } = session.project;
    const doneBy = this.#resumption.done.get(step.name);
    const record: StepRecord = {
      step: step.name,
      status: 'RUNNING',
      source: step.source.type,
      target: step.target.type,
      sourceCount: null,
      targetCount: null,
      rejectedCount: 0,
      startTime: now(),
      endTime: null,
      note:
        exclusionOf(step, session.project, this.#isFirst) ?? (doneBy ? `Job ${doneBy} has done it.` : null),
      error: null,
      receipt: null,
    };
    await log.addStep(jobId, this.#position++, record);
    this.#reportProgress(step);
    let endsJob = false;
    try {
      session.signal.throwIfAborted();
      if (!record.note && step.when && !(await isConditionTrue(step.when, session)))
        record.note = 'Its condition is false.';
      const isSkipped = record.note !== null;
      if (!isSkipped)
        ({ endsJob } = await unlessStopped(
          runStep({ step, session, log, job: this.#job, record }),
          session.signal,
        ));
      if (step.target.type === 'variables') await this.#recordUpperBound();
      Object.assign(record, { status: isSkipped ? 'SKIPPED' : 'SUCCESS', endTime: now(), receipt: null });
    } catch (thrown) {
      const place = lineOf(thrown, step, text);
      const error = options.log
        .redact(
          (place ? `Line ${place.line}: ` : '') +
            reasonOf(session.signal.aborted ? session.signal.reason : thrown),
        )
        .slice(0, MAX_ERROR_LENGTH);
      await log.changeStep(jobId, step.name, { ...record, status: 'FAILURE', endTime: now(), error });
      session.variables.set([
        ['ERROR_STEP', step.name],
        ['ERROR_MESSAGE', error],
      ]);
      const diagnostic = {
        code: 'step-failed',
        message: `Step ${step.name} of job ${jobId} failed: ${error}`,
        remedy: '',
      };
      throw new DiagnosticError(
        { ...diagnostic, span: place?.span ?? step.span, source: text, subject: options.file },
        { cause: thrown },
      );
    }
    await log.changeStep(jobId, step.name, record);
    options.log.info(summaryOf(record));
    return !endsJob;
  }

  async #steps(onError: boolean): Promise<boolean> {
    for (const step of this.#session.project.workflow.steps) {
      if (step.onError === onError && !(await this.#step(step))) return false;
    }
    return true;
  }

  async run(): Promise<void> {
    const job = this.#job;
    const { signal, project } = this.#session;
    this.#resumption = await unlessStopped(resumptionOf(job, this.#session, this.#log), signal);
    try {
      const ranAll = await this.#steps(false);
      if (job.logDrivenType === 'auto_inc_id' && job.rangeEnd === null) {
        if (ranAll)
          throw problem(
            'no-upper-bound',
            'No step has set upperBound, so the range has no end.',
            'Select max(id) as upperBound into target=variables.',
          );
        job.rangeEnd = job.rangeStart;
      }
    } catch (error) {
      if (signal.aborted || (error as DiagnosticError).code !== 'step-failed') throw error;
      await this.#session.disconnect();
      await this.#steps(true).catch((second: unknown) => project.options.log.error(describeError(second)));
      throw error;
    }
    await this.#session.engine.local?.acknowledge();
  }
}

/** If the job fails, this logs the failure and then rejects. */
export async function runJob(project: Project, log: LogWriter, job: Job, isFirst: boolean): Promise<void> {
  const { workflow, options } = project;
  const stop = new AbortController();
  const onStop = () => stop.abort(new Error('The run was stopped.'));
  if (options.signal?.aborted) onStop();
  options.signal?.addEventListener('abort', onStop);
  const timer =
    workflow.timeoutMs &&
    setTimeout(() => stop.abort(new Error('The job ran into its timeout.')), workflow.timeoutMs);
  let session: Session | undefined;
  try {
    session = new Session(
      project,
      variablesOf(workflow, job, options.variables, project.engine.dialect),
      stop.signal,
    );
    await session.openEngine(`${log.location} ${workflow.name}`);
    const { cluster } = session.engine;
    if (cluster) {
      const failed = await log.failedSession(workflow.name);
      if (failed) await session.engine.endSession?.(failed);
      await log.addCluster(job.jobId, cluster);
      options.log.info(`  On ${cluster.address}${cluster.uiUrl ? `, with its UI at ${cluster.uiUrl}` : ''}`);
    }
    await new JobRun(job, session, log, isFirst).run();
    await log.changeJob(job.jobId, { status: 'SUCCESS', endTime: now(), rangeEnd: job.rangeEnd });
  } catch (error) {
    const reason = options.log.redact(
      reasonOf(error instanceof DiagnosticError && error.span ? new Error(error.message) : error),
    );
    // If the log is unreachable too, the job's lock is gone, so readers report it as failed.
    await log.changeJob(job.jobId, { status: 'FAILURE', endTime: now(), error: reason }).catch(() => {});
    throw error;
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener('abort', onStop);
    await session?.close();
  }
}
