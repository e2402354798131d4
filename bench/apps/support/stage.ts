// One app on the stage runtime, between packed links in memory. Its neighbours' work is not timed.
import type { Binder } from '../../../binders/binder.ts';
import { createBinder } from '../../../binders/memory/binder.ts';
import { Message } from '../../../core/message.ts';
import { toRecords } from '../../../binders/wire.ts';
import { namedLink } from '../../../core/link.ts';
import type { StageCounters } from '../../../runtime/process/control.ts';
import type { StreamApp } from '../../../sdk/define.ts';
import { groupOn, specBetween } from '../../../runtime/in-process/spec.ts';
import { createLogger } from '../../../runtime/logging.ts';
import { parseOptions } from '../../../runtime/modules/options.ts';
import { Stage } from '../../../runtime/stage/stage.ts';
import { Telemetry } from '../../../runtime/stage/telemetry.ts';
import { rawOptions, type TestOptions } from '../../../runtime/tasks/testing.ts';
import { freePort, removeDirectory, temporaryDirectory } from '../../../test/services/rigs/process.ts';
import { arrivalRate, rateOf, secondRate, splitWarming, until } from './timing.ts';

/** Where an app may send. */
const DESTINATIONS = ['out', 'left', 'right'];

export interface RunningStage {
  counters: StageCounters;
  log: string[];
  port: number;
  /** Packs the payloads. The function that it gives sends them, and resolves once all are handled. */
  prepare(this: void, payloads: (string | Buffer)[], to?: 'in' | 'second'): () => Promise<void>;
  /** Ends the input, and resolves when the stage has ended. */
  finish(this: void): Promise<void>;
}

async function discard(binder: Binder, destination: string): Promise<void> {
  const subscription = await binder.subscribe(groupOn(destination), { index: 0, count: 1 });
  for (let delivery; (delivery = await subscription.next());) delivery.ack();
}

export async function withStage<T>(
  app: StreamApp,
  given: TestOptions,
  use: (stage: RunningStage) => Promise<T>,
): Promise<T> {
  const binder = createBinder({ url: `memory:${crypto.randomUUID()}`, provision: true, clientId: 'bench' });
  const link = (name: string) => ({ ...namedLink(name), owned: true, wire: 'packed' as const });
  const open = async (name: string) => {
    await binder.provisionGroup(groupOn(name));
    return binder.openPublisher(link(name));
  };
  const inputs = { in: await open('in'), second: await open('second') };
  for (const destination of DESTINATIONS) void discard(binder, destination);
  const log: string[] = [];
  const telemetry = new Telemetry(createLogger(app.name, [], (line) => log.push(line)));
  const { counters } = telemetry;
  const port = await freePort();
  const stage = new Stage({
    app,
    options: parseOptions(app, rawOptions(given)),
    spec: {
      ...specBetween(app, app.name, { from: app.type === 'source' ? undefined : 'in', second: 'second' }),
      output: app.type === 'sink' ? undefined : { link: link('out') },
    },
    index: 0,
    binder,
    telemetry,
    order: { active: true, paused: false, readers: [] },
    address: { host: '127.0.0.1', port },
  });
  const done = stage.run();
  const prepare: RunningStage['prepare'] = (payloads, to = 'in') => {
    const records = toRecords(
      payloads.map((payload) => new Message(payload)),
      'packed',
      Infinity,
    );
    return async () => {
      const all = counters.received + payloads.length;
      await inputs[to].send(records);
      await until(() => counters.received === all && telemetry.inFlight === 0);
    };
  };
  const finish = () => {
    for (const input of Object.values(inputs)) input.end?.();
    return done;
  };
  try {
    await Promise.race([done, until(() => stage.status().phase !== 'starting')]);
    const result = await use({ counters, log, port, prepare, finish });
    if (counters.failed > 0) throw new Error(`${app.name} failed messages: ${log.join('')}`);
    return result;
  } finally {
    stage.stop();
    await done.finally(() => binder.close());
  }
}

/** Of a processor or a sink. With `outputs`, it must have sent that many. */
export function handlingRate(
  app: StreamApp,
  options: TestOptions,
  payloads: (string | Buffer)[],
  outputs?: number,
) {
  return withStage(app, options, async ({ counters, prepare, finish }) => {
    const [warming, timed] = splitWarming(payloads);
    const send = prepare(timed);
    await prepare(warming)();
    const rate = await rateOf(timed.length, send);
    await finish();
    if (outputs !== undefined) expectSent(app, counters, outputs);
    return rate;
  });
}

export function expectSent({ name }: StreamApp, { sent }: StageCounters, count: number): void {
  if (sent !== count) throw new Error(`${name} sent ${sent} messages, in place of ${count}.`);
}

/** Of a source that ends. It reads as soon as it is connected, so this includes connecting. */
export function readingRate(app: StreamApp, options: TestOptions, count: number): Promise<number> {
  return secondRate(count, () =>
    withStage(app, options, async ({ counters, finish }) => {
      await finish();
      expectSent(app, counters, count);
    }),
  );
}

/** Of a source that never ends. */
export const backlogRate = (app: StreamApp, options: TestOptions, count: number) =>
  withStage(app, options, ({ counters }) => arrivalRate(count, () => counters.sent));

export async function inDirectory<T>(use: (directory: string) => Promise<T>): Promise<T> {
  const directory = temporaryDirectory('bench');
  return use(directory).finally(() => removeDirectory(directory));
}
