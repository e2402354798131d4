// Runs one app on the real runtime and an in-memory broker, for its tests.
import { sleep } from '../core/retry.ts';
import type { Binder, Publisher, StoredDeadLetter } from '../binders/binder.ts';
import type { Message } from '../core/message.ts';
import { Sequence } from '../core/marks/sequence.ts';
import { unmarked } from '../binders/mark-header.ts';
import { openBinder } from '../binders/open.ts';
import { toMessages, toRecords } from '../binders/wire.ts';
import { type Link, namedLink } from '../core/link.ts';
import type { InputSpec, OutputSpec, StageSpec } from '../plan/spec.ts';
import type { StageStatus } from './process/control.ts';
import type { Output, StreamApp } from '../sdk/define.ts';
import { groupOn, specBetween } from './in-process/spec.ts';
import { createLogger } from './logging.ts';
import { parseOptions } from './modules/options.ts';
import { NO_INPUT, Outputs } from './stage/outputs.ts';
import { Stage } from './stage/stage.ts';
import { Telemetry } from './stage/telemetry.ts';
import { rawOptions, type TestOptions } from './tasks/testing.ts';
import { freePort } from './process/free-ports.ts';

export { runTask, type TaskTestSettings, type TestOptions } from './tasks/testing.ts';

/** How the app's input and output links differ from the defaults. */
export interface TestSettings {
  input?: Partial<Pick<InputSpec, 'concurrency' | 'retry' | 'deadLetters'>>;
  output?: Omit<OutputSpec, 'link'> & { link?: Partial<Link> };
  /** Event time waits for `finish`, so no message is late. It is the default of `runApp`. */
  hasFiniteInput?: boolean;
}

/** An app that `startApp` has started. Stop it when the test ends. */
export interface RunningApp {
  /** What the app has sent to its output so far. */
  outputs: Message[];
  /** What it has logged so far. */
  log: string[];
  /** Where an app that listens does so. */
  port: number;
  send: (messages: Output | readonly Output[]) => Promise<void>;
  /** For an app that declares `secondInput`. */
  sendSecond: (messages: Output | readonly Output[]) => Promise<void>;
  /** What it sends to a named destination. The list goes on filling. */
  sentTo: (destination: string) => Promise<Message[]>;
  deadLetters: () => Promise<StoredDeadLetter[]>;
  status: () => StageStatus;
  pause: (paused: boolean) => void;
  /** Moves the wall clock forward, and resolves once what was sent is handled and the timers that came due have fired.
   * With 0, it waits for the windows that the messages so far have closed. */
  advanceClock: (ms: number) => Promise<void>;
  /** Stops the app and starts it again with the same input and state, as an update does. Options replace all earlier ones. */
  restart: (settings?: TestSettings, options?: TestOptions) => Promise<void>;
  replayDeadLetters: () => Promise<number>;
  /** Ends the input, and resolves once the app has handled it all, or once a finite source has sent all. */
  finish: () => Promise<void>;
  stop: () => Promise<void>;
}

const QUICK_RETRIES = { maxAttempts: 3, initialDelayMs: 1, multiplier: 1, maxDelayMs: 1 };

function specOf(app: StreamApp, { input, output }: TestSettings): StageSpec {
  const from = app.type === 'source' ? undefined : 'in';
  const link = { ...namedLink('out'), owned: true, wire: 'packed' as const, ...output?.link };
  return {
    ...specBetween(app, app.name, { from, second: 'second', retry: QUICK_RETRIES, ...input }),
    stream: 'test',
    marks: true,
    commits: from !== undefined && (app.stateful ?? app.key !== undefined) ? true : undefined,
    output: app.type === 'sink' ? undefined : { ...output, link },
  };
}

async function collect(
  binder: Binder,
  destination: string,
): Promise<{ messages: Message[]; ended: Promise<void> }> {
  await binder.provisionGroup(groupOn(destination));
  const subscription = await binder.subscribe(groupOn(destination), { index: 0, count: 1 });
  const messages: Message[] = [];
  const read = async () => {
    for (let delivery = await subscription.next(); delivery; delivery = await subscription.next()) {
      for (const message of toMessages(delivery.records, (record) => messages.push(record)))
        messages.push(message);
      delivery.ack();
    }
  };
  return { messages, ended: read() };
}

/**
 * Resolves once the app is running or is waiting for a dependency. Rejects if it cannot start.
 *
 * @example
 * ```ts
 * import dedupe from 'millrace/apps/processors/dedupe';
 * import { startApp } from 'millrace/testing';
 *
 * const app = await startApp(dedupe, { window: '1h' });
 * await app.send(['a', 'a']);
 * await app.advanceClock(2 * 3_600_000);
 * await app.send('a');
 * await app.finish();
 * console.log(app.outputs.length); // 2
 * await app.stop();
 * ```
 */
