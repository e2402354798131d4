// The state as an app sees it: JSON values, by name or under the key of the message in hand.
import { PermanentError } from '../../core/errors.ts';
import { parseJson, stringifyJson, VERBATIM } from '../../core/json/index.ts';
import type { Message } from '../../core/message.ts';
import { javaHash } from '../../dsl/expression/hash.ts';
import type { KeyedMap, KeyedState, KeyedValue, Lifetime, State } from '../../sdk/state.ts';
import type { Awaitable, Result } from '../../sdk/result.ts';
import {
  escaped,
  EVENT_TIMERS,
  type KeyRange,
  keyPrefix,
  pastPrefix,
  PLAIN,
  plainKey,
  readableKey,
  storedKey,
  TIMERS,
  unescaped,
} from './entry-keys.ts';
import { type Entry, STAYS } from './local-store.ts';
import type { StateStore } from './store.ts';
import { Timers } from './timers.ts';

const encode = (value: unknown) => (value === undefined ? undefined : stringifyJson(value));
const decode = <T>(entry: Readonly<Entry> | undefined) => entry && (parseJson(entry.value!, VERBATIM) as T);

export interface AppStateParts {
  now: () => number;
  /** For each input of an app that declares a key. */
  keysOf: ((message: Message) => string | null)[];
  /** Set where several instances share the keys. */
  owns?: (hash: number) => boolean;
  /** Set where the input is partitioned by a key that the app does not know of. */
  hashOf?: (message: Message) => number | null;
  /** What `state.commit()` does. */
  commit: () => Promise<void>;
}

interface CurrentKey {
  text: string | null;
  stored: string;
  prefix: string;
  hash: number;
}

function currentKey(text: string | null, stored = storedKey(text), hash = javaHash(text)): CurrentKey {
  return { text, stored, prefix: keyPrefix(stored), hash };
}

export class AppState {
  readonly hooks: {
    end?: () => Awaitable<Result>;
    migrate?: Parameters<KeyedState['onMigrate']>[0];
  } = {};
  readonly timers = this.#timers(TIMERS);
  readonly eventTimers = this.#timers(EVENT_TIMERS);
  /** Which of the stage's inputs the batch in hand is of. */
  input = 0;
  /** Set once the last timers are being fired. One that is set after that would never end. */
  isEnding = false;
  readonly #parts: AppStateParts;
  #store: StateStore | undefined;
  #message: Message | undefined;
  #key: CurrentKey | undefined;

  constructor(parts: AppStateParts) {
    this.#parts = parts;
  }

