// A row gets its position when it is written, but shows only when it commits, perhaps after higher ones were read.
// So a source remembers what it sent lately, and now and then queries again from before those rows: a rescan.
import { crc32 } from 'node:zlib';
import { option } from '../../../core/option.ts';
import type { State } from '../../state.ts';

/** A late row is found if it commits before this many others have been sent. Twice as many are remembered. */
const MAX_ROWS_BEHIND = 50_000;
/** The pause after a rescan is this many times its length, which bounds the load on the database. */
const PAUSE_FACTOR = 20;
const MIN_PAUSE_MS = 200;
const WINDOW = '$look-back';

/** The option `--look-back` of a source that uses `LookBack`. */
export const lookBackOption = option
  .duration()
  .default(300_000)
  .describe('How long after a position was passed a row may still commit below it, and be sent. 0 is off.');

/** A page of a result that is sorted by position. */
export interface PositionedPage<Position> {
  payloads: string[];
  /** For each row, its position and its primary key as text. Rows that share this are told apart by their payloads. */
  identities: string[];
  /** The last position whose rows are all in this page or before it. */
  position?: Position;
  /** Its last row shares a position with the first of the next page. */
  isCut?: boolean;
}

/** What `LookBack` is made with. A position is any JSON value. */
export interface LookBackSettings<Position> {
  state: State;
  lookBackMs: number;
  /** What was remembered under another query is forgotten, since its rows may look different now. */
  query: string;
  /** The source's own position, which it keeps in its state. */
  position: { get(): Position; set(position: Position): void };
}

/** All rows that were sent after `floor` are in the state, in the pages numbered from `first` up to `next`. */
interface Window<Position> {
  query: string;
  floor: Position;
  first: number;
  next: number;
  rows: number;
  /** The identity of the row at the source's position. Absent if rows past that position may have been sent. */
  last?: string;
}

interface SentPage<Position> {
  at: number;
  identities: string[];
  checksums: number[];
  /** No row of this page or an earlier one is past it. Absent where that is not known. */
  position?: Position;
}

/** The sent rows that have one identity. */
interface Group {
  checksums: number[];
  /** How many rows with this identity the rescan has read. */
  seen: number;
  /** For each checksum, how many of the sent rows the rescan has not met yet. Few groups need it. */
  unmet?: Map<number, number>;
}

function isAmong(group: Group, payload: string): boolean {
  group.unmet ??= group.checksums.reduce(
    (counts, each) => counts.set(each, (counts.get(each) ?? 0) + 1),
    new Map<number, number>(),
  );
  const checksum = crc32(payload);
  const unmet = group.unmet.get(checksum) ?? 0;
  group.unmet.set(checksum, unmet - 1);
  return unmet > 0;
}

interface Rescan<Position> {
  startedAt: number;
  sent: Map<string, Group>;
  /** Where its next query starts. */
  cursor: Position;
  /** The identity of the last row that it has read. */
  last?: string;
  /** Once it has read the row with this identity, it is past all that was sent before. */
  end?: string;
  isPastEnd: boolean;
  /** Whether its latest query has found rows to send. */
  hasSent: boolean;
}

/**
 * Lets a source with a position send the rows that commit late, each once. Pass each query to `read`, each page of
 * its result through `unsent`, and call `record` where the position would be set.
 *
 * @example
 * ```ts
 * import type { AppContext, SourceRun } from 'millrace';
 * import { LookBack } from 'millrace/kit/polling';
 *
 * declare function ordersAfter(id: number): Promise<{ id: number }[]>;
 *
 * function createPoll({ state }: AppContext) {
 *   const position = { get: () => state.get<number>('id') ?? 0, set: (id: number) => state.set('id', id) };
 *   const lookBack = new LookBack({ state, position, query: 'orders', lookBackMs: 60_000 });
 *   return ({ commit, signal }: SourceRun) =>
 *     lookBack.read(signal, async (after) => {
 *       const orders = await ordersAfter(after);
 *       const page = lookBack.unsent({
 *         payloads: orders.map((order) => JSON.stringify(order)),
 *         identities: orders.map(({ id }) => String(id)),
 *         position: orders.at(-1)?.id,
 *       });
 *       if (page) lookBack.record(page);
 *       if (page) await commit(page.payloads);
 *       return { moved: page !== undefined, isComplete: true };
 *     });
 * }
 * ```
 */
export class LookBack<Position> {
  readonly #settings: LookBackSettings<Position>;
  #rescan: Rescan<Position> | undefined;
  #dueAt = 0;
  #rowsSinceRescan = 0;
  #isCaughtUp = false;

  constructor(settings: LookBackSettings<Position>) {
    this.#settings = settings;
  }

