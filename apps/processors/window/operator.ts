import type { EventTime, Message } from '../../../sdk/index.ts';
import type { Accumulators, Aggregates, Owner } from './aggregates.ts';
import type { KeyState, Pane } from './key-state.ts';

/** A window's start and end. A running total has none. */
export type Bounds = readonly [start: number, end: number] | undefined;

export interface OperatorParts {
  aggregates: Aggregates;
  eventTime: EventTime;
  /** How long after its end a window still takes messages. */
  keep: number;
  /** Windows that end by this time take no more messages. */
  closedUpTo: () => number;
  send: (state: KeyState, bounds: Bounds, accumulators: Accumulators, owner: Owner) => void;
}

/** One kind of window. */
export interface Operator<P extends Pane = Pane> {
  add(state: KeyState<P>, message: Message, time: number): void;
  /** Sends the windows that end by that time, frees what is no longer needed, and sets the next timer. */
  advance(state: KeyState<P>, time: number): void;
  /** The times that a pane's messages can have. */
  boundsOf(pane: P): [from: number, to: number];
}

export function freePane<P extends Pane>(state: KeyState<P>, pane: P, aggregates: Aggregates): void {
  state.remove(pane);
  if (aggregates.hasMultisets) aggregates.clearMembers(pane.id ?? pane.at);
}

export function runningTotal({ aggregates, send }: OperatorParts): Operator {
  return {
    add(state, message, time) {
      const accumulators = aggregates.add(
        state.head.newest?.accumulators ?? aggregates.empty,
        0,
        message,
        time,
      );
      state.head.newest = { at: 0, accumulators };
      send(state, undefined, accumulators, 0);
    },
    advance(state, time) {
      if (time === Infinity && state.head.newest) freePane(state, state.head.newest, aggregates);
    },
    boundsOf: () => [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER],
  };
}
