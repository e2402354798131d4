// Compares the versions of rows, for a store that cannot do so itself.
import { Decimal, isJsonObject, stringifyJson } from '../../core/json/index.ts';
import { type ChangeEvent, keyOf } from './event.ts';

/** A time as seconds since 1970, with all of its fraction. One without an offset is taken as UTC. */
function secondsOf(text: string): Decimal | undefined {
  const [, moment, fraction = '0', offset = 'Z'] =
    /^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)?$/.exec(text) ?? [];
  return moment ? Decimal.parse(`${Date.parse(moment + offset) / 1000}.${fraction}`) : undefined;
}

function versionOf(value: unknown): Decimal | string {
  // Extended JSON, such as {"$date": …} or {"$numberLong": …}.
  if (isJsonObject(value) && Object.keys(value)[0]?.startsWith('$'))
    return versionOf(Object.values(value)[0]);
  const text = value instanceof Date ? value.toISOString() : String(value);
  return Decimal.parse(text) ?? secondsOf(text) ?? text;
}

function isStale(given: unknown, stored: unknown): boolean {
  if (given === undefined || given === null || stored === undefined || stored === null) return false;
  const [one, other] = [versionOf(given), versionOf(stored)];
  return typeof one === 'string' || typeof other === 'string'
    ? String(one) < String(other)
    : one.compare(other) < 0;
}

/**
 * Leaves out the events of one table whose row has an older version than the stored one, or than an event before them.
 * `storedVersions` is given keys as `keyOf` has them, and resolves to the version of each.
 *
 * @example
 * ```ts
 * import { type ChangeEvent, withoutStale } from 'millrace/connectors/cdc';
 *
 * declare const events: ChangeEvent[];
 * declare const versions: Map<unknown, number>;
 *
 * const current = await withoutStale(events, 'version', async (keys) => keys.map((key) => versions.get(key)));
 * ```
 */
export async function withoutStale(
  events: ChangeEvent[],
  column: string,
  storedVersions: (keys: unknown[]) => Promise<unknown[]>,
): Promise<ChangeEvent[]> {
  const keys = events.map((event) => (event.op === 'truncate' ? undefined : keyOf(event)));
  const distinct = new Map(keys.filter((key) => key !== undefined).map((key) => [stringifyJson(key), key]));
  const stored = distinct.size > 0 ? await storedVersions([...distinct.values()]) : [];
  const versions = new Map([...distinct.keys()].map((id, at) => [id, stored[at]]));
  return events.filter(({ op, row }, at) => {
    if (op === 'truncate') versions.clear();
    if (keys[at] === undefined) return true;
    const id = stringifyJson(keys[at]);
    if (isStale(row[column], versions.get(id))) return false;
    versions.set(id, op === 'delete' ? undefined : row[column]);
    return true;
  });
}
