// Jobs and steps in SCDF's shapes, with secrets masked.
import type * as Jobs from '../../../client/schemas/jobs.ts';
import type { TaskExecution } from '../../../client/schemas/tasks.ts';
import { redactor } from '../../../core/secrets.ts';
import { maskValue } from '../../../plan/secrets/mask.ts';
import { type Linking, selfLink } from '../../api/http/hal.ts';
import type { ServerContext } from '../../context.ts';
import type { ExecutionRow } from '../history/history.ts';
import { loadRun } from '../runs/runs.ts';
import { secretsOfStep } from '../runs/workload.ts';
import { TaskDatabase, taskDatabaseOf, type TextRow } from './database.ts';
import { findRecords } from './executions.ts';
import { isRunning, isUnfinished, type Job, type JobParameter, loadSteps } from './jobs.ts';
import { STEP_COUNTS } from './tables.ts';

/** A context may hold the job's data, and from Boot 3 on is a serialized Java object. */
const EMPTY_CONTEXT = { dirty: false, empty: true, values: [] };
/** SCDF's client knows only these types, and `STRING`. */
const PARAMETER_TYPES: [RegExp, 'LONG' | 'DOUBLE'][] = [
  [/^(LONG|java\.lang\.(Long|Integer))$/, 'LONG'],
  [/^(DOUBLE|java\.lang\.Double)$/, 'DOUBLE'],
];

/** The execution that ran the job, with its run and step, while they are in this server's history. */
export async function originOf({ execution: key }: Job, { db }: ServerContext) {
  const execution =
    key &&
    (await db
      .selectFrom('taskExecutions')
      .selectAll()
      .where((row) => row.and({ id: key.id, createdAt: key.createdAt }))
      .executeTakeFirst());
  const run = execution && (await loadRun(db, execution.parentId || execution.id));
  const visit = run?.state.visits.find(({ executionId = run.id }) => executionId === execution!.id);
  return visit && { execution: execution!, run: run!, label: visit.label };
}

const mapCounts = <Value>(valueOf: (column: string) => Value) =>
  Object.fromEntries(Object.entries(STEP_COUNTS).map(([name, column]) => [name, valueOf(column)])) as Record<
    keyof typeof STEP_COUNTS,
    Value
  >;

function statistics(values: number[]) {
  const count = values.length;
  const mean = (of: number[]) => of.reduce((sum, value) => sum + value, 0) / (count || 1);
  const average = mean(values);
  return {
    count,
    min: count && Math.min(...values),
    max: count && Math.max(...values),
    mean: average,
    standardDeviation: Math.sqrt(mean(values.map((value) => (value - average) ** 2))),
  };
}

export class JobView {
  readonly #request: Linking;
  readonly #job: Job;
  readonly #execution: ExecutionRow | undefined;
  readonly #redact: (text: string) => string;
  readonly #zone: string;

  private constructor(request: Linking, job: Job, execution: ExecutionRow | undefined, secrets: string[]) {
    this.#request = request;
    this.#job = job;
    this.#execution = execution;
    this.#redact = redactor(secrets);
    // Spring stores times without a zone, by its JVM's clock. That of a container is taken to be UTC.
    this.#zone = (job.execution?.platform ?? 'local') === 'local' ? '' : 'Z';
  }

  static async of(request: Linking, job: Job, server: ServerContext): Promise<JobView> {
    const origin = await originOf(job, server);
    const password = taskDatabaseOf(server.settings)?.password ?? '';
    const secrets = origin ? await secretsOfStep(origin.label, origin.run, server) : [password];
    return new JobView(request, job, origin?.execution, secrets);
  }

  #time(text: string | null | undefined): string | null {
    return text ? new Date(text.replace(' ', 'T') + this.#zone).toISOString() : null;
  }

  #milliseconds({ start_time, end_time }: TextRow): number {
    const [start, end] = [start_time, end_time].map(
      (text) => Date.parse(this.#time(text) ?? '') || Date.now(),
    );
    return Math.max(0, end! - start!);
  }

  #outcome(row: TextRow) {
    return {
      version: Number(row.version),
      status: row.status as Jobs.BatchStatus,
      startTime: this.#time(row.start_time),
      endTime: this.#time(row.end_time),
      lastUpdated: this.#time(row.last_updated),
      exitStatus: {
        exitCode: this.#redact(row.exit_code ?? ''),
        exitDescription: maskValue('', this.#redact(row.exit_message ?? '')),
      },
      executionContext: EMPTY_CONTEXT,
      failureExceptions: [],
    };
  }

