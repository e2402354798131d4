// How the parts of an app's state are told apart in the one ordered store.
//
//   s<name>                                  a value of `state`
//   k<key>\0<name>\0                         a keyed value
//   k<key>\0<name>\0\0<entry>                an entry of a keyed map
//   t<time><key>\0<tag>                      a timer, in the order of their times
//   e<time><key>\0<tag>                      a timer on event time
//   c                                        the clock of event time
//   c<name>                                  the clock of an instance from before the stage was scaled
import { hash } from 'node:crypto';
import { MAX_TIME, sortableTime } from '../../sdk/kit/time/sortable.ts';

/** A longer key is stored as its digest. */
const MAX_PLAIN_KEY_LENGTH = 128;
const ESCAPED = '\x01';
const NULL_KEY = '\x02';
const DIGEST = '\x03';
// oxlint-disable-next-line no-control-regex
const NEEDS_ESCAPE = /[\0-\x03\ud800-\udfff]/;

/** UTF-8, which a digest is made from, cannot hold half of a surrogate pair, and the first few characters have a meaning here. */
export function escaped(text: string): string {
  return NEEDS_ESCAPE.test(text) && !isOrdinary(text) ? ESCAPED + JSON.stringify(text) : text;
}

// oxlint-disable-next-line no-control-regex
const isOrdinary = (text: string) => !/[\0-\x03\p{Surrogate}]/u.test(text);

export function unescaped(text: string): string {
  return text.startsWith(ESCAPED) ? (JSON.parse(text.slice(1)) as string) : text;
}

/** A message's key as it is stored. */
export function storedKey(key: string | null): string {
  if (key === null) return NULL_KEY;
  return key.length > MAX_PLAIN_KEY_LENGTH ? DIGEST + hash('sha256', escaped(key), 'base64') : escaped(key);
}

/** The opposite of `storedKey`, except that a long key comes back as its digest. */
export function readableKey(stored: string): string | null {
  if (stored === NULL_KEY) return null;
  return stored.startsWith(DIGEST) ? stored.slice(1) : unescaped(stored);
}

export interface KeyRange {
  from: string;
  to: string;
}

export const CLOCKS = { from: 'c', to: 'd' };
export const EVENT_TIMERS = { from: 'e', to: 'f' };
export const PLAIN = { from: 's', to: 't' };
export const KEYED = { from: 'k', to: 'l' };
export const TIMERS = { from: 't', to: 'u' };

export const plainKey = (name: string) => PLAIN.from + escaped(name);

/** The start of everything that belongs to the key. */
export const keyPrefix = (stored: string) => `${KEYED.from}${stored}\0`;

/** The first key that does not start with a prefix that ends in `\0`. */
export const pastPrefix = (prefix: string) => `${prefix.slice(0, -1)}\x01`;

export const keyOfEntry = (entryKey: string) => entryKey.slice(1, entryKey.indexOf('\0'));

const TIME_DIGITS = 14;

export const timerKey = ({ from }: KeyRange, at: number, stored: string, tag: string) =>
  `${from}${sortableTime(at)}${stored}\0${escaped(tag)}`;

export function readTimerKey(entryKey: string): { at: number; stored: string; tag: string } {
  const end = entryKey.indexOf('\0');
  return {
    at: Number.parseInt(entryKey.slice(1, 1 + TIME_DIGITS), 16) - MAX_TIME,
    stored: entryKey.slice(1 + TIME_DIGITS, end),
    tag: unescaped(entryKey.slice(end + 1)),
  };
}
