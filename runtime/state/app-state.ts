// The state as an app sees it: JSON values, by name or under the key of the message in hand.
import { PermanentError } from '../../core/errors.ts';
import type { Message } from '../../core/message.ts';
import type { KeyedMap, KeyedOptions, KeyedState, KeyedValue, State } from '../../sdk/state.ts';
import type { Awaitable, Result } from '../../sdk/result.ts';
import type { Content } from './cached-entry.ts';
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
import { hashOfKey } from './key-hash.ts';
import { STAYS } from './entry.ts';
import type { StateStore } from './store.ts';
import { Timers } from './timers.ts';
import { decode, encode } from './values.ts';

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
  /** The value that was used last, and its entry key. */
  valueName: string | undefined;
  valueKey: string;
}

/** So many recent keys are kept. A key that comes again then has the same strings, which are already hashed. */
const RECENT_KEYS = 2048;

function currentKey(text: string | null, stored = storedKey(text), hash = hashOfKey(text)): CurrentKey {
  return { text, stored, prefix: keyPrefix(stored), hash, valueName: undefined, valueKey: '' };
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
  readonly #recentKeys = Array.from<CurrentKey | undefined>({ length: RECENT_KEYS });

  constructor(parts: AppStateParts) {
    this.#parts = parts;
  }

  get store(): StateStore {
    if (this.#store) return this.#store;
    throw new Error('State is not open. Declare `stateful: true`, and use it from onStart or the handler.');
  }

  get keyHash(): number | undefined {
    return this.#key?.hash;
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
    const text = keyOf(message);
    const hash = hashOfKey(text);
    const recent = this.#recentKeys[hash & (RECENT_KEYS - 1)];
    this.#key = recent?.text === text ? recent : currentKey(text, storedKey(text), hash);
    // A long key is not kept, since it may be a whole payload.
    if (this.#key.stored === text) this.#recentKeys[hash & (RECENT_KEYS - 1)] = this.#key;
    if (owns?.(hash) !== false) return;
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
    const recent = this.#recentKeys[(hash ?? 0) & (RECENT_KEYS - 1)];
    this.#key = recent?.stored === stored ? recent : currentKey(readableKey(stored), stored, hash ?? 0);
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

  readonly #plainKey = this.#entryKeys(plainKey);

  readonly plain: State = {
    get: (name) => decode(this.store.get(this.#plainKey(name))),
    set: (name, value, { lifetimeMs } = {}) => {
      const key = this.#plainKey(name);
      const before = this.store.get(key);
      const hash =
        this.#key?.hash ?? (this.#message && this.#parts.hashOf?.(this.#message)) ?? before?.hash ?? null;
      const isShared = before !== undefined && before.hash !== null && before.hash !== hash;
      this.store.put(key, encode(value), this.#expiry(lifetimeMs), isShared ? STAYS : hash);
    },
    delete: (name) => this.store.put(plainKey(name), undefined, 0, null),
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

  /** Keeps the last result. A get and a set for one message then use the same string, which is hashed once. */
  #entryKeys(make: (name: string) => string): (name: string) => string {
    let [current, lastName, key] = [this.#key, '', ''];
    return (name) => {
      if (current === this.#key && name === lastName && key !== '') return key;
      key = make(name);
      current = this.#key;
      lastName = name;
      return key;
    };
  }

  #expiry(lifetimeMs = Infinity): number {
    return lifetimeMs === Infinity ? 0 : Math.max(1, Math.ceil(this.#parts.now() + lifetimeMs));
  }

  #put(key: string, content: Content, lifetimeMs?: number): void {
    this.store.put(key, content, this.#expiry(lifetimeMs), this.#current().hash);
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
      value: (name, options = {}) => this.#value(name, options),
      map: (name, options = {}) => this.#map(name, options),
      setTimer: (at, tag = '') => (this.isEnding ? undefined : this.timers.set(at, tag)),
      deleteTimer: (at, tag = '') => this.timers.delete(at, tag),
      onTimer: (hook) => void (this.timers.hook = hook),
      onEnd: (hook) => void (this.hooks.end = hook),
      onMigrate: (hook) => void (this.hooks.migrate = hook),
    };
  }

  #value<T>(name: string, { lifetimeMs, immutable }: KeyedOptions): KeyedValue<T> {
    const suffix = `${escaped(name)}\0`;
    const key = () => {
      const current = this.#current();
      if (current.valueName !== name) current.valueKey = current.prefix + suffix;
      current.valueName = name;
      return current.valueKey;
    };
    return {
      get: () => decode(this.store.get(key()), immutable),
      set: (value) => this.#put(key(), encode(value, immutable), lifetimeMs),
      delete: () => this.#put(key(), undefined),
    };
  }

  #map<T>(name: string, { lifetimeMs, immutable }: KeyedOptions): KeyedMap<T> {
    const suffix = `${escaped(name)}\0\0`;
    const prefix = () => this.#current().prefix + suffix;
    const key = this.#entryKeys((entry) => prefix() + escaped(entry));
    const scan = ({ from = '', to }: { from?: string; to?: string }) =>
      this.store.scan(
        prefix() + escaped(from),
        to === undefined ? pastPrefix(prefix()) : prefix() + escaped(to),
      );
    return {
      get: (entry) => decode(this.store.get(key(entry)), immutable),
      set: (entry, value) => this.#put(key(entry), encode(value, immutable), lifetimeMs),
      delete: (entry) => this.#put(key(entry), undefined),
      *entries(range = {}) {
        const { length } = prefix();
        for (const entry of scan(range))
          yield [unescaped(entry.key.slice(length)), decode<T>(entry, immutable)!];
      },
      clear: () => {
        for (const entry of scan({})) this.#put(entry.key, undefined);
      },
    };
  }
}