  /**
   * Calls `query` with the position to start after. It resolves to whether the position moved, and whether no limit
   * cut the result short. This resolves to whether there was progress.
   */
  async read(
    signal: AbortSignal,
    query: (after: Position) => Promise<{ moved: boolean; isComplete: boolean }>,
  ): Promise<boolean> {
    try {
      for (this.#rescan ??= this.#rescanIfDue(); !signal.aborted;) {
        const rescan = this.#rescan;
        const after = rescan ? rescan.cursor : this.#settings.position.get();
        if (rescan) rescan.hasSent = false;
        const { moved, isComplete } = await query(after);
        this.#isCaughtUp = isComplete;
        if (!rescan) return moved;
        const isStuck = JSON.stringify(rescan.cursor) === JSON.stringify(after);
        if (isComplete || isStuck || rescan.isPastEnd) await this.#finish(rescan);
        if (rescan.hasSent || isComplete) return rescan.hasSent;
      }
      return false;
    } catch (error) {
      // The state goes back to its last commit, and only a rescan can tell what had been sent by then.
      [this.#rescan, this.#dueAt] = [undefined, 0];
      throw error;
    }
  }

  /** The page without the rows that were sent before, or undefined if none is left. `kept` gives the others' indexes. */
  unsent<Page extends PositionedPage<Position>>(page: Page): (Page & { kept?: number[] }) | undefined {
    const rescan = this.#rescan;
    const { payloads, identities, position, isCut } = page;
    if (payloads.length === 0) return undefined;
    if (!rescan) return page;
    if (position !== undefined) rescan.cursor = position;
    rescan.last = identities.at(-1);
    if (!isCut && identities.includes(rescan.end!)) rescan.isPastEnd = true;
    const groups = identities.map((identity) => rescan.sent.get(identity));
    for (const group of groups) if (group) group.seen++;
    const kept = [...groups.keys()].filter((at) => {
      const group = groups[at];
      if (!group) return true;
      // A row that has only changed is not late, so there must be more rows than were sent.
      const count = group.checksums.length;
      const mayHaveGrown = group.seen > count || (isCut && count > 1);
      return mayHaveGrown && !isAmong(group, payloads[at]!);
    });
    if (kept.length === 0) return undefined;
    const pick = (all: string[]) => kept.map((at) => all[at]!);
    const isAhead = rescan.isPastEnd && kept.at(-1) === payloads.length - 1;
    return {
      ...page,
      payloads: pick(payloads),
      identities: pick(identities),
      position: isAhead ? position : undefined,
      kept,
    };
  }

  /** Sets the position past a page that `unsent` gave, and remembers its rows. Commit the state with the page. */
  record(page: PositionedPage<Position>): void {
    const { payloads, identities, position, isCut } = page;
    if (this.#rescan) this.#rescan.hasSent = true;
    if (this.#settings.lookBackMs > 0) {
      const checksums = payloads.map((payload) => crc32(payload));
      const sent = { at: Date.now(), identities, checksums, position: isCut ? undefined : position };
      this.#remember(sent, identities.at(-1));
      this.#rowsSinceRescan += payloads.length;
    }
    if (position !== undefined) this.#settings.position.set(position);
  }

  #window(): Window<Position> {
    const { state, query, position } = this.#settings;
    return state.get(WINDOW) ?? { query, floor: position.get(), first: 0, next: 0, rows: 0 };
  }

  #page(number: number): SentPage<Position> {
    return this.#settings.state.get(`${WINDOW}:${number}`)!;
  }

  #remember(page: SentPage<Position>, last: string | undefined): void {
    const window = this.#window();
    this.#settings.state.set(`${WINDOW}:${window.next++}`, page);
    window.rows += page.identities.length;
    window.last = page.position === undefined ? undefined : last;
    this.#forget(window, () => page.position !== undefined && window.rows > 2 * MAX_ROWS_BEHIND);
  }

  /** Raises the floor past the oldest pages while `isOld` holds for their numbers, and stores the window. */
  #forget(window: Window<Position>, isOld: (number: number) => boolean): void {
    const { state } = this.#settings;
    for (let number = window.first, rows = 0; number < window.next && isOld(number); number++) {
      const { identities, position } = this.#page(number);
      rows += identities.length;
      if (position === undefined) continue;
      while (window.first <= number) state.delete(`${WINDOW}:${window.first++}`);
      [window.floor, window.rows, rows] = [position, window.rows - rows, 0];
    }
    state.set(WINDOW, window);
  }

  #rescanIfDue(): Rescan<Position> | undefined {
    const { state, query, lookBackMs } = this.#settings;
    const now = Date.now();
    if (now < this.#dueAt && !(this.#isCaughtUp && this.#rowsSinceRescan >= MAX_ROWS_BEHIND))
      return undefined;
    [this.#dueAt, this.#rowsSinceRescan] = [now + MIN_PAUSE_MS, 0];
    const window = this.#window();
    const numbers = Array.from({ length: window.next - window.first }, (_, at) => window.first + at);
    if (window.query !== query || lookBackMs === 0) {
      if (window.next === 0) return undefined;
      for (const number of numbers) state.delete(`${WINDOW}:${number}`);
      state.delete(WINDOW);
      return undefined;
    }
    if (numbers.length === 0) return undefined;
    const sent = new Map<string, Group>();
    for (const number of numbers) {
      const { identities, checksums } = this.#page(number);
      identities.forEach((identity, at) => {
        const group = sent.get(identity);
        if (group) group.checksums.push(checksums[at]!);
        else sent.set(identity, { checksums: [checksums[at]!], seen: 0 });
      });
    }
    return { startedAt: now, sent, cursor: window.floor, end: window.last, isPastEnd: false, hasSent: false };
  }

  async #finish({ startedAt, cursor, last }: Rescan<Position>): Promise<void> {
    const { state, position, lookBackMs } = this.#settings;
    const before = this.#window();
    // The rows that the rescan sent may be past the position, so that must move to where the rescan ended.
    if (before.last === undefined) {
      if (last !== undefined) position.set(cursor);
      this.#remember({ at: Date.now(), identities: [], checksums: [], position: position.get() }, last ?? '');
    }
    const isExpired = (number: number) => this.#page(number).at + lookBackMs <= startedAt;
    const window = this.#window();
    const hasExpired = window.first < window.next && isExpired(window.first);
    if (hasExpired) this.#forget(window, isExpired);
    const now = Date.now();
    this.#rescan = undefined;
    this.#dueAt = now + Math.min(Math.max(PAUSE_FACTOR * (now - startedAt), MIN_PAUSE_MS), lookBackMs);
    if (hasExpired || before.last === undefined) await state.commit();
  }
}
