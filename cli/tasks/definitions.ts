import type { TaskDefinition } from '../../client/index.ts';
import { command, option, type Session } from '../command.ts';
import { counted, fields, table, warn } from '../output.ts';
import { confirm, FORCE } from '../prompt.ts';
import { propertyOptions, type PropertyOptions, readProperties } from '../properties.ts';
import { platformListCommand, validateCommand } from '../shared-commands.ts';
import { pairs, TASK, toSeconds } from './describe.ts';

type SaveOptions = PropertyOptions & { name: string; description?: string };

const DEFINITION = 'Apps joined by && and <a || b>.';
const DESCRIPTION = option('--description <text>', 'What it is for.');
const CLEANUP = option('--cleanup', 'Also stop the runs and remove the history.');

function showSaved(task: TaskDefinition, text: string, { show }: Session): void {
  warn(task.warnings ?? []);
  show(task, text);
}

export const definitionCommands = [
  command<SaveOptions & { definition: string }>({
    path: 'task create',
    summary: 'Define a task.',
    details: 'Its properties are in force for every launch.',
    operands: { ...TASK, definition: DEFINITION },
    options: [DESCRIPTION, ...propertyOptions()],
    examples: [
      'millrace task create now --definition timestamp',
      `millrace task create backup --definition "shell --command='tar czf /backup/data.tgz /data'" -p step.retries=3`,
    ],
    async run({ name, definition, description, ...options }, session) {
      const task = await session.client.tasks.create({
        name,
        definition,
        description,
        properties: await readProperties(options),
      });
      showSaved(task, `Created task "${name}". Run it with: millrace task launch ${name} --wait`, session);
    },
  }),
  command<SaveOptions & { definition?: string; replaceProperties?: boolean }>({
    path: 'task update',
    summary: 'Change a task. Its schedules and history stay.',
    operands: { ...TASK, 'definition?': DEFINITION },
    options: [
      DESCRIPTION,
      ...propertyOptions(),
      option('--replace-properties', 'Drop the properties that are not given now.'),
    ],
    examples: ['millrace task update backup -p run.on-failure=mailto:ops@example.com'],
    async run({ name, definition, description, replaceProperties, ...options }, session) {
      const { tasks } = session.client;
      const stored = await tasks.get(name);
      const task = await tasks.save(name, {
        definition: definition ?? stored.dslText,
        description: description ?? stored.description,
        properties: { ...(!replaceProperties && stored.properties), ...(await readProperties(options)) },
      });
      showSaved(task, `Updated task "${name}".`, session);
    },
  }),
  command<{ steps?: boolean }>({
    path: 'task list',
    summary: 'List the tasks.',
    options: [option('--steps', "Also the definitions of composed tasks' steps.")],
    examples: ['millrace task list'],
    async run({ steps }, { client, show }) {
      const tasks = (await client.tasks.list()).filter((task) => steps || !task.composedTaskElement);
      const listed = table(
        tasks,
        {
          NAME: (task) => task.name,
          'LAST RUN': (task) => task.lastTaskExecution?.state,
          AT: (task) => toSeconds(task.lastTaskExecution?.createTime),
          DEFINITION: (task) => task.dslText,
        },
        'No tasks. Define one with `millrace task create`.',
      );
      show(tasks, listed);
    },
  }),
  command<{ name: string }>({
    path: 'task info',
    summary: 'Show a task.',
    operands: TASK,
    examples: ['millrace task info backup'],
    async run({ name }, { client, show }) {
      const task = await client.tasks.get(name);
      const last = task.lastTaskExecution;
      const text = fields({
        Name: name,
        Description: task.description,
        Definition: task.dslText,
        Properties: pairs(task.properties),
        Schedules: (await client.schedules.list(name))
          .map(({ scheduleName, cron }) => `${scheduleName} (${cron})`)
          .join(', '),
        'Last run': last && `execution ${last.executionId}, ${last.state}`,
      });
      show(task, text);
    },
  }),
  validateCommand('task', 'backup'),
  command<{ name: string; cleanup?: boolean }>({
    path: 'task destroy',
    summary: 'Delete a task with its schedules.',
    operands: TASK,
    options: [CLEANUP],
    examples: ['millrace task destroy backup --cleanup'],
    async run({ name, cleanup }, { client, show }) {
      await client.tasks.destroy(name, { cleanup });
      show({ name }, `Destroyed task "${name}".`);
    },
  }),
  command<{ cleanup?: boolean; force?: boolean }>({
    path: 'task all destroy',
    summary: 'Delete every task and schedule.',
    options: [CLEANUP, FORCE],
    examples: ['millrace task all destroy --force'],
    async run({ cleanup, force }, { client, show }) {
      const names = (await client.tasks.list())
        .filter((task) => !task.composedTaskElement)
        .map(({ name }) => name);
      await confirm(`Destroy ${counted(names.length, 'task')}?`, force);
      await client.tasks.destroyAll({ cleanup });
      show({ names }, `Destroyed ${counted(names.length, 'task')}.`);
    },
  }),
  platformListCommand('task'),
];
