// Reads one page, and finds out which is the next.
import { type AppContext, type JsonValue, stringifyJson } from '../../../sdk/index.ts';
import { Api, Refusal } from './api.ts';
import type { PollOptions } from './options.ts';
import { fieldAt, itemsOf, pageAfter, urlOf } from './paging.ts';

export interface Page {
  items: JsonValue[];
  /** Undefined after the last page. */
  next: string | undefined;
}

export class Pages {
  readonly api: Api;
  /** The paths in --items and --next that no answer has had yet. They may be mistyped. */
  readonly neverFound: Set<string>;
  readonly #options: PollOptions;
  /** The items of the numbered page that was fetched early. */
  #ahead: { page: string; items: JsonValue[] } | undefined;
  /** The most items that a numbered page has had while another followed it. */
  #fullLength = 0;

  constructor(options: PollOptions, context: AppContext) {
    this.api = new Api(options, context);
    this.#options = options;
    this.neverFound = new Set([options.items ?? [], options.next ?? []].flat());
  }

  async read(page: string | undefined, since: string | undefined, signal: AbortSignal): Promise<Page> {
    if (this.#options.pageParam)
      return this.#readNumbered(Number(page ?? this.#options.firstPage), since, signal);
    const answer = await this.#fetch(page, since, signal);
    return { items: itemsOf(answer, this.#options), next: pageAfter(answer, this.#options) };
  }

  /** Only the next page can tell whether a numbered one is the last. */
  async #readNumbered(number: number, since: string | undefined, signal: AbortSignal): Promise<Page> {
    const itemsAt = (at: number) =>
      this.#fetch(String(at), since, signal).then(
        (answer) => itemsOf(answer, this.#options),
        (error: unknown) =>
          error instanceof Refusal && error.status === 404 && at > number ? [] : Promise.reject(error),
      );
    const early = this.#ahead?.page === String(number) ? this.#ahead.items : undefined;
    this.#ahead = undefined;
    let items = early ?? (await itemsAt(number));
    const following = items.length > 0 ? await itemsAt(number + 1) : [];
    // Past the last page, some APIs give that one again.
    const isLast = () => following.length === 0 || stringifyJson(following) === stringifyJson(items);
    // If the list grew between the two requests, this page has filled up since.
    if (!isLast() && items.length < (this.#fullLength || Infinity)) items = await itemsAt(number);
    if (isLast()) return { items, next: undefined };
    this.#fullLength = Math.max(this.#fullLength, items.length);
    this.#ahead = { page: String(number + 1), items: following };
    return { items, next: this.#ahead.page };
  }

  async #fetch(page: string | undefined, since: string | undefined, signal: AbortSignal) {
    const answer = await this.api.get(urlOf(this.api.start, page, since, this.#options), signal);
    for (const path of this.neverFound)
      if (fieldAt(answer.body, path) !== undefined) this.neverFound.delete(path);
    return answer;
  }
}
