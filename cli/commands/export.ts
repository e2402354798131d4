import type { Client } from '../../client/index.ts';
import { command, option } from '../command.ts';
import { note } from '../output.ts';
import { writePipelines } from '../pipelines/write.ts';

/** A name may be that of a stream, of a task, or of both. */
async function exportNamed(client: Client, names: string[]) {
  const among = (all: { name: string }[]) => names.filter((name) => all.some((each) => each.name === name));
  const [streams, tasks] = [among(await client.streams.list()), among(await client.tasks.list())];
  // The server refuses a name that is neither, with a suggestion.
  const asked = names.filter((name) => streams.includes(name) || !tasks.includes(name));
  return Promise.all([
    asked.length > 0 ? client.streams.export(asked) : { streams: [], secrets: [] },
    tasks.length > 0 ? client.tasks.export(tasks) : { tasks: [], secrets: [] },
  ]);
}

export const commands = [
  command<{ rest: string[]; output?: string }>({
    path: 'export',
    summary: "Write the server's streams, tasks and schedules as a pipeline file, for `apply`.",
    details: 'Every secret value is written as ${secret:NAME}.',
    rest: ['names', 'By default, every stream and task.'],
    options: [option('-o, --output <path>', 'By default, standard output.')],
    examples: ['millrace export -o pipelines.yaml', 'millrace export orders archive'],
    async run(options, { client }) {
      const [ofStreams, ofTasks] = await (options.rest.length > 0
        ? exportNamed(client, options.rest)
        : Promise.all([client.streams.export(), client.tasks.export()]));
      writePipelines({ streams: ofStreams.streams, tasks: ofTasks.tasks }, options);
      const secrets = [...ofStreams.secrets, ...ofTasks.secrets];
      if (secrets.length > 0)
        note(`Applying it needs these, set with \`millrace secret set\`: ${secrets.join(', ')}.`);
    },
  }),
];
