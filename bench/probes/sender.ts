import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Commands, micros } from './control.ts';
import { STAMP_BYTES } from './tally.ts';

const PAGE_BYTES = 240 * 1024;
const PAGES_IN_FLIGHT = 4;

/** A payload alone, or one with its key and trace header. */
export type Outgoing = Buffer | { payload: Buffer; key: string; headers: { traceparent: string } };

export const payloadOf = (message: Outgoing) => (Buffer.isBuffer(message) ? message : message.payload);

function outgoing(line: string): Outgoing {
  const [key, traceparent, payload] = line.split('\t').map((part) => Buffer.from(part)) as [
    Buffer,
    Buffer,
    Buffer,
  ];
  // Through bytes, so that each string is flat in memory and not a slice of the file.
  return key.length > 0
    ? { payload, key: String(key), headers: { traceparent: String(traceparent) } }
    : payload;
}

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
export function senderCommands(send: (messages: Outgoing[]) => Promise<unknown>): Commands {
  let pool: Outgoing[] = [];
  let pageSize = 1;

  async function burst(count: number): Promise<void> {
    let next = 0;
    const worker = async () => {
      while (next < count) {
        const page: Outgoing[] = [];
        for (const end = Math.min(count, next + pageSize); next < end; next++)
          page.push(pool[next % pool.length]!);
        await send(page);
      }
    };
    await Promise.all(Array.from({ length: PAGES_IN_FLIGHT }, worker));
  }

  function sendStamped(index: number): Promise<unknown> {
    const stamp = Buffer.from(String(micros()).padStart(STAMP_BYTES, '0'));
    return send([Buffer.concat([stamp, payloadOf(pool[index % pool.length]!)])]);
  }

  return {
    load(file) {
      pool = readFileSync(file, 'utf8').split('\n').map(outgoing);
      const bytes = pool.reduce((sum, message) => sum + payloadOf(message).length + 16, 0);
      pageSize = Math.ceil((PAGE_BYTES * pool.length) / bytes);
    },
    send: (count, perSecond) =>
      Number(perSecond) > 0 ? paced(Number(count), Number(perSecond), sendStamped) : burst(Number(count)),
  };
}