  get store(): StateStore {
    if (this.#store) return this.#store;
    throw new Error('State is not open. Declare `stateful: true`, and use it from onStart or the handler.');
  }

  get keyHash(): number {
    return this.#current().hash;
  }

  open(store: StateStore): void {
    this.#store = store;
  }

  /** Starts an attempt at a message, or at something that has no key. Throws if the key's expression does. */
  begin(message?: Message): void {
    this.store.begin();
    this.eventTimers.begin();
    this.#message = message;
    this.#key = undefined;
    const { keysOf, owns } = this.#parts;
    const keyOf = keysOf[this.input];
    if (!message || !keyOf) return;
    this.#key = currentKey(keyOf(message));
    if (owns?.(this.#key.hash) !== false) return;
    throw new PermanentError(
      'The message came in the partition of another key, so its state is in another instance. Replay it to send it there.',
    );
  }

  /** Undoes the present attempt. */
  rollBack(): void {
    this.store.rollBack();
    this.eventTimers.rollBack();
  }

  /** Makes the present attempt one for a key that was found in the store. */
  selectKey(stored: string, hash: number | null): void {
    this.#key = currentKey(readableKey(stored), stored, hash ?? 0);
  }

  /** Runs the app's `onMigrate` on the store of an earlier instance. */
  migrate(store: StateStore): void {
    const own = this.#store;
    this.#store = store;
    try {
      this.hooks.migrate?.((key, work) => {
        this.#key = currentKey(key);
        work();
        this.#key = undefined;
      });
    } finally {
      this.#store = own;
      this.timers.earliest = -Infinity;
      this.#key = undefined;
    }
  }

  readonly plain: State = {
    get: (name) => decode(this.store.get(plainKey(name))),
    set: (name, value, { lifetimeMs } = {}) => {
      const key = plainKey(name);
      const before = this.store.get(key);
      const hash =
        this.#key?.hash ?? (this.#message && this.#parts.hashOf?.(this.#message)) ?? before?.hash ?? null;
      const isShared = before !== undefined && before.hash !== null && before.hash !== hash;
      this.store.put(key, encode(value), this.#expiry(lifetimeMs), isShared ? STAYS : hash, true);
    },
    delete: (name) => this.store.put(plainKey(name), undefined, 0, null, true),
    keys: () => this.#plainNames(),
    commit: () => this.#parts.commit(),
  };

  readonly keyed: KeyedState = this.#keyedState();

  *#plainNames(): Iterable<string> {
    for (const { key } of this.store.scan(PLAIN.from, PLAIN.to)) yield unescaped(key.slice(1));
  }

  #current(): CurrentKey {
    if (this.#key) return this.#key;
    throw new Error(
      'There is no key here. Declare `key`, and use keyed state in the handler or a keyed hook.',
    );
  }

  #expiry(lifetimeMs = Infinity): number {
    return lifetimeMs === Infinity ? 0 : Math.max(1, Math.ceil(this.#parts.now() + lifetimeMs));
  }

  #put(key: string, value: unknown, lifetimeMs: number | undefined, isScanned: boolean): void {
    this.store.put(key, encode(value), this.#expiry(lifetimeMs), this.#current().hash, isScanned);
  }

  #timers(range: KeyRange): Timers {
    return new Timers({ range, store: () => this.store, key: () => this.#current() });
  }

  #keyedState(): KeyedState {
    const current = () => this.#current();
    return {
      get key() {
        return current().text;
      },
      now: () => this.#parts.now(),
      value: (name, lifetime = {}) => this.#value(name, lifetime),
      map: (name, lifetime = {}) => this.#map(name, lifetime),
      setTimer: (at, tag = '') => void (this.isEnding || this.timers.set(at, tag)),
      deleteTimer: (at, tag = '') => this.timers.delete(at, tag),
      onTimer: (hook) => void (this.timers.hook = hook),
      onEnd: (hook) => void (this.hooks.end = hook),
      onMigrate: (hook) => void (this.hooks.migrate = hook),
    };
  }

  #value<T>(name: string, { lifetimeMs }: Lifetime): KeyedValue<T> {
    const suffix = `${escaped(name)}\0`;
    // A get and a set for one message then use the same string, which is hashed once.
    let last: { current: CurrentKey; key: string } | undefined;
    const key = () => {
      const current = this.#current();
      if (last?.current !== current) last = { current, key: current.prefix + suffix };
      return last.key;
    };
    return {
      get: () => decode(this.store.get(key())),
      set: (value) => this.#put(key(), value, lifetimeMs, false),
      delete: () => this.#put(key(), undefined, undefined, false),
    };
  }

  #map<T>(name: string, { lifetimeMs }: Lifetime): KeyedMap<T> {
    const suffix = `${escaped(name)}\0\0`;
    const prefix = () => this.#current().prefix + suffix;
    const scan = ({ from = '', to }: { from?: string; to?: string }) =>
      this.store.scan(
        prefix() + escaped(from),
        to === undefined ? pastPrefix(prefix()) : prefix() + escaped(to),
      );
    return {
      get: (entry) => decode(this.store.get(prefix() + escaped(entry))),
      set: (entry, value) => this.#put(prefix() + escaped(entry), value, lifetimeMs, true),
      delete: (entry) => this.#put(prefix() + escaped(entry), undefined, undefined, true),
      *entries(range = {}) {
        const { length } = prefix();
        for (const entry of scan(range)) yield [unescaped(entry.key.slice(length)), decode<T>(entry)!];
      },
      clear: () => {
        for (const { key } of scan({})) this.#put(key, undefined, undefined, true);
      },
    };
  }
}
