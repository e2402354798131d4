import { command, option } from '../command.ts';
import { note } from '../output.ts';
import { writePipelines } from '../pipelines/write.ts';

export const commands = [
  command<{ rest: string[]; output?: string }>({
    path: 'export',
    summary: "Write the server's streams as a pipeline file, for `apply`.",
    details: 'Every secret value is written as ${secret:NAME}.',
    rest: ['names', 'By default, every stream.'],
    options: [option('-o, --output <path>', 'By default, standard output.')],
    examples: ['millrace export -o pipelines.yaml', 'millrace export orders archive'],
    async run(options, { client }) {
      const { streams, secrets } = await client.streams.export(
        options.rest.length > 0 ? options.rest : undefined,
      );
      writePipelines(streams, options);
      if (secrets.length > 0)
        note(`Applying it needs these, set with \`millrace secret set\`: ${secrets.join(', ')}.`);
    },
  }),
];
