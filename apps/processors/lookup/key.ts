import { Decimal, PermanentError } from '../../../sdk/index.ts';

export interface Key {
  /** A number has no zeros at the end of its fraction. */
  text: string;
  isNumber: boolean;
}

export const withoutTrailingZeros = (text: string) =>
  /^-?\d+\.\d*0$/.test(text) ? text.replace(/\.?0+$/, '') : text;

/** Undefined for null. `subject` starts the error about a value that cannot be a key. */
export function keyOf(value: unknown, subject: string): Key | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === 'string' || typeof value === 'boolean')
    return { text: String(value), isNumber: false };
  if (typeof value === 'number' || typeof value === 'bigint') return { text: String(value), isNumber: true };
  if (value instanceof Decimal) return { text: withoutTrailingZeros(value.text), isNumber: true };
  throw new PermanentError(`${subject} a list, an object or bytes. A key is text or a number.`);
}