  #parameter({ name, type, value, identifying }: JobParameter): Jobs.JobParameter {
    const masked = maskValue(name, this.#redact(value));
    if (masked !== value || value === '') return { type: 'STRING', value: masked, identifying };
    if (type === 'DATE') return { type, value: this.#time(value)!, identifying };
    return { type: PARAMETER_TYPES.find(([names]) => names.test(type))?.[1] ?? 'STRING', value, identifying };
  }

  #link(path = '') {
    const { id, target } = this.#job;
    return selfLink(this.#request, `/jobs/executions/${id}${path}?schemaTarget=${target}`);
  }

  thin(): Jobs.ThinJobExecution {
    const { id, target, name, instanceId, status, isLatest, stepCount, parameters, row } = this.#job;
    const startDateTime = this.#time(row.start_time);
    const pairs = parameters.map((each) => [each.name, this.#parameter(each).value] as const);
    const seconds = Math.floor(this.#milliseconds(row) / 1000);
    const clock = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
    const hasEnded = Boolean(this.#execution?.endedAt);
    return {
      executionId: id,
      jobId: instanceId,
      instanceId,
      // SCDF's clients fail on null.
      taskExecutionId: this.#execution?.id ?? 0,
      name,
      status: status as Jobs.BatchStatus,
      stepExecutionCount: stepCount,
      startDateTime,
      startDate: startDateTime?.slice(0, 10) ?? '',
      startTime: startDateTime?.slice(11, 19) ?? '',
      duration: clock.map((part) => String(part).padStart(2, '0')).join(':'),
      timeZone: 'UTC',
      jobParameters: Object.fromEntries(pairs),
      jobParametersString: pairs.map((pair) => pair.join('=')).join('\n'),
      restartable: hasEnded && isLatest && (isUnfinished(status) || isRunning(status)),
      stoppable: !hasEnded && isRunning(status) && status !== 'STOPPING',
      abandonable: false,
      defined: this.#execution !== undefined,
      schemaTarget: target,
      _links: this.#link(),
    };
  }

  full(steps: TextRow[]): Jobs.JobExecution {
    const { id, name, instanceId, parameters, row } = this.#job;
    return {
      ...this.thin(),
      jobExecution: {
        id,
        ...this.#outcome(row),
        createTime: this.#time(row.create_time),
        jobInstance: { id: instanceId, jobName: name },
        jobParameters: {
          parameters: Object.fromEntries(parameters.map((each) => [each.name, this.#parameter(each)])),
        },
        stepExecutions: steps.map((step) => this.step(step).stepExecution),
      },
    };
  }

  step(row: TextRow): Jobs.StepExecutionResource {
    const id = Number(row.step_execution_id);
    const counts = mapCounts((column) => Number(row[column]));
    const skipCount = counts.readSkipCount + counts.processSkipCount + counts.writeSkipCount;
    return {
      jobExecutionId: this.#job.id,
      stepExecution: { id, stepName: row.step_name!, ...this.#outcome(row), ...counts, skipCount },
      stepType: '',
      schemaTarget: this.#job.target,
      _links: this.#link(`/steps/${id}`),
    };
  }

  /** A running step's progress is a guess from how long it took before. */
  progress(row: TextRow, history: TextRow[]): Jobs.StepProgress {
    const { stepExecution } = this.step(row);
    const [duration, finished] = [this.#milliseconds(row), stepExecution.endTime !== null];
    const usual = statistics(history.map((each) => this.#milliseconds(each)));
    const reading = history.filter((each) => Number(each.read_count) > 0);
    return {
      stepExecution,
      stepExecutionHistory: {
        stepName: stepExecution.stepName,
        count: history.length,
        ...mapCounts((column) => statistics(history.map((each) => Number(each[column])))),
        duration: usual,
        durationPerRead: statistics(
          reading.map((each) => this.#milliseconds(each) / Number(each.read_count)),
        ),
      },
      percentageComplete: finished ? 1 : usual.mean ? Math.min(0.99, duration / usual.mean) : 0.5,
      finished,
      duration,
      _links: this.#link(`/steps/${stepExecution.id}/progress`),
    };
  }
}

export async function fullJobs(request: Linking, jobs: Job[], database: TaskDatabase, server: ServerContext) {
  const steps = new Map<string, Map<number, TextRow[]>>();
  for (const target of new Set(jobs.map((job) => job.target))) {
    const ids = jobs.flatMap((job) => (job.target === target ? job.id : []));
    steps.set(target, await loadSteps(database, target, ids));
  }
  const described: Jobs.JobExecution[] = [];
  for (const job of jobs)
    described.push((await JobView.of(request, job, server)).full(steps.get(job.target)!.get(job.id) ?? []));
  return described;
}

/** Adds their jobs to executions. While the task database is down they have none, so that the history still shows. */
export async function withJobs<Item extends TaskExecution>(
  executions: Item[],
  { settings, log }: ServerContext,
): Promise<Item[]> {
  const keys = executions
    .filter(({ resourceUrl }) => resourceUrl && !resourceUrl.startsWith('builtin:'))
    .map(({ executionId, createTime, platformName }) => ({
      id: executionId,
      createdAt: Date.parse(createTime),
      platform: platformName,
    }));
  if (keys.length === 0) return executions;
  const records = await TaskDatabase.use(settings, (database) => findRecords(database, keys)).catch(
    (error: unknown) => log.warn({ err: error }, 'The task database does not answer'),
  );
  const byId = new Map(records?.map((record) => [record.executionId, record]));
  return executions.map((execution) => {
    const record = byId.get(execution.executionId);
    return record ? { ...execution, schemaTarget: record.target, jobExecutionIds: record.jobIds } : execution;
  });
}
