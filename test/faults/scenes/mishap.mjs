// What goes wrong when the fragile apps meet their one bad message.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'millrace';

function crash() {
  throw new Error('The bad message has struck.');
}

const MISHAPS = {
  kill: () => process.kill(process.pid, 'SIGKILL'),
  callback: () => void setImmediate(crash),
  rejection: () => void Promise.resolve().then(crash),
  timer: () => void setTimeout(crash, 20),
  memory: () =>
    void setImmediate(() => {
      for (const hoard = []; ;) hoard.push(Array.from({ length: 100_000 }).fill(0.5));
    }),
  oversize: (bytes) => Buffer.alloc(bytes),
  awaiting: (ms) => sleep(ms),
  blocking: (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
};

export const mishapOptions = z.object({
  mishap: z.enum(Object.keys(MISHAPS)),
  on: z.string().describe('The id of the bad message.'),
  amount: z.number().default(0).describe('Bytes or milliseconds.'),
});

/** Gives the message's id, or what the mishap has made of it. */
export async function meet(message, { mishap, on, amount }) {
  const id = String(message.json().id);
  // So that the timer fires while a later message is being handled.
  if (mishap === 'timer') await sleep(1);
  return (id === on && (await MISHAPS[mishap](amount))) || id;
}
