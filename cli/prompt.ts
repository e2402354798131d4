import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { DiagnosticError } from '../core/diagnostic.ts';
import { option } from './command.ts';
import { EXIT_CODES, UsageError } from './exit.ts';
import { printable } from './output.ts';

export const FORCE = option('--force', 'Do not ask.');

/** Reads a line from the terminal. */
export async function ask(question: string, { hidden = false } = {}): Promise<string> {
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const lines = createInterface({ input: process.stdin, output, terminal: true });
  lines.on('SIGINT', () => process.exit(EXIT_CODES.interrupted.code));
  if (hidden) process.stderr.write(printable(question));
  try {
    return await lines.question(printable(question));
  } finally {
    lines.close();
    if (hidden) process.stderr.write('\n');
  }
}

/** Throws unless the flag was given or a person agrees. */
export async function confirm(question: string, force: boolean | undefined, flag = '--force'): Promise<void> {
  if (force) return;
  if (!process.stdin.isTTY)
    throw new UsageError(question, `There is no terminal to ask. Add ${flag} to agree.`);
  if (/^y(es)?$/i.test((await ask(`${question} [y/N] `)).trim())) return;
  throw new DiagnosticError({
    code: 'declined',
    message: 'Nothing was changed.',
    remedy: 'Answer y to go on.',
  });
}
