// Tumbling and sliding windows. A message is added to one pane, a slice of time that overlapping windows share.
import type { Message } from '../../../sdk/index.ts';
import type { Grid } from './grid.ts';
import type { KeyState } from './key-state.ts';
import { freePane, type Operator, type OperatorParts } from './operator.ts';
import { type Slice, SlidingTotal } from './sliding-total.ts';

export class FixedWindows implements Operator<Slice> {
  readonly #grid: Grid;
  readonly #parts: OperatorParts;
  readonly #sliding: SlidingTotal;

  constructor(grid: Grid, parts: OperatorParts) {
    this.#grid = grid;
    this.#parts = parts;
    this.#sliding = new SlidingTotal(grid, parts.aggregates);
  }

  add(state: KeyState<Slice>, message: Message, time: number): void {
    const grid = this.#grid;
    const { eventTime, closedUpTo } = this.#parts;
    const { clock } = eventTime;
    const at = grid.paneOf(grid.positionOf(time));
    let end = grid.firstEnd(at);
    const closesAt = grid.timeOf(end);
    if (closesAt <= closedUpTo()) eventTime.late();
    // Send due windows now, even if their timer has not fired, so that a correction follows the result it corrects.
    if (closesAt <= clock) this.#sendDue(state, clock);
    this.#fold(state, at, message, time);

    const lastEnd = grid.lastEnd(at);
    for (; end <= lastEnd && grid.timeOf(end) <= clock; end += grid.slide) this.#send(state, end);
    if (end <= lastEnd && end < (state.head.nextEnd ?? Infinity)) state.head.nextEnd = end;
    state.wakeBy(end <= lastEnd ? grid.timeOf(end) : this.#expiryOf(at));
  }

  advance(state: KeyState<Slice>, time: number): void {
    this.#sendDue(state, time);
    let oldest = state.first();
    for (; oldest && this.#expiryOf(oldest.at) <= time; oldest = state.first(oldest.at))
      freePane(state, oldest, this.#parts.aggregates);
    if (!oldest) return this.#sliding.reset(state);
    const { nextEnd } = state.head;
    state.wakeBy(
      Math.min(this.#expiryOf(oldest.at), nextEnd === undefined ? Infinity : this.#grid.timeOf(nextEnd)),
    );
  }

  boundsOf({ at }: Slice): [number, number] {
    return [this.#grid.timeOf(at), this.#grid.timeOf(this.#grid.firstEnd(at))];
  }

  #expiryOf(at: number): number {
    return this.#grid.timeOf(this.#grid.lastEnd(at)) + this.#parts.keep;
  }

  #fold(state: KeyState<Slice>, at: number, message: Message, time: number): void {
    const { aggregates } = this.#parts;
    this.#sliding.beforeChange(state, at);
    const old = state.get(at);
    const pane = {
      at,
      accumulators: aggregates.add(old?.accumulators ?? aggregates.empty, at, message, time),
    };
    if (old) state.replace(old, pane);
    else state.add(pane);
  }

  #sendDue(state: KeyState<Slice>, time: number): void {
    const grid = this.#grid;
    const { head } = state;
    while (head.nextEnd !== undefined && grid.timeOf(head.nextEnd) <= time) {
      this.#send(state, head.nextEnd);
      const following = head.nextEnd + grid.slide;
      const pane = state.first(following - grid.size);
      head.nextEnd = pane && Math.max(following, grid.firstEnd(pane.at));
    }
  }

  #send(state: KeyState<Slice>, end: number): void {
    const grid = this.#grid;
    const { send } = this.#parts;
    const start = end - grid.size;
    const bounds = [grid.timeOf(start), grid.timeOf(end)] as const;
    if (grid.size === grid.slide) return send(state, bounds, state.get(start)!.accumulators, start);
    this.#sliding.withTotal(state, end, (accumulators) => send(state, bounds, accumulators, 'window'));
  }
}
