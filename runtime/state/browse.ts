// Lists a running instance's state for its user, a page at a time.
import type { StateEntry, StatePage, StateQuery } from '../process/control.ts';
import {
  EVENT_TIMERS,
  KEYED,
  keyPrefix,
  pastPrefix,
  PLAIN,
  plainKey,
  readableKey,
  readTimerKey,
  storedKey,
  TIMERS,
  unescaped,
} from './entry-keys.ts';
import type { Entry } from './entry.ts';
import type { StateStore } from './store.ts';

/** A page ends early once it is this large, so that reading state never holds up the stage for long. */
const MAX_PAGE_CHARACTERS = 4 * 1024 * 1024;

function describe({ key: stored, value, expiresAt }: Entry): StateEntry {
  if (stored.startsWith(TIMERS.from) || stored.startsWith(EVENT_TIMERS.from)) {
    const timer = readTimerKey(stored);
    return { kind: 'timer', key: readableKey(timer.stored), name: timer.tag, dueAt: timer.at };
  }
  const content = { value, expiresAt: expiresAt || undefined };
  if (stored.startsWith(PLAIN.from)) return { kind: 'value', name: unescaped(stored.slice(1)), ...content };
  const [key, name, , entry] = stored.slice(1).split('\0');
  const owner = { key: readableKey(key!), name: unescaped(name!) };
  return { kind: 'keyed', ...owner, entry: entry && unescaped(entry), ...content };
}

function rangesOf(key: string | undefined) {
  if (key === undefined) return [EVENT_TIMERS, KEYED, PLAIN, TIMERS];
  const [prefix, plain] = [keyPrefix(storedKey(key)), plainKey(key)];
  return [
    { from: prefix, to: pastPrefix(prefix) },
    { from: plain, to: `${plain}\0` },
  ];
}

export function browse(store: StateStore, { key, start = '', limit }: StateQuery): StatePage {
  const entries: StateEntry[] = [];
  let characters = 0;
  for (const { from, to } of rangesOf(key)) {
    for (const entry of store.scan(start > from ? start : from, to)) {
      if (entries.length >= limit || characters > MAX_PAGE_CHARACTERS) return { entries, next: entry.key };
      entries.push(describe(entry));
      characters += entry.value!.length;
    }
  }
  return { entries };
}
