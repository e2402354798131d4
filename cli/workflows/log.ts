// The log is read from its database, or through the server when one is named.
import {
  jobFilter,
  rejectedRow,
  workflowJob,
  type WorkflowJob,
  workflowJobDetails,
  type WorkflowJobDetails,
  workflowSummary,
} from '../../client/schemas/workflows.ts';
import { type LogReader, readLog } from '../../workflows/log/reader.ts';
import { command, numberOption, option, type SharedOptions, wholeNumber } from '../command.ts';
import { fields, note, paragraphs, table } from '../output.ts';
import { logOption, type LogFlags, logUrlOf } from './log-url.ts';

interface Paged {
  limit: number;
  page: number;
}

const DETAILS = 'It reads the log directly, unless --url or MILLRACE_URL names a server.';
const SHOWN_IDS = 5;

const pageOptions = () => [
  numberOption('--limit <count>', 'How many on a page.', 1).default(50),
  numberOption('--page <number>', 'Which page.', 1).default(1),
];
const pagingOf = ({ limit, page }: Paged) => ({ size: limit, page: page - 1 });

function read<Result>(
  options: LogFlags & SharedOptions,
  direct: (log: LogReader) => Promise<Result>,
  remote: () => Promise<Result>,
) {
  const isRemote = options.url || (process.env.MILLRACE_URL && !options.log);
  return isRemote ? remote() : readLog(logUrlOf(options), direct);
}

function noteRest(shown: number, total: number): void {
  if (total > shown) note(`This is ${shown} of ${total}. Use --page and --limit for others.`);
}

const secondsOf = ({ startTime, endTime }: Pick<WorkflowJob, 'startTime' | 'endTime'>) =>
  endTime && (Date.parse(endTime) - Date.parse(startTime)) / 1000;

const rangeOf = ({ rangeStart, rangeEnd, refresh }: WorkflowJob) =>
  rangeStart && `${rangeStart} to ${rangeEnd ?? '?'}${refresh ? ' (refresh)' : ''}`;

function describeJob(job: WorkflowJobDetails): string {
  const { jobId, workflow, status, startTime, error, executionId, steps, findings } = job;
  return paragraphs(
    fields({
      Job: String(jobId),
      Workflow: workflow,
      Status: status,
      Range: rangeOf(job),
      Started: startTime,
      Seconds: secondsOf(job),
      'Task execution': executionId?.toString(),
      Engine: job.cluster?.address,
      'Spark UI': job.cluster?.uiUrl,
      Error: error,
    }),
    table(steps, {
      STEP: (step) => step.step,
      STATUS: (step) => step.status,
      SOURCE: (step) => step.source,
      TARGET: (step) => step.target,
      READ: (step) => step.sourceCount,
      'KEPT OUT': (step) => step.rejectedCount || null,
      WRITTEN: (step) => step.targetCount,
      SECONDS: secondsOf,
      NOTE: (step) => step.error ?? step.note,
    }),
    findings.length > 0 &&
      table(findings, {
        STEP: (finding) => finding.step,
        LEVEL: (finding) => finding.level,
        RULE: (finding) => finding.rule,
        COLUMN: (finding) => finding.column,
        ROWS: (finding) => finding.count,
        IDS: ({ ids, count }) =>
          ids
            .slice(0, SHOWN_IDS)
            .map((id) => id ?? 'NULL')
            .join('; ') + (count > SHOWN_IDS ? '; …' : ''),
      }),
  );
}

export const logCommands = [
  command<LogFlags>({
    path: 'workflow list',
    summary: 'List the workflows that have run, each with its last job.',
    details: DETAILS,
    options: [logOption()],
    examples: ['millrace workflow list'],
    async run(options, session) {
      const found = await read<unknown[]>(
        options,
        (log) => log.workflows(),
        () => session.client.workflows.list(),
      );
      const workflows = workflowSummary.array().parse(found);
      const text = table(
        workflows,
        {
          NAME: ({ name }) => name,
          JOBS: ({ jobs }) => jobs,
          'LAST JOB': ({ lastJob }) => String(lastJob.jobId),
          STATUS: ({ lastJob }) => lastJob.status,
          RANGE: ({ lastJob }) => rangeOf(lastJob),
          STARTED: ({ lastJob }) => lastJob.startTime,
        },
        'No workflow has run.',
      );
      session.show(workflows, text);
    },
  }),
  command<LogFlags & Paged & { workflow?: string; status?: string }>({
    path: 'workflow jobs',
    summary: 'List jobs, newest first.',
    details: DETAILS,
    operands: { 'workflow?': 'Only those of this workflow.' },
    options: [
      option('--status <status>', 'Only jobs with this status.').choices(['running', 'success', 'failure']),
      ...pageOptions(),
      logOption(),
    ],
    examples: ['millrace workflow jobs orders --status failure'],
    async run(options, session) {
      const filter = jobFilter.parse({ workflow: options.workflow, status: options.status?.toUpperCase() });
      const { items, total } = await read<{ items: WorkflowJob[]; total: number }>(
        options,
        (log) => log.jobs(filter, pagingOf(options)),
        async () => {
          const { _embedded, page } = await session.client.workflows.jobs({
            ...filter,
            ...pagingOf(options),
          });
          return { items: _embedded?.workflowJobResourceList ?? [], total: page.totalElements };
        },
      );
      const columns = {
        JOB: (job: WorkflowJob) => String(job.jobId),
        WORKFLOW: (job: WorkflowJob) => job.workflow,
        STATUS: (job: WorkflowJob) => job.status,
        RANGE: rangeOf,
        STARTED: (job: WorkflowJob) => job.startTime,
        SECONDS: secondsOf,
        ERROR: (job: WorkflowJob) => job.error,
      };
      session.show(workflowJob.array().parse(items), table<WorkflowJob>(items, columns, 'No jobs.'));
      noteRest(items.length, total);
    },
  }),
  command<LogFlags & { job: string }>({
    path: 'workflow show',
    summary: "Show a job's steps, row counts and quality findings.",
    details: DETAILS,
    operands: { job: 'Its id.' },
    options: [logOption()],
    examples: ['millrace workflow show 12'],
    async run(options, session) {
      const id = wholeNumber(options.job, 1);
      const job = workflowJobDetails.parse(
        await read<WorkflowJobDetails>(
          options,
          (log) => log.job(id),
          () => session.client.workflows.job(id),
        ),
      );
      session.show(job, describeJob(job));
    },
  }),
  command<LogFlags & Paged & { job: string }>({
    path: 'workflow rejected',
    summary: 'Show the rows that quality rules kept out of a target.',
    details: DETAILS,
    operands: { job: 'Its id.' },
    options: [...pageOptions(), logOption()],
    examples: ['millrace workflow rejected 12'],
    async run(options, session) {
      const id = wholeNumber(options.job, 1);
      const { items, total } = await read(
        options,
        (log) => log.rejected(id, pagingOf(options)),
        async () => {
          const { _embedded, page } = await session.client.workflows.rejected(id, pagingOf(options));
          return { items: _embedded?.rejectedRowResourceList ?? [], total: page.totalElements };
        },
      );
      const text = table(
        items,
        {
          STEP: (row) => row.step,
          ID: (row) => row.id,
          REASONS: (row) => row.reasons,
          ROW: (row) => row.row,
        },
        'No rows were kept out.',
      );
      session.show(rejectedRow.array().parse(items), text);
      noteRest(items.length, total);
    },
  }),
];
