import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { examplesOf } from '../test/support/manual.ts';
import { specOf } from './command.ts';
import { ratesBetween } from './commands/top.ts';
import { createProgram } from './program.ts';
import { targetOf } from './streams/target.ts';

const everyCommand = (declared) => [declared, ...declared.commands.flatMap(everyCommand)];

/** The command that a line reaches, once its flags and operands have been accepted. */
async function reachedBy(line: string): Promise<string> {
  const printer = `printf '%s\\0' ${line.slice('millrace '.length)}`;
  const words = execFileSync('sh', ['-fc', printer], { encoding: 'utf8' }).split('\0').slice(0, -1);
  const program = await createProgram((group) => group === words[0]);
  const specs = everyCommand(program).flatMap((declared) => specOf(declared) ?? []);
  let reached = '';
  for (const spec of specs) spec.run = () => (reached = spec.path);
  await program.parseAsync(words, { from: 'user' });
  return reached;
}

test('every example in the help and the manual is accepted by its command', async () => {
  const inHelp = everyCommand(await createProgram()).flatMap((declared) => specOf(declared)?.examples ?? []);
  const inManual = examplesOf('sh').flatMap(({ code }) => code.replaceAll('\\\n', '').split('\n'));
  // Lines with pipes or redirections of their own are not plain words.
  const isPlain = (line: string) => /^millrace [^|<>$;&`]*$/.test(line.replace(/'[^']*'/g, ''));
  const lines = [...new Set([...inHelp, ...inManual])].filter(isPlain);
  expect(lines.length).toBeGreaterThan(50);
  for (const line of lines) expect(`${line} `).toContain(`millrace ${await reachedBy(line)} `);
});

test('top counts a restarted instance from zero', () => {
  const sample = (seconds: number, ...counts: [restarts: number, received: number][]) => {
    const instances = counts.map(([restarts, received], id) => ({ id, restarts, counters: { received } }));
    return { seconds, streams: [{ name: 'a', stages: [{ label: 'log', counters: {}, instances }] }] };
  };
  const rates = ratesBetween(sample(10, [0, 1000], [0, 500]), sample(12, [0, 1100], [1, 20]));
  expect(rates).toMatchObject([{ stage: 'a.log', receivedPerSecond: 60 }]);
});

test('a target that ends where its label should be does not stand for the whole stream', () => {
  expect(['orders', 'orders.', ':orders.log'].map((text) => targetOf(text).label)).toEqual([
    undefined,
    '',
    'log',
  ]);
});
