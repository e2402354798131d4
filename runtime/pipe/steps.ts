// What `pipe` accepts, as types.
import type * as z from 'zod';
import type { Message } from '../../core/message.ts';
import type { Awaitable, ProcessorApp, SinkApp, SourceApp, StreamApp } from '../../sdk/define.ts';

export type Items<T> = Iterable<T> | AsyncIterable<T>;

/** An app with its options. */
export interface Configured<App extends StreamApp = StreamApp> {
  app: App;
  options: Record<string, unknown>;
  concurrency?: number;
  secondInput?: PipeSource<unknown>;
}

/**
 * Gives an app its options: by their camelCase names, with durations in milliseconds and sizes in bytes. An app such
 * as `join` is also given a source as its `secondInput`, in place of the option `with`.
 *
 * @example
 * ```ts
 * import { configure, pipe } from 'millrace';
 * import filter from 'millrace/apps/processors/filter';
 *
 * await pipe(['a', 'bb'], configure(filter, { expression: 'payload.length() > 1' }), console.log).run();
 * ```
 */
export function configure<App extends StreamApp>(
  app: App,
  options: Omit<z.input<NonNullable<App['options']>>, 'with'>,
  settings: Pick<Configured, 'concurrency' | 'secondInput'> = {},
): Configured<App> {
  return { app, options, ...settings };
}

export interface Lifecycle {
  /** Runs before the first value. */
  setup?(): unknown;
  /** Runs at the end, however it came, if `setup` has not failed. */
  cleanup?(): unknown;
}

/** An app gives and takes messages. It is also given text and bytes as payloads, and any other value as JSON. */
type AppStep<App extends StreamApp, Out> = (App | Configured<App>) & { readonly gives?: Out };

export type SourceFunction<Out> = (signal: AbortSignal) => Awaitable<Items<Out>>;

/** Gives one value, none with `undefined`, or any number as a generator. */
export type ProcessorFunction<In, Out> = (
  value: In,
) => Generator<Out> | AsyncGenerator<Out> | Awaitable<Out | undefined>;

interface Worker<Run> extends Lifecycle {
  run: Run;
  /** How many values `run` may work on at once. Results keep their order. */
  concurrency?: number;
}

export type Wrap = (value: unknown, input: Message | undefined) => Message;

export interface Step extends Configured {
  /** It takes and gives values, and not messages. */
  isPlain: boolean;
  /** A source that may delete its copy of a message once it hears that the message is held. */
  confirms: boolean;
}

/** What `zip` and `merge` give. */
export interface Joined<Out> {
  readonly gives?: Out;
  readonly join: (wrap: Wrap) => Step;
}

/** The first step of a pipe: an iterable, a function that gives one, or a source app. */
export type PipeSource<Out> =
  | Joined<Out>
  | Items<Out>
  | SourceFunction<Out>
  | (Lifecycle & { run: SourceFunction<Out> })
  | AppStep<SourceApp, Out>;

/** A middle step of a pipe: a function of one value, or a processor app. */
export type PipeProcessor<In, Out> =
  | ProcessorFunction<In, Out>
  | Worker<ProcessorFunction<In, Out>>
  | AppStep<ProcessorApp, Out>;

/** The last step of a pipe: a function of one value, or a sink app. */
export type PipeSink<In> =
  | ((value: In) => unknown)
  | Worker<(value: In) => unknown>
  | AppStep<SinkApp, Message>;
