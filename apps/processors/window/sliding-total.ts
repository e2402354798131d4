// The total of one sliding window after another, at a cost that does not grow with their overlap. Folds use the
// two-stacks algorithm: a window is a suffix of the panes before a split, merged with the running total of those after
// it. Multisets add the panes that enter and subtract those that leave.
import type { Accumulators, Aggregates } from './aggregates.ts';
import type { Grid } from './grid.ts';
import type { KeyState, Pane } from './key-state.ts';

/** With no more earlier panes than this, merging them for each window costs less than keeping a running total. */
const FEW_PANES = 4;

export interface Slice extends Pane {
  /** Its accumulators merged with those of all later panes before the split, if there are any. */
  readonly suffix?: Accumulators;
}

interface Cursor {
  /** The end of the last window whose total was taken. */
  readonly end: number;
  readonly split: number;
  /**
   * The folds cover the panes from `split` to `end`. The multisets cover the panes that the next window
   * shares with this one.
   */
  readonly total: Accumulators;
}

export class SlidingTotal {
  readonly #grid: Grid;
  readonly #aggregates: Aggregates;

  constructor(grid: Grid, aggregates: Aggregates) {
    this.#grid = grid;
    this.#aggregates = aggregates;
  }

  /** Discards the running total if it already includes the pane that is about to change. */
  beforeChange(state: KeyState<Slice>, at: number): void {
    const cursor = state.head.cursor as Cursor | undefined;
    if (cursor && at < cursor.end) this.reset(state);
  }

  reset({ head }: KeyState<Slice>): void {
    if (head.cursor && this.#aggregates.hasMultisets) this.#aggregates.clearMembers('window');
    head.cursor = undefined;
  }

  /**
   * Calls `use` with the total of the window that ends at `end`. During the call, its multisets have the
   * owner `'window'`.
   */
  withTotal(state: KeyState<Slice>, end: number, use: (accumulators: Accumulators) => void): void {
    const aggregates = this.#aggregates;
    const { size, slide } = this.#grid;
    const start = end - size;
    const { earlier = [] } = state.head;
    if (!aggregates.hasMultisets && typeof earlier !== 'number' && earlier.length <= FEW_PANES) {
      this.reset(state);
      return use(this.#merged(state, start, end));
    }
    if ((state.head.cursor as Cursor | undefined)?.end !== end - slide) this.reset(state);
    const cursor = state.head.cursor as Cursor | undefined;

    let { split = start, total = aggregates.empty } = cursor ?? {};
    if (split <= start) {
      this.#storeSuffixes(state, start, (split = end));
      total = aggregates.withoutFolds(total);
    } else
      for (const pane of state.between(end - slide, end)) total = aggregates.merge(total, pane.accumulators);
    total = this.#addMembers(state, total, cursor ? end - slide : start, end, 1);

    const first = state.first(start)!;
    use(first.at < split ? aggregates.merge(total, first.suffix ?? first.accumulators) : total);
    total = this.#addMembers(state, total, start, start + slide, -1);
    state.head.cursor = { end, split, total } satisfies Cursor;
  }

  /** The window must have a pane. */
  #merged(state: KeyState<Slice>, from: number, to: number): Accumulators {
    let total: Accumulators | undefined;
    for (let pane = state.first(from); pane && pane.at < to; pane = state.first(pane.at + 1))
      total = total ? this.#aggregates.merge(total, pane.accumulators) : pane.accumulators;
    return total!;
  }

  #storeSuffixes(state: KeyState<Slice>, from: number, to: number): void {
    let later: Accumulators | undefined;
    for (const pane of [...state.between(from, to)].reverse()) {
      const suffix = later && this.#aggregates.merge(pane.accumulators, later);
      if (suffix || pane.suffix) state.replace(pane, { ...pane, suffix });
      later = suffix ?? pane.accumulators;
    }
  }

  #addMembers(
    state: KeyState<Slice>,
    total: Accumulators,
    from: number,
    to: number,
    sign: 1 | -1,
  ): Accumulators {
    if (!this.#aggregates.hasMultisets) return total;
    for (const { at } of state.between(from, to))
      total = this.#aggregates.addMembers(total, 'window', at, sign);
    return total;
  }
}
