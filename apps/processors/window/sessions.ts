// Session windows. A session is remembered for one more gap after it is sent. That way, a message that would have
// joined it is recognised as late, while other messages can still start a new session.
import type { Message } from '../../../sdk/index.ts';
import type { KeyState, Pane } from './key-state.ts';
import { freePane, type Operator, type OperatorParts } from './operator.ts';

interface Session extends Pane {
  readonly id: number;
  readonly start: number;
  /** Set once the session is sent. `kept` allows corrections, and `emptied` means that only its bounds remain. */
  readonly sent?: 'kept' | 'emptied';
}

export class Sessions implements Operator<Session> {
  readonly #gap: number;
  readonly #parts: OperatorParts;

  constructor(gap: number, parts: OperatorParts) {
    this.#gap = gap;
    this.#parts = parts;
  }

  add(state: KeyState<Session>, message: Message, time: number): void {
    const { aggregates, eventTime, keep } = this.#parts;
    const { clock } = eventTime;
    // Send due sessions now, even if their timer has not fired, so that a correction follows the result it corrects.
    if (keep > 0 && time < clock) this.#sendDue(state, clock);
    const [earlier, later] = this.#touchedBy(state, time);
    if (this.#isLate(time, earlier)) eventTime.late();

    const joined = earlier && later ? this.#merge(state, earlier, later) : earlier;
    const id = joined?.id ?? time;
    const session: Session = {
      at: Math.max(time + this.#gap, joined?.at ?? -Infinity),
      accumulators: aggregates.add(joined?.accumulators ?? aggregates.empty, id, message, time),
      id,
      start: Math.min(time, joined?.start ?? Infinity),
    };
    if (joined) state.replace(joined, session);
    else state.add(session);

    if (session.at <= clock) {
      this.#send(state, session);
      return state.wakeBy(this.#expiryOf(session));
    }
    state.head.nextEnd = Math.min(session.at, state.head.nextEnd ?? Infinity);
    state.wakeBy(session.at);
  }

  advance(state: KeyState<Session>, time: number): void {
    this.#sendDue(state, time);
    let oldest = state.first();
    for (; oldest && this.#expiryOf(oldest) <= time; oldest = state.first(oldest.at))
      freePane(state, oldest, this.#parts.aggregates);
    if (oldest) state.wakeBy(Math.min(this.#expiryOf(oldest), state.head.nextEnd ?? Infinity));
  }

  boundsOf({ start, at }: Session): [number, number] {
    return [start, at];
  }

  #expiryOf({ at }: Session): number {
    return at + this.#parts.keep + this.#gap;
  }

  /**
   * The sessions that a message at this time would join. There are at most two, since a session lasts at
   * least a gap.
   */
  #touchedBy(state: KeyState<Session>, time: number): Session[] {
    const { newest } = state.head;
    if (newest && time >= newest.start) return time < newest.at ? [newest] : [];
    const touched: Session[] = [];
    for (const session of state.between(time + 1, Infinity)) {
      if (session.start >= time + this.#gap) break;
      touched.push(session);
    }
    return touched;
  }

  #isLate(time: number, touched: Session | undefined): boolean {
    const closedUpTo = this.#parts.closedUpTo();
    if (touched && (touched.at <= closedUpTo || touched.sent === 'emptied')) return true;
    // A message this old may belong to a session that is already forgotten, so accept it only inside an open session.
    return time + this.#gap <= closedUpTo && !(touched && touched.start <= time);
  }

  /** Merges two sessions into one that replaces `later`. To save writes, the smaller multisets move into the larger. */
  #merge(state: KeyState<Session>, earlier: Session, later: Session): Session {
    const { aggregates } = this.#parts;
    const isEarlierLarger =
      aggregates.countMembers(earlier.accumulators) > aggregates.countMembers(later.accumulators);
    const [large, small] = isEarlierLarger ? [earlier, later] : [later, earlier];
    const merged = aggregates.merge(large.accumulators, small.accumulators);
    const accumulators = aggregates.addMembers(merged, large.id, small.id, 1);
    aggregates.clearMembers(small.id);
    state.remove(earlier);
    return { at: later.at, accumulators, id: large.id, start: earlier.start };
  }

  #sendDue(state: KeyState<Session>, time: number): void {
    const { head } = state;
    if (head.nextEnd === undefined || head.nextEnd > time) return;
    let session = state.first(head.nextEnd);
    for (; session && session.at <= time; session = state.first(session.at + 1))
      if (!session.sent) this.#send(state, session);
    head.nextEnd = session?.at;
  }

  #send(state: KeyState<Session>, session: Session): void {
    const { aggregates, keep, send } = this.#parts;
    const { at, id, start, accumulators } = session;
    send(state, [start, at], accumulators, id);
    if (keep > 0) return state.replace(session, { ...session, sent: 'kept' });
    if (aggregates.hasMultisets) aggregates.clearMembers(id);
    state.replace(session, { at, accumulators: aggregates.empty, id, start, sent: 'emptied' });
  }
}
