// For sources that never end by themselves.
import { sleep } from '../../../binders/backoff.ts';
import type { StreamApp } from '../../../sdk/define.ts';
import { type RunningApp, startApp, type TestOptions } from '../../../sdk/testing.ts';
import { rateOf } from '../storage/timing.ts';

const PATIENCE_MS = 120_000;

export async function until(isDone: () => boolean): Promise<void> {
  for (const began = Date.now(); !isDone(); await sleep(1))
    if (Date.now() - began > PATIENCE_MS) throw new Error('Not all messages arrived.');
}

/** From the first message to the last, so that connecting and joining a group do not count. */
export async function arrivalRate(count: number, arrived: () => number): Promise<number> {
  await until(() => arrived() > 0);
  return rateOf(count - arrived(), () => until(() => arrived() >= count));
}

export async function whileRunning<T>(
  app: StreamApp,
  options: TestOptions,
  use: (running: RunningApp) => Promise<T>,
): Promise<T> {
  const running = await startApp(app, options);
  return use(running).finally(running.stop);
}

export const backlogRate = (app: StreamApp, options: TestOptions, count: number) =>
  whileRunning(app, options, ({ outputs }) => arrivalRate(count, () => outputs.length));
