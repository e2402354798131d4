import { javaHash } from '../../dsl/expression/hash.ts';

/** Spells a whole double, such as `3.0` or `1.2345678E7`, as an integer. Other keys stay as they are. */
export function withoutFraction(key: string): string {
  const isDouble = key.includes('.') && /^-?\d+\.\d+(E\d+)?$/.test(key);
  return isDouble && Number.isSafeInteger(Number(key)) ? String(Number(key)) : key;
}

/** Decides a key's partition. 3 and 3.0 share one, since they are one key to an app that works by event time. */
export const hashOfKey = (key: string | null): number => javaHash(key && withoutFraction(key));
