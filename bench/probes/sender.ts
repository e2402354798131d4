import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Commands, micros } from './control.ts';
import { STAMP_BYTES } from './tally.ts';

const PAGE_BYTES = 240 * 1024;
const PAGES_IN_FLIGHT = 4;

/** Keeps to the rate however long each send takes. */
export async function paced(
  count: number,
  perSecond: number,
  send: (index: number) => Promise<unknown>,
): Promise<void> {
  const start = micros();
  const sent: Promise<unknown>[] = [];
  for (let index = 0; index < count; index++) {
    while (micros() < start + (index * 1e6) / perSecond) await sleep(1);
    sent.push(send(index));
  }
  await Promise.all(sent);
}

/** A source's work: it cycles through a file's lines, flat out or at a rate. `send` resolves once they are durable. */
export function senderCommands(send: (payloads: Buffer[]) => Promise<unknown>): Commands {
  let pool: Buffer[] = [];

  async function burst(count: number): Promise<void> {
    const pageSize = Math.max(1, Math.floor(PAGE_BYTES / (pool[0]!.length + 16)));
    let next = 0;
    const worker = async () => {
      while (next < count) {
        const page: Buffer[] = [];
        for (const end = Math.min(count, next + pageSize); next < end; next++)
          page.push(pool[next % pool.length]!);
        await send(page);
      }
    };
    await Promise.all(Array.from({ length: PAGES_IN_FLIGHT }, worker));
  }

  function sendStamped(index: number): Promise<unknown> {
    const stamp = Buffer.from(String(micros()).padStart(STAMP_BYTES, '0'));
    return send([Buffer.concat([stamp, pool[index % pool.length]!])]);
  }

  return {
    load(file) {
      pool = readFileSync(file, 'utf8')
        .split('\n')
        .map((line) => Buffer.from(line));
    },
    send: (count, perSecond) =>
      Number(perSecond) > 0 ? paced(Number(count), Number(perSecond), sendStamped) : burst(Number(count)),
  };
}
