// One poll reads page after page. Each page's items are committed together with the position after them.
import { hash } from 'node:crypto';
import {
  type AppContext,
  Decimal,
  isJsonObject,
  type JsonValue,
  PermanentError,
  type SourceRun,
  stringifyJson,
} from '../../../sdk/index.ts';
import { Refusal } from './api.ts';
import type { PollOptions } from './options.ts';
import { Pages } from './pages.ts';
import { textAt } from './paging.ts';

const POSITION = 'position';
/** The state also has this, followed by a digest, for each item that was sent and is still listed. */
const SENT = 'sent:';
/** A `Map` holds at most 2^24 entries, and each costs about 100 bytes. */
const MAX_REMEMBERED_ITEMS = 5_000_000;
/** A filtered list may have some empty pages in a row, but a feed may have no end of them. */
const MAX_EMPTY_PAGES = 200;
/** How APIs refuse a cursor that has expired. */
const EXPIRED = new Set([400, 404, 410, 422]);

interface Position {
  /** A digest of the options that give the other fields their meaning. */
  request: string;
  /** The page to read next. Absent for the first. */
  page?: string;
  /** If that page has named itself as the next: a digest of the item that it started with. */
  firstItem?: string;
  /** The greatest --since-field of the polls that have ended. */
  since?: string;
  /** The same, with the poll that is under way. It counts only at its end, since pages may come in any order. */
  greatest?: string;
}

const digestOf = (text: string) => hash('sha256', text, 'base64').slice(0, 22);

const identityOf = (item: JsonValue) =>
  digestOf(stringifyJson(isJsonObject(item) ? (item.id ?? item) : item));

/** Numbers and times are compared as such, whatever their length or their zone. */
function isGreater(value: string, than: string): boolean {
  const [a, b] = [Decimal.parse(value), Decimal.parse(than)];
  if (a && b) return a.compare(b) > 0;
  const later = /^\d{4}-\d\d-/.test(value) ? Date.parse(value) - Date.parse(than) : 0;
  return later ? later > 0 : value > than;
}

export class Poller {
  readonly #pages: Pages;
  readonly #options: PollOptions;
  readonly #context: AppContext;
  readonly #request: string;
  #hasWarned = false;

  constructor(options: PollOptions, context: AppContext) {
    const { next, cursorParam, pageParam, sinceField } = options;
    this.#pages = new Pages(options, context);
    this.#options = options;
    this.#context = context;
    this.#request = digestOf(
      JSON.stringify([this.#pages.api.start, next, cursorParam, pageParam, sinceField]),
    );
  }

  async poll(run: SourceRun): Promise<void> {
    const { resume, preventDuplicates } = this.#options;
    const { state, log } = this.#context;
    const [request, stored] = [this.#request, state.get<Position>(POSITION)];
    let position: Position = stored?.request === request ? stored : { request };
    // A poll that resumes after a restart has not seen its earlier pages, so it must not forget any item.
    const seesAll = resume || position.page === undefined;
    /** How often this poll has seen each item. */
    const seen = new Map<string, number>();
    const visited = new Set<string | undefined>();
    let emptyPages = 0;
    while (!run.signal.aborted) {
      const { page, since } = position;
      visited.add(page);
      const read = await this.#pages.read(page, since, run.signal).catch((error: unknown) => {
        const hasExpired =
          !seesAll && visited.size === 1 && error instanceof Refusal && EXPIRED.has(error.status);
        if (!hasExpired) throw error;
        log.warn(`${error.message} Starting again at the first page.`);
      });
      if (!read) {
        state.set(POSITION, { ...position, page: undefined, firstItem: undefined });
        return this.poll(run);
      }
      const { next } = read;
      // A scroll keeps one cursor for all its pages, while other APIs repeat the cursor of their last page.
      const first = read.items.length > 0 && this.#options.items ? identityOf(read.items[0]!) : undefined;
      const { items, texts } = first && first === position.firstItem ? { items: [], texts: [] } : read;
      const firstItem = next === page && items.length > 0 && !resume ? first : undefined;
      const isLast =
        next === undefined || (visited.has(next) && !firstItem) || (resume && items.length === 0);
      const greatest = this.#greatestIn(items, position.greatest);
      const fresh = preventDuplicates ? this.#unsent(items, texts, seen) : texts;
      position = isLast
        ? { request, page: resume ? (next ?? page) : undefined, since: greatest, greatest }
        : { request, page: next, firstItem, since, greatest };
      // After an empty poll, keep the remembered items, since the next poll may list them again.
      if (isLast && seesAll && seen.size > 0) this.#forgetAllBut(seen);
      if (stringifyJson(position) !== stringifyJson(state.get(POSITION))) state.set(POSITION, position);
      await (fresh.length > 0 ? run.commit(fresh) : state.commit());
      if (isLast) return this.#warnOfPaths();
      emptyPages = items.length > 0 ? 0 : emptyPages + 1;
      if (emptyPages >= MAX_EMPTY_PAGES)
        throw new PermanentError(
          `The API gave ${MAX_EMPTY_PAGES} empty pages in a row, each with a new cursor. The next poll goes on from there. For a feed that has no last page, give --resume.`,
        );
    }
  }

  #greatestIn(items: JsonValue[], greatest: string | undefined): string | undefined {
    const { sinceField } = this.#options;
    if (!sinceField) return undefined;
    for (const item of items) {
      const value = textAt(item, sinceField);
      if (value !== undefined && (greatest === undefined || isGreater(value, greatest))) greatest = value;
    }
    if (greatest !== undefined || items.length === 0) return greatest;
    throw new PermanentError(`No item has the field ${sinceField}. Check --since-field and --items.`);
  }

  /**
   * Finds the unsent items and records them in the state. Equal items each count, unless an `id` shows a
   * shifted page.
   */
  #unsent(items: JsonValue[], texts: string[], seen: Map<string, number>): string[] {
    const { state } = this.#context;
    if (seen.size + items.length > MAX_REMEMBERED_ITEMS)
      throw new PermanentError(
        `One poll has over ${MAX_REMEMBERED_ITEMS} items. Give --prevent-duplicates=false.`,
      );
    return texts.filter((text, at) => {
      const [item, key] = [items[at], SENT + digestOf(text)];
      const count = isJsonObject(item) && 'id' in item ? 1 : (seen.get(key) ?? 0) + 1;
      seen.set(key, count);
      if (count <= (state.get<number>(key) ?? 0)) return false;
      state.set(key, count);
      return true;
    });
  }

  #forgetAllBut(seen: Map<string, number>): void {
    const { state } = this.#context;
    for (const key of state.keys()) if (key !== POSITION && !seen.has(key)) state.delete(key);
  }

  #warnOfPaths(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    for (const path of this.#pages.neverFound)
      this.#context.log.warn(`No answer had the field ${path}. Check its spelling.`);
  }
}
