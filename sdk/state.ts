// What an app can remember. Every change takes effect together with the outputs and the input that it goes with,
// and an attempt that fails leaves none.
import type { Awaitable, Result } from './result.ts';

/**
 * Named JSON values of one instance, for an app that declares `stateful`. It is open from `onStart` on. Values are
 * copied in and out, so a change to one counts only once it is `set`.
 *
 * @example
 * ```ts
 * import { defineProcessor } from 'millrace';
 *
 * export default defineProcessor({
 *   name: 'number',
 *   description: 'Numbers the messages.',
 *   stateful: true,
 *   create: (_options, { state }) => (message) => {
 *     const number = (state.get<number>('last') ?? 0) + 1;
 *     state.set('last', number);
 *     return message.with({ headers: { number } });
 *   },
 * });
 * ```
 */
export interface State {
  get<T>(name: string): T | undefined;
  set(name: string, value: unknown, lifetime?: Lifetime): void;
  delete(name: string): void;
  /** In the order of their names. */
  keys(): Iterable<string>;
  /**
   * For a source: makes the changes durable. To send messages in the same step, use the `commit` that its handler
   * is given. In a processor or sink it does nothing, since the runtime commits with each batch.
   */
  commit(): Promise<void>;
}

/** One JSON value for each key. Its methods act on the key of the message or timer that is being handled. */
export interface KeyedValue<T> {
  get(): T | undefined;
  set(value: T): void;
  delete(): void;
}

/** Named JSON values for each key, in the order of their names. Each is read and written on its own. */
export interface KeyedMap<T> {
  get(name: string): T | undefined;
  set(name: string, value: T): void;
  delete(name: string): void;
  /** From `from` up to, but not including, `to`. Entries may be changed or deleted along the way. */
  entries(range?: { from?: string; to?: string }): Iterable<[name: string, value: T]>;
  clear(): void;
}

/** How long a value lasts. */
export interface Lifetime {
  /** It is forgotten this long after it was last set. By default it is kept. */
  lifetimeMs?: number;
}

/** How a keyed value or map is kept. */
export interface KeyedOptions extends Lifetime {
  /**
   * Promises that the app never changes an object that it has set or got. Objects are then neither copied nor checked
   * before the commit, so they may hold only JSON values, `bigint` and `Decimal`. A change to one would escape the commit, and corrupt the state.
   */
  immutable?: boolean;
}

/** A timer that has come due. */
export interface Timer {
  /** The time that it was set for, in milliseconds since 1970. */
  at: number;
  tag: string;
  /** True if it fires early, because the input has ended or the stage is being dropped. */
  isFinal: boolean;
}

/**
 * State and timers for each key, for a processor that declares `key`. They are bounded by disk, and move with their
 * key when the stage is scaled.
 *
 * @example
 * ```ts
 * import { defineProcessor, option, z } from 'millrace';
 *
 * export default defineProcessor({
 *   name: 'silence',
 *   description: 'Reports a device that has sent nothing for a minute.',
 *   options: z.object({ device: option.expression() }),
 *   key: { option: 'device' },
 *   create(_options, { keyed }) {
 *     const deadline = keyed.value<number>('deadline');
 *     keyed.onTimer(() => {
 *       deadline.delete();
 *       return { payload: { silent: keyed.key } };
 *     });
 *     return () => {
 *       keyed.deleteTimer(deadline.get() ?? 0);
 *       const at = keyed.now() + 60_000;
 *       deadline.set(at);
 *       keyed.setTimer(at);
 *     };
 *   },
 * });
 * ```
 */
export interface KeyedState {
  /**
   * The text of the key of the message or timer that is being handled, or null where the expression gave null. In a
   * timer or `onEnd`, a key of more than 128 characters is given as its digest.
   */
  readonly key: string | null;
  /** The wall clock that timers and lifetimes follow, in milliseconds since 1970. Tests can move it. */
  now(): number;
  /** Declare values and maps in `create`. The name tells them apart in the state, so keep it across versions. */
  value<T>(name: string, options?: KeyedOptions): KeyedValue<T>;
  map<T>(name: string, options?: KeyedOptions): KeyedMap<T>;
  /** Has `onTimer` called for this key, once, at that time or after it. Setting the same time and tag again does nothing. */
  setTimer(at: number, tag?: string): void;
  deleteTimer(at: number, tag?: string): void;
  /** The hook's result is sent. It never runs beside the handler. */
  onTimer(hook: (timer: Timer) => Awaitable<Result>): void;
  /** Runs for each key that still has state when the input ends or the stage is dropped, after the last timers. */
  onEnd(hook: () => Awaitable<Result>): void;
  /**
   * For an app that kept its values in `state` before it declared a key. The hook runs before the first message,
   * on the state of each earlier instance, and perhaps again when there is nothing left to do. It reads and deletes values of `state`, and calls `withKey` to put them under keys.
   */
  onMigrate(hook: (withKey: (key: string | null, work: () => void) => void) => void): void;
}
