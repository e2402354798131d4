import type { JobExecution, SchemaTarget, ThinJobExecution } from '../../client/index.ts';
import { BATCH_STATUSES, type BatchStatus, schemaTarget } from '../../client/schemas/jobs.ts';
import { command, numberOption, option, wholeNumber } from '../command.ts';
import { fields, paragraphs, table } from '../output.ts';
import { durationOf, pairs, toSeconds } from '../tasks/describe.ts';
import { waitForRun, waitOptions, type WaitOptions } from '../tasks/launch.ts';

type JobOptions = { id: string; schemaTarget?: SchemaTarget };

const JOB = { id: "The job execution's id." };
const NO_TASK_DATABASE =
  'The server keeps no jobs. Start it with --task-database and a postgres://, mariadb:// or mysql:// URL.';
const target = () =>
  option('--schemaTarget <target>', 'Only if two versions of Spring Boot have this id.').choices(
    schemaTarget.options,
  );

const taskOf = ({ taskExecutionId: id }: ThinJobExecution) => (id ? String(id) : undefined);

function describeJob({ jobExecution: execution, ...job }: JobExecution): string {
  return paragraphs(
    fields({
      'Job execution': String(job.executionId),
      Job: job.name,
      Instance: String(job.instanceId),
      'Task execution': taskOf(job),
      Status: job.status,
      'Exit code': execution.exitStatus.exitCode,
      Parameters: pairs(job.jobParameters),
      Started: toSeconds(execution.startTime),
      Took: execution.endTime && durationOf(execution),
    }),
    table(
      execution.stepExecutions,
      {
        STEP: (step) => step.stepName,
        STATUS: (step) => step.status,
        READ: (step) => step.readCount,
        WRITTEN: (step) => step.writeCount,
        FILTERED: (step) => step.filterCount,
        SKIPPED: (step) => step.skipCount,
        COMMITS: (step) => step.commitCount,
        ROLLBACKS: (step) => step.rollbackCount,
        TOOK: durationOf,
      },
      '',
    ),
    execution.exitStatus.exitDescription,
  );
}

export const commands = [
  command<{ name?: string; status?: BatchStatus; limit: number; page: number }>({
    path: 'job execution list',
    summary: 'List the executions of Spring Batch jobs, the newest first.',
    operands: { 'name?': "Only this job's." },
    options: [
      option('--status <status>', 'Only those with this status.').choices(BATCH_STATUSES),
      numberOption('--limit <count>', 'How many.', 1).default(20),
      numberOption('--page <number>', 'Which page of that many.', 1).default(1),
    ],
    examples: ['millrace job execution list --status FAILED'],
    async run({ name, status, limit, page: number }, { client, show }) {
      const { items, page } = await client.jobs.executions({ name, status, size: limit, page: number - 1 });
      const keepsJobs = items.length > 0 || (await client.about()).millrace.taskDatabase;
      const listed = table(
        items,
        {
          ID: (job) => String(job.executionId),
          JOB: (job) => job.name,
          STATUS: (job) => job.status,
          STARTED: (job) => toSeconds(job.startDateTime),
          TOOK: (job) => job.duration,
          STEPS: (job) => job.stepExecutionCount,
          TASK: (job) => taskOf(job),
          PARAMETERS: (job) => pairs(job.jobParameters),
        },
        keepsJobs ? undefined : NO_TASK_DATABASE,
      );
      show(items, paragraphs(listed, page.totalPages > 1 && `Page ${number} of ${page.totalPages}.`));
    },
  }),
  command<JobOptions>({
    path: 'job execution display',
    summary: 'Show a job execution with its steps and their counts.',
    operands: JOB,
    options: [target()],
    examples: ['millrace job execution display 7'],
    async run(options, { client, show }) {
      const job = await client.jobs.execution(wholeNumber(options.id), options.schemaTarget);
      show(job, describeJob(job));
    },
  }),
  command<JobOptions & WaitOptions>({
    path: 'job execution restart',
    summary: 'Run a failed or stopped job on from the step that did not complete.',
    operands: JOB,
    options: [target(), ...waitOptions()],
    examples: ['millrace job execution restart 7 --wait'],
    async run(options, session) {
      const launched = await session.client.jobs.restart(wholeNumber(options.id), options.schemaTarget);
      if (options.wait) return waitForRun(launched.executionId, options, session);
      session.show(
        launched,
        `Restarted job execution ${options.id} in task execution ${launched.executionId}.`,
      );
    },
  }),
  command<JobOptions>({
    path: 'job execution stop',
    summary: 'Stop a job after its current chunk.',
    operands: JOB,
    options: [target()],
    examples: ['millrace job execution stop 7'],
    async run(options, { client, show }) {
      const id = wholeNumber(options.id);
      await client.jobs.stop(id, options.schemaTarget);
      show({ id }, `Job execution ${id} is stopping.`);
    },
  }),
];
