function digitsFrom(text: string, start: number): number {
  let end = start;
  while (text.charCodeAt(end) >= 48 && text.charCodeAt(end) <= 57) end++;
  return end - start;
}

/**
 * Orders the ids of messages, with their numbers compared as numbers. The messages of one file, partition or sender
 * are then in the order in which they entered. Use it to break a tie in a way that does not depend on arrival.
 *
 * @example
 * ```ts
 * import { compareIds } from 'millrace/kit/messages';
 *
 * ['orders-10', 'orders-9'].sort(compareIds); // ['orders-9', 'orders-10']
 * ```
 */
export function compareIds(one: string, other: string): number {
  if (one === other) return 0;
  let at = 0;
  while (one.charCodeAt(at) === other.charCodeAt(at)) at++;
  return digitsFrom(one, at) - digitsFrom(other, at) || (one < other ? -1 : 1);
}
