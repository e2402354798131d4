// Runs a workflow file: a job for each range that is due, until one fails.
import type { Step } from '../dsl/workflow/step.ts';
import { exclusionOf, runJob } from './job.ts';
import { readLog } from './log/reader.ts';
import type { Job } from './log/records.ts';
import { LogWriter } from './log/writer.ts';
import { loadProject, type Project, type RunOptions } from './project.ts';
import { planRanges, type Range } from './ranges.ts';
import { writesOutside } from './targets.ts';
import { type Variables, variablesOf } from './variables.ts';

/** What a run did. */
export interface RunReport {
  workflow: string;
  jobs: number;
  lastJobId: number | null;
  /** From the start of the first job's range to the end of the last one's. */
  rangeStart: string | null;
  rangeEnd: string | null;
  /** The rows written to files, databases, streams and transformers. */
  rowsWritten: number;
  rowsRejected: number;
}

function jobFor({ workflow, file, options }: Project, range: Range): Omit<Job, 'jobId'> {
  const startTime = new Date().toISOString();
  return {
    ...range,
    workflow: workflow.name,
    name: `${workflow.name}-${(range.rangeStart ?? startTime.slice(0, 19)).replace(/(?<=\d)\D/g, '')}`,
    status: 'RUNNING',
    refresh: Boolean(options.refreshRangeStart),
    startTime,
    endTime: null,
    error: null,
    loadType: workflow.loadType,
    logDrivenType: workflow.logDrivenType ?? null,
    project: workflow.project ?? null,
    file,
    executionId: options.executionId ?? null,
  };
}

export const describeRange = ({ rangeStart, rangeEnd }: Pick<Range, 'rangeStart' | 'rangeEnd'>) =>
  rangeStart === null ? '' : `${rangeStart} to ${rangeEnd ?? '…'}`;

/**
 * Runs a workflow file: one job for each range that is due, oldest first. It rejects with a `DiagnosticError` at the
 * first job that fails.
 *
 * @example
 * ```ts
 * import { runWorkflow } from 'millrace/workflows';
 *
 * const log = { info: console.log, warn: console.warn, error: console.error, redact: (text: string) => text };
 * const report = await runWorkflow({ file: 'orders.sql', logUrl: 'sqlite:log.db', log, print: console.log });
 * console.log(`${report.jobs} jobs wrote ${report.rowsWritten} rows`);
 * ```
 */
export async function runWorkflow(options: RunOptions): Promise<RunReport> {
  const project = loadProject(options);
  const { name, steps } = project.workflow;
  const outside = new Set(steps.filter(writesOutside).map((step) => step.name));
  const log = await LogWriter.open(options.logUrl, name);
  const report: RunReport = {
    workflow: name,
    jobs: 0,
    lastJobId: null,
    rangeStart: null,
    rangeEnd: null,
    rowsWritten: 0,
    rowsRejected: 0,
  };
  try {
    const { ranges, rest = '' } = await planRanges(project.workflow, log, options);
    for (const range of ranges) {
      options.signal?.throwIfAborted();
      const job = await log.addJob(jobFor(project, range));
      options.log.info(
        `Job ${job.jobId} of ${name}${job.rangeStart === null ? '' : `: ${describeRange(job)}`}`,
      );
      await runJob(project, log, job, report.jobs++ === 0);
      Object.assign(report, {
        lastJobId: job.jobId,
        rangeStart: report.rangeStart ?? job.rangeStart,
        rangeEnd: job.rangeEnd,
      });
      for (const { step, targetCount, rejectedCount } of (await log.job(job.jobId)).steps) {
        if (outside.has(step)) report.rowsWritten += targetCount ?? 0;
        report.rowsRejected += rejectedCount;
      }
    }
    if (ranges.length === 0) options.log.info(`${name} has nothing to load. ${rest}`.trim());
    return report;
  } finally {
    await log.close();
  }
}

function previewOf(step: Step, project: Project, variables: Variables) {
  const [source, target] = [step.source, step.target].map((endpoint) => {
    const { tableName, filePath, destination, className } = variables.endpoint(endpoint).settings;
    return [endpoint.type, tableName ?? filePath ?? destination ?? className].filter(Boolean).join(' ');
  });
  const condition = [
    exclusionOf(step, project, true),
    step.onError && 'Only after an error.',
    step.when && `Only when ${variables.sql(step.when)}.`,
  ];
  const { name, writeMode, sql, dialect } = step;
  return {
    step: name,
    source: source!,
    target: target!,
    writeMode,
    note: condition.filter(Boolean).join(' '),
    sql: variables.sql(sql, dialect),
  };
}

/**
 * Gives the ranges that a run would load and the steps of its first job, as data and as text. It only reads the log.
 *
 * @example
 * ```ts
 * import { previewWorkflow } from 'millrace/workflows';
 *
 * const log = { info: console.log, warn: console.warn, error: console.error, redact: (text: string) => text };
 * const { text } = await previewWorkflow({ file: 'orders.sql', logUrl: 'sqlite:log.db', log, print: console.log });
 * ```
 */
export async function previewWorkflow(options: RunOptions) {
  const project = loadProject(options);
  const { workflow } = project;
  const { ranges, rest } = await readLog(options.logUrl, (log) => planRanges(workflow, log, options));
  const variables =
    ranges[0] &&
    variablesOf(
      workflow,
      { ...jobFor(project, ranges[0]), jobId: 0 },
      options.variables,
      project.engine.dialect,
    );
  if (variables) variables.leavesUnknown = true;
  const steps = variables ? workflow.steps.map((step) => previewOf(step, project, variables)) : [];
  const span = describeRange({
    rangeStart: ranges[0]?.rangeStart ?? null,
    rangeEnd: ranges.at(-1)?.rangeEnd ?? null,
  });
  const heading = `${workflow.name} would run ${ranges.length} ${ranges.length === 1 ? 'job' : 'jobs'}${span && `, from ${span}`}. ${rest ?? ''}`;
  const texts = steps.map(
    ({ step, source, target, writeMode, note, sql }) =>
      `-- ${step}: ${source} to ${target}, ${writeMode}. ${note}`.trim() + (sql && `\n${sql};`),
  );
  return {
    preview: { workflow: workflow.name, ranges, steps },
    text: [heading.trim(), ...texts].join('\n\n'),
  };
}
