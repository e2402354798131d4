// What the cases of the database and storage apps share. Every figure is in messages a second.
import { variedJson } from '../../../apps/shared/varied-json.ts';
import type { StreamApp } from '../../../sdk/define.ts';
import { startApp, type TestOptions } from '../../../sdk/testing.ts';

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
    const rate = await rateOf(payloads.length, () => running.send(payloads).then(running.finish));
    const [letter] = await running.deadLetters();
    if (letter) throw new Error(`${app.name} refused a message: ${letter.error}`);
    return rate;
  } finally {
    await running.stop();
  }
}

/** A source starts to read as soon as it is connected, so this includes connecting. */
export function sourceRate(app: StreamApp, options: TestOptions, count: number): Promise<number> {
  return rateOf(count, async () => {
    const running = await startApp(app, { ...options, watch: false });
    await running.finish().finally(running.stop);
    if (running.outputs.length !== count)
      throw new Error(`${app.name} sent ${running.outputs.length} of ${count}.`);
  });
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
