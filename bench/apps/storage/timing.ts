// What the cases of the database and storage apps share. Every figure is in messages a second.
import { variedJson } from '../../../apps/shared/varied-json.ts';
import { sleep } from '../../../binders/backoff.ts';
import type { StreamApp } from '../../../sdk/define.ts';
import { runApp, startApp, type TestOptions } from '../../../sdk/testing.ts';

export interface Rates {
  millrace: number;
  bare: number;
}

/** JSON orders of about 200 bytes. */
export function orders(count: number): string[] {
  const order = variedJson(200);
  return Array.from({ length: count }, (_, id) => order(id));
}

export function* batchesOf<T>(items: T[], size: number): Generator<T[]> {
  for (let at = 0; at < items.length; at += size) yield items.slice(at, at + size);
}

export async function rateOf(count: number, work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return Math.round((1000 * count) / (performance.now() - start));
}

export async function sinkRate(app: StreamApp, options: TestOptions, payloads: string[]): Promise<number> {
  const running = await startApp(app, options);
  try {
    // The bare loop comes second, and so finds the client and the server warm.
    const [warming, timed] = [payloads.slice(0, payloads.length / 5), payloads.slice(payloads.length / 5)];
    await running.send(warming);
    const handled = ({ counters, inFlight } = running.status()) => counters.received - inFlight;
    while (handled() < warming.length) await sleep(10);
    const rate = await rateOf(timed.length, () => running.send(timed).then(running.finish));
    const [letter] = await running.deadLetters();
    if (letter) throw new Error(`${app.name} refused a message: ${letter.error}`);
    return rate;
  } finally {
    await running.stop();
  }
}

/** The second of two runs. A source starts to read as soon as it is connected, so it includes connecting. */
export async function sourceRate(app: StreamApp, options: TestOptions, count: number): Promise<number> {
  const read = async () => {
    const { outputs } = await runApp(app, { ...options, watch: false });
    if (outputs.length !== count) throw new Error(`${app.name} sent ${outputs.length} of ${count}.`);
  };
  await read();
  return rateOf(count, read);
}

/** A case that has the service to itself. */
export function caseOn<Rig extends { stop(): Promise<void> }>(
  app: string,
  start: () => Promise<Rig>,
  measure: (rig: Rig) => Promise<Rates>,
) {
  return {
    app,
    async run(): Promise<Rates> {
      const rig = await start();
      return measure(rig).finally(() => rig.stop());
    },
  };
}