export async function startApp(
  app: StreamApp,
  given: TestOptions = {},
  settings: TestSettings = {},
): Promise<RunningApp> {
  let options = parseOptions(app, rawOptions(given));
  let spec = specOf(app, settings);
  const binder = await openBinder({
    url: `memory:${crypto.randomUUID()}`,
    provision: true,
    clientId: 'test',
  });
  const groups = ['in', 'second'].map(groupOn);
  for (const group of groups) await binder.provisionGroup(group);
  if (spec.output) await binder.provisionLink(spec.output.link);
  const input = await binder.openPublisher({ ...namedLink('in'), owned: true });
  const second = await binder.openPublisher({ ...namedLink('second'), owned: true });
  const output = await collect(binder, 'out');
  const address = {
    host: '127.0.0.1',
    port: app.listens ? Number(options.port ?? 0) || (await freePort()) : 0,
  };
  const log: string[] = [];
  const order = { active: true, paused: false, readers: [] };

  let clockAheadMs = 0;

  const launch = async () => {
    const telemetry = new Telemetry(createLogger(app.name, [], (line) => log.push(line)));
    const stage = new Stage({
      app,
      options,
      spec,
      index: 0,
      binder,
      telemetry,
      order,
      address,
      now: () => Date.now() + clockAheadMs,
      hasFiniteInput: () => settings.hasFiniteInput ?? false,
    });
    const done = stage.run();
    while (stage.status().phase === 'starting' && !telemetry.waitingFor) await Promise.race([done, sleep(2)]);
    if (stage.status().phase === 'stopping') await done;
    return { stage, done };
  };
  let current = await launch().catch(async (error: unknown) => {
    await binder.close();
    throw error;
  });
  const stores = groups.map((group) => binder.deadLetters(group));
  const sendTo = (publisher: Publisher) => {
    const sequence = new Sequence(() => Date.now() + clockAheadMs);
    return async (given: Output | readonly Output[]) => {
      const outputs = new Outputs();
      outputs.add(given, NO_INPUT);
      const { messages } = outputs.main;
      // Event time follows each sender, so the app must recognise this one after a restart.
      const marking = app.eventTime
        ? { audience: '', ranges: sequence.number(messages), reroute: (route: string) => route }
        : undefined;
      await publisher.send(toRecords(messages, 'packed', publisher.maxRecordBytes, undefined, marking));
    };
  };
  const halt = () => {
    current.stage.stop();
    return current.done;
  };

  return {
    outputs: output.messages,
    log,
    port: address.port,
    send: sendTo(input),
    sendSecond: sendTo(second),
    sentTo: async (destination) => (await collect(binder, destination)).messages,
    async deadLetters() {
      const lists = stores.map((store) => store.list({ offset: 0, limit: Number.MAX_SAFE_INTEGER }));
      return (await Promise.all(lists)).flat().map(unmarked);
    },
    status: () => current.stage.status(),
    pause: (paused) => current.stage.obey({ ...order, paused }),
    async advanceClock(ms) {
      // What was sent before belongs to the earlier time.
      for (const group of groups)
        while ((await binder.backlog(group)).records > 0) await Promise.race([current.done, sleep(2)]);
      await current.stage.fireTimers();
      clockAheadMs += ms;
      await current.stage.fireTimers();
      while ((await binder.backlog(groupOn('out'))).records > 0) await sleep(2);
    },
    replayDeadLetters: async () => (await stores[0]!.replay()) + (await stores[1]!.replay()),
    async restart(changed, changedOptions) {
      await halt();
      if (changedOptions) options = parseOptions(app, rawOptions(changedOptions));
      if (changed) spec = specOf(app, changed);
      current = await launch();
    },
    async finish() {
      input.end?.();
      second.end?.();
      await current.done;
      if (spec.output) await output.ended;
    },
    stop: () => halt().finally(() => binder.close()),
  };
}

/** What `runApp` saw. */
export interface AppResult {
  outputs: Message[];
  deadLetters: StoredDeadLetter[];
  counters: StageStatus['counters'];
}

/**
 * Runs a processor or sink over the inputs, or a finite source to its end.
 *
 * @example
 * ```ts
 * import strip from 'millrace/apps/processors/strip';
 * import { runApp } from 'millrace/testing';
 *
 * const { outputs } = await runApp(strip, {}, ['  hello  ']);
 * console.log(outputs[0]?.text()); // hello
 * ```
 */
export async function runApp(
  app: StreamApp,
  options: TestOptions = {},
  inputs: readonly Output[] = [],
  settings?: TestSettings,
): Promise<AppResult> {
  const running = await startApp(app, options, { hasFiniteInput: true, ...settings });
  try {
    if (inputs.length > 0) await running.send(inputs);
    await running.finish();
    return {
      outputs: running.outputs,
      deadLetters: await running.deadLetters(),
      counters: running.status().counters,
    };
  } finally {
    await running.stop();
  }
}
