import type * as z from 'zod';
import type { LogStatus } from '../core/delivery.ts';
import type { Message } from '../core/message.ts';
import type { AppManifest } from '../plan/manifest.ts';
import type { Logger } from '../core/logger.ts';
import type { Provenance } from '../core/marks/sequence.ts';
import type { EventTime } from './event-time.ts';
import type { Awaitable, Output, Result } from './result.ts';
import type { KeyedState, State } from './state.ts';

export type { Awaitable, Outgoing, Output, Result } from './result.ts';
export type * from './state.ts';
export type { LogStatus, Provenance };

/** Resolves once the broker durably holds the messages, so awaiting it is the backpressure too. */
export type Emit = (messages: Output | readonly Output[], provenance?: Provenance) => Promise<void>;

/** What `create` is given beside the options, for every kind of app. */
export interface AppContext {
  stream: string;
  label: string;
  /** The label that the stage first had. Name by it what must outlast a rename, such as a consumer group. */
  stageId: string;
  /** Changes when the state is reset or the stream is created anew. Put it in ids that must then be new too. */
  epoch: string;
  instance: { index: number; count: number };
  log: Logger;
  state: State;
  /**
   * Says why this stage may repeat messages after all, or with undefined that it no longer does. `stream info` shows
   * it. For an app that declares `exactlyOnce` and finds, say, that it cannot store its marks.
   */
  atLeastOnce: (reason: string | undefined) => void;
  /** Where an app that `listens` binds, unless its own options say otherwise. */
  address: { host: string; port: number };
  /** True in `millrace run` and `pipe`, where no server is there and state ends with the process. */
  inProcess: boolean;
  /** The largest message that the stage's output takes. Known from `onStart` on. */
  maxMessageBytes: () => number;
  /** Adds to a counter of the app's own, which is reported beside the runtime's. */
  count: (name: string, amount?: number, tags?: Record<string, string>) => void;
  gauge: (name: string, value: number, tags?: Record<string, string>) => void;
  /** Shows a problem that does not stop the app, such as a file that it cannot send, in the stage's status. Undefined clears it. */
  reportProblem: (text: string | undefined) => void;
  /**
   * Runs when the instance becomes active, after its predecessor has stopped and before any message. Bind ports
   * and open files here: `create` also runs in standby. The instance counts as running once it resolves.
   */
  onStart: (hook: () => Awaitable<unknown>) => void;
  /** Runs when the instance stops, in reverse order of registration, also after a failure. */
  onClose: (hook: () => Awaitable<unknown>) => void;
}

/** The context of a processor or sink. */
export interface HandlerContext extends AppContext {
  /** State and timers for each key, for a processor that declares `key`. */
  keyed: KeyedState;
  /** The clock and its timers, for a processor that declares `eventTime`. */
  eventTime: EventTime;
  /** For a processor that declares `secondInput`: the handler of that input. It shares the keyed state. */
  onSecondInput: (handler: ProcessorHandler) => void;
  /** The name under which a sink that declares `exactlyOnce` stores its marks. All its instances share it. */
  marksName: string;
  /** Runs between batches, never beside the handler. A processor's result is sent. */
  every: (intervalMs: number, hook: () => Awaitable<Result>) => void;
  /** Runs when a finite input has ended, to flush. It does not run when the instance merely stops. */
  onEnd: (hook: () => Awaitable<Result>) => void;
  /** Dead-letters a message that the app held back or made, such as one row of a file. For the handler and hooks. */
  reject: (message: Message, error: unknown) => void;
}

/** What a source's handler is given each time that it starts. */
export interface SourceRun {
  emit: Emit;
  /**
   * Like `emit`, but together with the changes to `state` since the last commit. Set the position first, and call
   * this with no `await` in between: after a crash, the messages are then neither lost nor sent twice. If it
   * rejects with a `PermanentError`, a message was refused, and the changes are undone.
   */
  commit: Emit;
  /** Throws what `emit` would refuse this message with, such as its size, so that several can go all or none. */
  check: (message: Message) => void;
  /** Aborted when the source must stop. Finish what was accepted, then return. */
  signal: AbortSignal;
  /** Why `emit` would wait now (a full link, a broker that is down), or undefined. For senders that can retry. */
  pressure: () => string | undefined;
  /**
   * For a source that reads several logs side by side. Event time then waits for a log that has a backlog, however
   * long its turn takes. `logs` gives undefined while they are not known. Call the result when reading ends.
   */
  watchLogs: (logs: () => LogStatus[] | undefined) => () => void;
}

/** What a sink's handler is given beside the messages. */
export interface SinkBatch {
  /** Dead-letters one message of the batch, when the handler resolves. The handler carries on with the rest. */
  reject: (message: Message, error: unknown) => void;
  /** Sends messages that name a `destination`. */
  emit: Emit;
  /** For `exactlyOnce`: the messages of this batch that the stored marks do not cover. Write only these. */
  unwritten: (storedMarks: string | undefined) => Message[];
  /**
   * For `exactlyOnce`: the marks to store in place of these, in the same transaction as the messages. Call it after
   * the last `reject`, since a rejected message is not marked until its dead letter is safe.
   */
  marksAfter: (storedMarks: string | undefined) => string;
}

