// Both sides talk to the same program, which gives each message back.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import processor from '../../apps/processors/exec.ts';
import sink from '../../apps/sinks/exec.ts';
import { batchesOf, orders, rateOf, type Rates, sinkRate } from './storage/timing.ts';

const COUNT = 100_000;
const PROGRAM = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const given = JSON.parse(line);
  console.log(JSON.stringify(Array.isArray(given) ? given.map(({ payload }) => ({ payload })) : { ready: true }));
})`;
const command = `"${process.execPath}" --eval '${PROGRAM}'`;

async function bareRate(payloads: string[]): Promise<number> {
  const child = spawn(process.execPath, ['--eval', PROGRAM], { stdio: ['pipe', 'pipe', 'inherit'] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const ask = async (question: object): Promise<unknown> => {
    child.stdin.write(`${JSON.stringify(question)}\n`);
    return JSON.parse(String((await answers.next()).value));
  };
  await ask({});
  return rateOf(payloads.length, async () => {
    for (const batch of batchesOf(payloads, 1000)) await ask(batch.map((payload) => ({ payload })));
  }).finally(() => child.stdin.end());
}

export const cases = [processor, sink].map((app) => ({
  app: `exec ${app.type}`,
  async run(): Promise<Rates> {
    const payloads = orders(COUNT);
    return { millrace: await sinkRate(app, { command }, payloads), bare: await bareRate(payloads) };
  },
}));
