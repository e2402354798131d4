// An app's values on their way into the store and out of it.
import { parseJson, stringifyJson, VERBATIM } from '../../core/json/index.ts';
import { mayBeIndex } from '../../core/json/objects.ts';
import { numberFromJson } from '../../core/json/parse.ts';
import type { Content, StoredEntry } from './cached-entry.ts';

const MAX_COPIED_DEPTH = 6;

const isContainer = (value: object | null) => value?.constructor === Object || Array.isArray(value);

/** A deep copy of the value, or undefined if a round trip through JSON might give something different. */
function copyOf(value: unknown, depth: number): unknown {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
  // Adding zero turns -0 into 0.
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value + 0 : undefined;
  if (typeof value !== 'object' || depth === 0) return undefined;
  if (value.constructor === Array) {
    const list = (value as unknown[]).slice();
    for (let at = 0; at < list.length; at++)
      if ((list[at] = copyOf(list[at], depth - 1)) === undefined) return undefined;
    return list;
  }
  if (value.constructor !== Object) return undefined;
  const fields: Record<string, unknown> = {};
  for (const name in value) {
    const field = (value as typeof fields)[name];
    if (field === undefined) continue;
    if (name === '__proto__' || mayBeIndex(name)) return undefined;
    if ((fields[name] = copyOf(field, depth - 1)) === undefined) return undefined;
  }
  return fields;
}

/**
 * A plain object or list stays an object in the cache, so that it is serialised once per commit, not once per
 * change.
 */
export function encode(value: unknown, immutable = false): Content {
  if (value === undefined) return undefined;
  if (typeof value !== 'object') return stringifyJson(value);
  const object = immutable ? isContainer(value) && value : (copyOf(value, MAX_COPIED_DEPTH) as object);
  return object || stringifyJson(value);
}

export function decode<T>(entry: StoredEntry | undefined, immutable = false): T | undefined {
  if (!entry) return undefined;
  const object = immutable ? entry.object : entry.object && copyOf(entry.object, MAX_COPIED_DEPTH);
  if (object) return object as T;
  const text = entry.value!;
  return (mayBeIndex(text) ? numberFromJson(text, true) : parseJson(text, VERBATIM)) as T;
}
