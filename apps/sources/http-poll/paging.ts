// From an answer to its items and to the next page.
import LinkHeader from 'http-link-header';
import { redactUrl } from '../../../connectors/http/index.ts';
import { isJsonObject, type JsonValue, PermanentError } from '../../../sdk/index.ts';
import type { Answer } from './api.ts';
import type { PollOptions } from './options.ts';

/** Steps are joined by dots, but a name such as `@odata.nextLink` is tried whole first. */
export function fieldAt(value: JsonValue | undefined, path: string): JsonValue | undefined {
  if (isJsonObject(value) && Object.hasOwn(value, path)) return value[path];
  for (const step of path.split('.')) {
    if (Array.isArray(value)) value = /^-?\d+$/.test(step) ? value.at(Number(step)) : undefined;
    else value = isJsonObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }
  return value;
}

/** The text of a field that is a string or a number, and is not empty. */
export function textAt(holder: JsonValue | undefined, path: string): string | undefined {
  const value = fieldAt(holder, path);
  if (isJsonObject(value) || Array.isArray(value) || value === true)
    throw new PermanentError(`The field ${path} is neither text nor a number. Name one that is.`);
  return value === undefined || value === null || value === false ? undefined : String(value) || undefined;
}

export function itemsOf({ body }: Answer, { items: path, pageParam }: PollOptions): JsonValue[] {
  const items = (path ? fieldAt(body, path) : body) ?? [];
  if (Array.isArray(items)) return items;
  if (!path && !pageParam) return [items];
  const fields = isJsonObject(items)
    ? ` It has the fields ${Object.keys(items).slice(0, 20).join(', ')}.`
    : '';
  throw new PermanentError(
    `${path ? `The field ${path}` : 'The answer'} is not a list.${fields} Name the list with --items.`,
  );
}

/** Leaves the other parameters as they were spelled. */
function withParameter(url: URL, name: string, value: string): void {
  const others = url.search
    .slice(1)
    .split('&')
    .filter((pair) => pair && !new URLSearchParams(pair).has(name));
  url.search = [...others, `${encodeURIComponent(name)}=${encodeURIComponent(value)}`].join('&');
}

/** `page` is a URL, a cursor or a number, as the options say, and undefined for the first page. */
export function urlOf(
  start: URL,
  page: string | undefined,
  since: string | undefined,
  options: PollOptions,
): URL {
  const { cursorParam, pageParam, sinceParam } = options;
  if (page !== undefined && !cursorParam && !pageParam) return new URL(page);
  const url = new URL(start);
  if (since !== undefined) withParameter(url, sinceParam!, since);
  if (page !== undefined) withParameter(url, pageParam ?? cursorParam!, page);
  return url;
}

/** Undefined after the last page. */
export function pageAfter(answer: Answer, { next, cursorParam }: PollOptions): string | undefined {
  const given = next ? textAt(answer.body, next) : LinkHeader.parse(answer.link ?? '').rel('next')[0]?.uri;
  if (given === undefined || cursorParam) return given;
  const url = URL.parse(given, answer.url.href);
  // Any text would pass for a relative URL.
  if (url && /^https?:$/.test(url.protocol) && (!next || /^https?:|^\/|\?/.test(given))) return url.href;
  throw new PermanentError(
    `The page after ${redactUrl(answer.url)} has no HTTP URL. If --next is a cursor, give --cursor-param.`,
  );
}
