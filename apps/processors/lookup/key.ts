import type { KeyedRows } from '../../../connectors/sql/index.ts';
import { Decimal, PermanentError } from '../../../sdk/index.ts';

export interface Key {
  /** A number has no zeros at the end of its fraction. */
  text: string;
  isNumber: boolean;
}

/** A database's query, or a file. */
export interface RowSource {
  /** Names the source in error messages. */
  name: string;
  /** For each key, its rows. A key may be given several times. */
  find(this: void, keys: Key[]): Promise<(KeyedRows | undefined)[]>;
}

export const withoutTrailingZeros = (text: string) =>
  /^-?\d+\.\d*0$/.test(text) ? text.replace(/\.?0+$/, '') : text;

/** Undefined for null. `subject` starts the error about a value that cannot be a key. */
export function keyOf(value: unknown, subject: string): Key | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === 'string' || typeof value === 'boolean')
    return { text: String(value), isNumber: false };
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal)
    return { text: withoutTrailingZeros(String(value)), isNumber: true };
  throw new PermanentError(`${subject} a list, an object or bytes. A key is text or a number.`);
}
