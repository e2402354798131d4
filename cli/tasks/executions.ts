import type { ExecutionState } from '../../client/index.ts';
import { command, numberOption, option, wholeNumber } from '../command.ts';
import { UsageError } from '../exit.ts';
import { counted, paragraphs, table } from '../output.ts';
import { confirm, FORCE } from '../prompt.ts';
import { describeRun, durationOf, EXECUTION, toSeconds } from './describe.ts';
import { waitForRun, waitOptions, type WaitOptions } from './launch.ts';

type ListOptions = {
  name?: string;
  state?: ExecutionState;
  schedule?: string;
  steps?: boolean;
  limit: number;
  page: number;
};
type CleanupOptions = {
  id?: string;
  all?: boolean;
  taskName?: string;
  days?: number;
  includeNonCompleted?: boolean;
  force?: boolean;
};

const idsOf = (text: string) => text.split(',').map((id) => wholeNumber(id.trim()));

export const executionCommands = [
  command<ListOptions>({
    path: 'task execution list',
    summary: 'List runs, the newest first.',
    operands: { 'name?': "Only this task's." },
    options: [
      option('--state <state>', 'Only those in this state.').choices([
        'queued',
        'running',
        'succeeded',
        'failed',
        'stopped',
      ]),
      option('--schedule <name>', "Only this schedule's."),
      option('--steps', 'Also the steps of composed tasks.'),
      numberOption('--limit <count>', 'How many.', 1).default(20),
      numberOption('--page <number>', 'Which page of that many.', 1).default(1),
    ],
    examples: ['millrace task execution list backup --state failed'],
    async run({ name, state, schedule, steps = false, limit, page: number }, { client, show }) {
      const { items, page } = await client.tasks.executions({
        name,
        state,
        schedule,
        steps,
        size: limit,
        page: number - 1,
      });
      const listed = table(items, {
        ID: (each) => String(each.executionId),
        TASK: (each) => each.taskName,
        STATE: (each) => each.state,
        STARTED: (each) => toSeconds(each.startTime),
        TOOK: durationOf,
        EXIT: (each) => each.exitCode,
        CAUSE: ({ cause, scheduledTime }) => (scheduledTime ? `${cause} ${toSeconds(scheduledTime)}` : cause),
      });
      show(items, paragraphs(listed, page.totalPages > 1 && `Page ${number} of ${page.totalPages}.`));
    },
  }),
  command<WaitOptions & { id: string }>({
    path: 'task execution status',
    summary: 'Show a run with its steps and callbacks.',
    operands: EXECUTION,
    options: waitOptions(),
    examples: ['millrace task execution status 12'],
    async run(options, session) {
      if (options.wait) return waitForRun(wholeNumber(options.id), options, session);
      const run = await session.client.tasks.run(wholeNumber(options.id));
      session.show(run, describeRun(run));
    },
  }),
  command<{ id: string }>({
    path: 'task execution log',
    summary: 'Print the log of a run, a step or an attempt.',
    operands: { id: "An execution's id, or an attempt's from the LOG column of `status`." },
    examples: ['millrace task execution log 12', 'millrace task execution log 12.3'],
    async run({ id }, { client, show }) {
      const log = await client.tasks.log(id);
      show({ id, log }, log);
    },
  }),
  command<{ ids: string }>({
    path: 'task execution stop',
    summary: 'Stop runs, or take them out of the queue.',
    operands: { ids: 'Execution ids, separated by commas.' },
    examples: ['millrace task execution stop 12,13'],
    async run(options, { client, show }) {
      const ids = idsOf(options.ids);
      await client.tasks.stop(...ids);
      const executions = await Promise.all(ids.map((id) => client.tasks.execution(id)));
      const lines = executions.map(
        ({ executionId, endTime, state }) =>
          `Execution ${executionId} ${endTime ? `has ${state}` : 'is stopping'}.`,
      );
      show({ ids }, lines.join('\n'));
    },
  }),
  command({
    path: 'task execution current',
    summary: 'Count the runs that are running and queued.',
    examples: ['millrace task execution current'],
    async run(_options, { client, show }) {
      const platforms = await client.tasks.current();
      const listed = table(platforms, {
        PLATFORM: (each) => each.name,
        RUNNING: (each) => each.runningExecutionCount,
        QUEUED: (each) => each.queuedExecutionCount,
        LIMIT: (each) => each.maximumTaskExecutions,
      });
      show(platforms, listed);
    },
  }),
  command<CleanupOptions>({
    path: 'task execution cleanup',
    summary: 'Remove runs from the history, with their logs.',
    operands: { 'id?': 'Execution ids, separated by commas.' },
    options: [
      option('--all', "Every task's."),
      option('--task-name <name>', "This task's."),
      numberOption('--days <count>', 'Only those that ended so many days ago or more.'),
      option('--includeNonCompleted', 'Also stop and remove those that have not ended.').conflicts('days'),
      FORCE,
    ],
    examples: [
      'millrace task execution cleanup 12',
      'millrace task execution cleanup --task-name backup --days 7',
    ],
    async run({ id, all, taskName: name, days, includeNonCompleted: stop, force }, { client, show }) {
      if ([id, all, name].filter((given) => given !== undefined).length !== 1)
        throw new UsageError(
          'It is not clear what to remove.',
          'Give an id, --task-name or --all, and only one of them.',
        );
      if (id !== undefined) {
        await client.tasks.remove(...idsOf(id));
        return show({ ids: idsOf(id) }, `Removed ${counted(idsOf(id).length, 'run')}.`);
      }
      const filter = { name, days, completed: !stop };
      const before = await client.tasks.count(filter);
      if (before > 0) await confirm(`Remove ${counted(before, 'execution')}?`, force);
      await client.tasks.removeAll({ ...filter, stop });
      const removed = stop ? before : Math.max(0, before - (await client.tasks.count(filter)));
      show({ removed }, `Removed ${counted(removed, 'execution')}.`);
    },
  }),
];
