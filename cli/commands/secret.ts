import { command, option } from '../command.ts';
import { UsageError } from '../exit.ts';
import { readExactText } from '../files.ts';
import { table } from '../output.ts';
import { ask } from '../prompt.ts';

const NAME = { name: 'The NAME in ${secret:NAME}.' };

async function readValue(name: string, file: string | undefined): Promise<string> {
  if (file === undefined && process.stdin.isTTY) return ask(`Value of ${name}: `, { hidden: true });
  return (await readExactText(file ?? '-')).replace(/\r?\n$/, '');
}

export const commands = [
  command<{ name: string; file?: string }>({
    path: 'secret set',
    summary: 'Store a secret, encrypted.',
    details:
      'The value is typed unseen, or read from standard input or a file without its last line break. ' +
      'It is never an argument, which other users of the machine could see.',
    operands: NAME,
    options: [option('--file <path>', 'Read the value from this file.')],
    examples: ['millrace secret set db-password', 'millrace secret set sftp-key --file ~/.ssh/ingest'],
    async run({ name, file }, { client, show }) {
      const value = await readValue(name, file);
      if (value === '') throw new UsageError('The value is empty.', 'Type it, pipe it in, or give --file.');
      await client.secrets.set(name, value);
      show({ name }, `Stored. Refer to it as \${secret:${name}}.`);
    },
  }),
  command({
    path: 'secret list',
    summary: 'List the names of the secrets.',
    examples: ['millrace secret list'],
    async run(_options, { client, show }) {
      const secrets = await client.secrets.list();
      show(secrets, table(secrets, { NAME: (secret) => secret.name, UPDATED: (secret) => secret.updatedOn }));
    },
  }),
  command<{ name: string }>({
    path: 'secret delete',
    summary: 'Delete a secret.',
    operands: NAME,
    examples: ['millrace secret delete db-password'],
    async run({ name }, { client, show }) {
      await client.secrets.delete(name);
      show({ name }, `Deleted secret "${name}".`);
    },
  }),
];
