import type { Headers, HeaderValue } from './message.ts';

/**
 * Gives a function that keeps only the wanted headers. Consecutive messages with the same result share one object,
 * which a packed record then stores once.
 *
 * @example
 * ```ts
 * import { headerFilter } from 'millrace/kit/messages';
 *
 * const withoutCookies = headerFilter((name) => name !== 'cookie');
 * withoutCookies({ cookie: 'a=1', region: 'eu' }); // { region: 'eu' }
 * ```
 */
export function headerFilter(isWanted: (name: string) => boolean): (headers: Headers) => Headers {
  let given: Headers | undefined;
  let kept: Headers = {};
  let keptNames: string[] = [];
  // By their place in the last headers, which mostly have the same names as the next.
  const names: string[] = [];
  const wanted: boolean[] = [];
  return (headers) => {
    if (headers === given) return kept;
    given = headers;
    let count = 0;
    let keptCount = 0;
    let hasSameNames = true;
    let changed: Record<string, HeaderValue> | undefined;
    for (const name in headers) {
      if (names[count] !== name) wanted[count] = isWanted((names[count] = name));
      if (!wanted[count++]) continue;
      if (keptNames[keptCount++] !== name) hasSameNames = false;
      else if (!Object.is(headers[name], kept[name])) (changed ??= { ...kept })[name] = headers[name]!;
    }
    if (hasSameNames && keptCount === keptNames.length)
      return changed ? (kept = keptCount === count ? headers : changed) : kept;
    keptNames = names.filter((_, at) => at < count && wanted[at]);
    return (kept =
      keptCount === count ? headers : Object.fromEntries(keptNames.map((name) => [name, headers[name]!])));
  };
}
