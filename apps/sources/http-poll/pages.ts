// Reads one page, and finds out which is the next.
import { type AppContext, type JsonValue, stringifyJson } from '../../../sdk/index.ts';
import { Api, Refusal } from './api.ts';
import type { PollOptions } from './options.ts';
import { fieldAt, itemsOf, pageAfter, urlOf } from './paging.ts';

interface Items {
  items: JsonValue[];
  /** The JSON of each item. */
  texts: string[];
}

const withTexts = (items: JsonValue[]): Items => ({ items, texts: items.map((item) => stringifyJson(item)) });
const areSame = ({ texts }: Items, other: Items) =>
  texts.length === other.texts.length && texts.every((text, at) => text === other.texts[at]);

export interface Page extends Items {
  /** Undefined after the last page. */
  next: string | undefined;
}

export class Pages {
  readonly api: Api;
  /** The paths in --items and --next that no answer has had yet. They may be mistyped. */
  readonly neverFound: Set<string>;
  readonly #options: PollOptions;
  /** The items of the numbered page that was fetched early. */
  #ahead: { page: string; content: Items } | undefined;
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
    return { ...withTexts(itemsOf(answer, this.#options)), next: pageAfter(answer, this.#options) };
  }

  /** Only the next page can tell whether a numbered one is the last. */
  async #readNumbered(number: number, since: string | undefined, signal: AbortSignal): Promise<Page> {
    const itemsAt = (at: number) =>
      this.#fetch(String(at), since, signal)
        .then(
          (answer) => itemsOf(answer, this.#options),
          (error: unknown) =>
            error instanceof Refusal && error.status === 404 && at > number ? [] : Promise.reject(error),
        )
        .then(withTexts);
    const early = this.#ahead?.page === String(number) ? this.#ahead.content : undefined;
    this.#ahead = undefined;
    let own = early ?? (await itemsAt(number));
    const following = own.items.length > 0 ? await itemsAt(number + 1) : own;
    // Past the last page, some APIs give that one again.
    const isLast = () => following.items.length === 0 || areSame(following, own);
    // If the list grew between the two requests, this page has filled up since.
    if (!isLast() && own.items.length < (this.#fullLength || Infinity)) own = await itemsAt(number);
    if (isLast()) return { ...own, next: undefined };
    this.#fullLength = Math.max(this.#fullLength, own.items.length);
    this.#ahead = { page: String(number + 1), content: following };
    return { ...own, next: this.#ahead.page };
  }

  async #fetch(page: string | undefined, since: string | undefined, signal: AbortSignal) {
    const answer = await this.api.get(urlOf(this.api.start, page, since, this.#options), signal);
    for (const path of this.neverFound)
      if (fieldAt(answer.body, path) !== undefined) this.neverFound.delete(path);
    return answer;
  }
}
