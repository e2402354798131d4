import type { Command, Option } from 'commander';
import { sharedOptions, specOf } from '../../cli/command.ts';
import { EXIT_CODES } from '../../cli/exit.ts';
import { createProgram } from '../../cli/program.ts';
import { code, table } from './markdown.ts';

const SHARED = sharedOptions().map(({ flags }) => flags);

function glossary(heading: string, rows: [string, string][]): string {
  const cells = rows.map(([term, meaning]) => [code(term), meaning]);
  return rows.length === 0 ? '' : table([heading, 'Meaning'], cells);
}

function sectionsOf(declared: Command): string[] {
  const spec = specOf(declared);
  const below = declared.commands.flatMap(sectionsOf);
  if (!spec || spec.hidden) return below;
  const help = declared.createHelp();
  const row = (flag: Option): [string, string] => [flag.flags, help.optionDescription(flag)];
  const own = declared.options.filter(({ hidden, flags }) => !hidden && !SHARED.includes(flags));
  return [
    `## ${spec.path}`,
    `\`millrace ${spec.path} ${declared.usage()}\``,
    declared.description(),
    glossary('Argument', [
      ...declared.registeredArguments.map((argument): [string, string] => [
        argument.name(),
        argument.description,
      ]),
      ...own.map(row),
    ]),
    ['```sh', ...spec.examples, '```'].join('\n'),
    ...below,
  ];
}

export async function cliReference(): Promise<string> {
  const parts = [
    '# CLI reference',
    'Every command that calls a server takes these:',
    glossary(
      'Option',
      sharedOptions().map(({ flags, description }) => [flags, description]),
    ),
    glossary(
      'Exit code',
      Object.values(EXIT_CODES).map(({ code, meaning }) => [`${code}`, meaning]),
    ),
    ...sectionsOf(await createProgram()),
  ];
  return `${parts.filter(Boolean).join('\n\n')}\n`;
}