/** Returning ends a finite source. After a throw it is called again, with backoff, unless the error is permanent. */
export type SourceHandler = (run: SourceRun) => Promise<void>;
/** Called for each message. See `Result` for what it may give. */
export type ProcessorHandler = (message: Message) => Awaitable<Result>;
/**
 * For a processor that pays by the call. It gives one entry for each message, in order, and an `Error` fails that
 * message alone. After a throw, the batch is tried again in halves.
 */
export interface BatchProcessor {
  batch: (messages: Message[]) => Promise<(Result | Error)[]>;
}
/** After a throw, the batch is tried again in halves, so make the handler safe to repeat. */
export type SinkHandler = (messages: Message[], batch: SinkBatch) => Awaitable<unknown>;

/** What every app declares: its name and traits, its options, and how to create its handler. */
export interface AppDeclaration<Schema extends z.ZodObject, Context, Handler> extends Omit<
  AppManifest,
  'type' | 'options' | 'foreign' | 'cleansUp'
> {
  options?: Schema;
  /** Runs once: compile and connect here. It is tried again for as long as a dependency is unavailable. */
  create(options: z.output<Schema>, context: Context): Awaitable<Handler>;
  /**
   * Removes what the stage keeps outside Millrace, such as a replication slot. It runs in a process of its own, in
   * place of `create`, after the stream is destroyed, the stage is dropped or its state is reset. It may run twice.
   */
  onDestroy?(
    options: z.output<Schema>,
    context: Pick<AppContext, 'stream' | 'label' | 'stageId' | 'epoch' | 'log'>,
  ): Awaitable<unknown>;
}

/** The result of `defineSource`. */
export interface SourceApp<Schema extends z.ZodObject = z.ZodObject> extends AppDeclaration<
  Schema,
  AppContext,
  SourceHandler
> {
  type: 'source';
  /**
   * Whether it ends by itself in `millrace run`. If it does, windows stay open until then and no message is late. If
   * this does not say, the source counts as finite until the run has waited for it for the window's `--idle` in all.
   */
  isFinite?(options: z.output<Schema>): boolean | undefined;
}

/** The result of `defineProcessor`. */
export interface ProcessorApp<Schema extends z.ZodObject = z.ZodObject> extends AppDeclaration<
  Schema,
  HandlerContext,
  ProcessorHandler | BatchProcessor
> {
  type: 'processor';
}

/** How large a sink's batches may be, and how long it waits for them to fill. */
export interface BatchLimits {
  maxMessages?: number;
  /** How long to wait for a fuller batch. By default a batch is whatever is waiting. */
  maxWaitMs?: number;
}

/** The result of `defineSink`. */
export interface SinkApp<Schema extends z.ZodObject = z.ZodObject> extends AppDeclaration<
  Schema,
  HandlerContext,
  SinkHandler
> {
  type: 'sink';
  batch?: BatchLimits | { from(options: z.output<Schema>): BatchLimits };
}

/** Any app that can be a stage of a stream. */
export type StreamApp = SourceApp | ProcessorApp | SinkApp;

/**
 * Declares an app that brings messages into a stream. Export the result from the app's file.
 *
 * @example
 * ```ts
 * import { defineSource, sleep, z } from 'millrace';
 *
 * export default defineSource({
 *   name: 'heartbeat',
 *   description: 'Sends a message every second.',
 *   options: z.object({ text: z.string().default('alive') }),
 *   create: ({ text }) => async ({ emit, signal }) => {
 *     while (!signal.aborted) {
 *       await emit(text);
 *       await sleep(1000, signal);
 *     }
 *   },
 * });
 * ```
 */
export function defineSource<Schema extends z.ZodObject>(
  app: Omit<SourceApp<Schema>, 'type'>,
): SourceApp<Schema> {
  return { ...app, type: 'source' };
}

/**
 * Declares an app that changes, drops or multiplies messages. Export the result from the app's file.
 *
 * @example
 * ```ts
 * import { defineProcessor, z } from 'millrace';
 *
 * export default defineProcessor({
 *   name: 'threshold',
 *   description: 'Keeps the messages whose value reaches a minimum.',
 *   options: z.object({ minimum: z.number().default(0) }),
 *   create: ({ minimum }) => (message) => (message.json<{ value: number }>().value >= minimum ? message : undefined),
 * });
 * ```
 */
export function defineProcessor<Schema extends z.ZodObject>(
  app: Omit<ProcessorApp<Schema>, 'type'>,
): ProcessorApp<Schema> {
  return { ...app, type: 'processor' };
}

/**
 * Declares an app that takes messages out of a stream, a batch at a time. Export the result from the app's file.
 *
 * @example
 * ```ts
 * import { appendFile } from 'node:fs/promises';
 * import { defineSink, z } from 'millrace';
 *
 * export default defineSink({
 *   name: 'append',
 *   description: 'Adds each payload to a file.',
 *   options: z.object({ path: z.string() }),
 *   create: ({ path }) => (messages) =>
 *     appendFile(path, messages.map((message) => `${message.text()}\n`).join(''), { flush: true }),
 * });
 * ```
 */
export function defineSink<Schema extends z.ZodObject>(app: Omit<SinkApp<Schema>, 'type'>): SinkApp<Schema> {
  return { ...app, type: 'sink' };
}
