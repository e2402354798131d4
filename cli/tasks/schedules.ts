import type { ScheduleInfo, ScheduleRequest } from '../../client/index.ts';
import { command, option } from '../command.ts';
import { counted, fields, paragraphs, table } from '../output.ts';
import { pairs, toSeconds } from './describe.ts';
import { ARGUMENTS, launchOptions, type LaunchOptions, readLaunch } from './launch.ts';

type CreateOptions = LaunchOptions &
  Pick<ScheduleRequest, 'timeZone' | 'overlap' | 'missed' | 'paused'> & {
    name: string;
    definitionName: string;
    expression: string;
    platform?: string;
  };

const SCHEDULE = { name: "The schedule's name." };

/** As the clock of the schedule's zone shows it. */
const inZone = (time: string, timeZone: string) => new Date(time).toLocaleString('sv', { timeZone });
const nextOf = ({ paused, nextTimes: [next], timeZone }: ScheduleInfo) =>
  paused ? 'paused' : next && `${inZone(next, timeZone)} ${timeZone}`;

export const scheduleCommands = [
  command<CreateOptions>({
    path: 'task schedule create',
    summary: 'Run a task at set times.',
    operands: {
      ...SCHEDULE,
      definitionName: "The task's name.",
      expression: 'Cron, with five fields or with seconds in front.',
    },
    rest: ARGUMENTS,
    options: [
      option('--time-zone <zone>', 'Such as Europe/Paris. UTC by default.'),
      option(
        '--overlap <rule>',
        'What a time does while the last run has not ended. By default, skip.',
      ).choices(['skip', 'queue', 'allow']),
      option(
        '--missed <rule>',
        'Which times are made up for after an outage. By default, the latest.',
      ).choices(['latest', 'all', 'skip']),
      option('--paused', 'Launch nothing until it is resumed.'),
      ...launchOptions(),
      option('--platform <name>', 'Where it runs.'),
    ],
    examples: ["millrace task schedule create nightly backup '30 2 * * *' --time-zone Europe/Paris"],
    async run(options, { client, show }) {
      const { name, definitionName: task, expression: cron, timeZone, overlap, missed, paused } = options;
      const launch = await readLaunch({ ...options, platformName: options.platform });
      const schedule = await client.schedules.create({
        name,
        task,
        cron,
        timeZone,
        overlap,
        missed,
        paused,
        ...launch,
      });
      show(schedule, `Created schedule "${name}". Next: ${nextOf(schedule)}.`);
    },
  }),
  command<{ definitionName?: string }>({
    path: 'task schedule list',
    summary: 'List the schedules.',
    operands: { 'definitionName?': "Only this task's." },
    examples: ['millrace task schedule list'],
    async run({ definitionName }, { client, show }) {
      const schedules = await client.schedules.list(definitionName);
      const listed = table(schedules, {
        NAME: (each) => each.scheduleName,
        TASK: (each) => each.taskDefinitionName,
        CRON: (each) => each.cron,
        NEXT: nextOf,
        'LAST RUN': (each) => each.lastExecutionId?.toString(),
        'LAST SKIP': (each) => toSeconds(each.lastSkip?.time),
      });
      show(schedules, listed);
    },
  }),
  command<{ name: string }>({
    path: 'task schedule info',
    summary: 'Show a schedule with its next times.',
    operands: SCHEDULE,
    examples: ['millrace task schedule info nightly'],
    async run({ name }, { client, show }) {
      const schedule = await client.schedules.get(name);
      const { timeZone, lastSkip } = schedule;
      const text = fields({
        Name: name,
        Task: schedule.taskDefinitionName,
        Cron: `${schedule.cron} in ${timeZone}`,
        Overlap: schedule.overlap,
        Missed: schedule.missed,
        Arguments: schedule.arguments.join(' '),
        Properties: pairs(
          Object.fromEntries(
            Object.entries(schedule.scheduleProperties).filter(([key]) => !key.endsWith('.cron.expression')),
          ),
        ),
        Next: schedule.paused
          ? 'paused'
          : schedule.nextTimes.map((time) => inZone(time, timeZone)).join(', '),
        'Last run': schedule.lastExecutionId?.toString(),
        'Last skip': lastSkip && `${inZone(lastSkip.time, timeZone)}: ${lastSkip.reason}`,
      });
      show(schedule, text);
    },
  }),
  ...(['pause', 'resume'] as const).map((verb) =>
    command<{ name: string }>({
      path: `task schedule ${verb}`,
      summary: verb === 'pause' ? 'Launch nothing until it is resumed.' : 'Go on from the next time.',
      operands: SCHEDULE,
      examples: [`millrace task schedule ${verb} nightly`],
      async run({ name }, { client, show }) {
        const schedule = await client.schedules[verb](name);
        show(
          schedule,
          schedule.paused
            ? `Paused schedule "${name}".`
            : `Resumed schedule "${name}". Next: ${nextOf(schedule)}.`,
        );
      },
    }),
  ),
  command<{ name: string; from: string; to: string; rerun?: boolean; dryRun?: boolean }>({
    path: 'task schedule backfill',
    summary: "Run the task for each of the schedule's past times in a range.",
    operands: {
      ...SCHEDULE,
      from: "A date or a time, in the schedule's zone.",
      to: 'The same. A date counts to its end.',
    },
    options: [
      option('--rerun', 'Also the times whose run succeeded.'),
      option('--dry-run', 'List the times, and launch nothing.'),
    ],
    examples: ['millrace task schedule backfill nightly --from 2026-03-01 --to 2026-03-07'],
    async run({ name, from, to, rerun, dryRun }, { client, show }) {
      const filled = await client.schedules.backfill(name, { from, to, rerun, dryRun });
      const listed = table(
        filled.runs,
        { TIME: (run) => toSeconds(run.scheduledTime), EXECUTION: (run) => run.executionId?.toString() },
        '',
      );
      const leftOut =
        filled.alreadyRun > 0 ? ` Left out ${counted(filled.alreadyRun, 'time')} with a run already.` : '';
      show(
        filled,
        paragraphs(
          listed,
          `${dryRun ? 'Would queue' : 'Queued'} ${counted(filled.runs.length, 'run')}.${leftOut}`,
        ),
      );
    },
  }),
  command<{ name: string }>({
    path: 'task schedule destroy',
    summary: 'Delete a schedule.',
    operands: SCHEDULE,
    examples: ['millrace task schedule destroy nightly'],
    async run({ name }, { client, show }) {
      await client.schedules.destroy(name);
      show({ name }, `Destroyed schedule "${name}".`);
    },
  }),
];
