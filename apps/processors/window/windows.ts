// Loads a key's state, hands it to the operator for its kind of window, and saves it. State that was made before an
// update is converted here, one key at a time, when that key is next touched.
import {
  Decimal,
  type HandlerContext,
  type Message,
  messageExpression,
  stringifyJson,
} from '../../../sdk/index.ts';
import { Aggregates } from './aggregates.ts';
import { FixedWindows } from './fixed.ts';
import { DAY, dependsOnZone, Grid } from './grid.ts';
import { type Head, KeyState, type Stores } from './key-state.ts';
import { LastUpdate } from './last-update.ts';
import { isExact } from './numbers.ts';
import { type Operator, type OperatorParts, runningTotal } from './operator.ts';
import { Results } from './results.ts';
import { Sessions } from './sessions.ts';

export interface WindowSettings {
  key?: string | undefined;
  size?: number | undefined;
  slide?: number | undefined;
  gap?: number | undefined;
  zone: string;
  keep: number;
  compute: Record<string, string>;
}

const TOTAL = 'total';
const CUT_SHORT =
  'An update changed the windows while this one was open. It holds the messages that had come by then, and no later window does.';

/** All that decides which window a message is in, as short text for the state. */
function shapeOf({ size, slide = size, gap, zone }: WindowSettings): string {
  if (gap !== undefined) return `gap ${gap}`;
  if (size === undefined) return TOTAL;
  return zone !== 'UTC' && dependsOnZone(size, slide!) ? `${size} ${slide} ${zone}` : `${size} ${slide}`;
}

function operatorFor(shape: string, parts: OperatorParts): Operator {
  const [first, second, zone = 'UTC'] = shape.split(' ');
  if (shape === TOTAL) return runningTotal(parts);
  if (first === 'gap') return new Sessions(Number(second), parts);
  return new FixedWindows(new Grid(Number(first), Number(second), zone), parts);
}

export class Windows {
  readonly #context: HandlerContext;
  readonly #stores: Stores;
  readonly #parts: OperatorParts;
  readonly #results: Results;
  readonly #keyOf: (message: Message) => unknown;
  readonly #shape: string;
  readonly #layout: string;
  readonly #operator: Operator;
  readonly #operators = new Map<string, Operator>();
  /** How long after a message's time its windows can still be sent. */
  readonly #reach: number;
  readonly #warned = new Set<string>();

  constructor(settings: WindowSettings, context: HandlerContext) {
    const { keyed, eventTime, reject } = context;
    const { key, size = 0, gap = 0, keep } = settings;
    const aggregates = new Aggregates(settings.compute, keyed.map('members'));
    this.#context = context;
    this.#stores = {
      heads: keyed.value('head', { immutable: true }),
      panes: keyed.map('panes', { immutable: true }),
      eventTime,
    };
    this.#shape = shapeOf(settings);
    const update = new LastUpdate(this.#shape, keep, context);
    // A message up to a gap before a session would have belonged to it.
    const lacksMessages = ({ layout, lost }: Head, start: number, end: number) =>
      layout === this.#layout &&
      (start - gap < update.reshapedAt ||
        (lost?.some(([from, to]) => from < end && to > start - gap) ?? false));
    this.#results = new Results(aggregates, key !== undefined, reject, lacksMessages);
    const closedUpTo = () => Math.max(eventTime.clock - keep, update.freedUpTo);
    this.#parts = { aggregates, eventTime, keep, closedUpTo, send: this.#results.add };
    this.#keyOf = messageExpression(key ?? 'null');
    this.#layout = `${this.#shape};${aggregates.ids}`;
    this.#operator = this.#operatorOf(this.#shape);
    this.#reach = size + (settings.zone === 'UTC' ? 0 : Math.min(size, DAY)) + gap + keep;
  }

  /** Gives the JSON of the windows to send. */
  add(message: Message): string[] {
    const { time } = this.#stores.eventTime;
    this.#results.begin();
    const head = this.#stores.heads.get() ?? {
      layout: this.#layout,
      key: this.#keyJson(message),
      latest: time,
    };
    const state = new KeyState(this.#stores, head);
    if (head.layout !== this.#layout) this.#upgrade(state, -Infinity);
    this.#operator.add(state, message, time);
    if (time > state.head.latest) state.head.latest = time;
    state.save();
    return this.#results.finish();
  }

  /** For the key's timer, or with `Infinity` for its end. Gives the JSON of the windows to send. */
  advance(time: number): string[] {
    this.#results.begin();
    const head = this.#stores.heads.get();
    if (!head) return [];
    const state = new KeyState(this.#stores, head);
    if (time === head.timer) state.head.timer = undefined;
    if (head.layout !== this.#layout) this.#upgrade(state, time);
    this.#operator.advance(state, time);
    if (state.head.lost) this.#forgetLost(state, time);
    state.save();
    return this.#results.finish();
  }

  /** A number is spelt as in the text of the key, which is the same for 19.9 and 19.90. */
  #keyJson(message: Message): string {
    const value = this.#keyOf(message);
    const text = this.#context.keyed.key ?? '';
    return stringifyJson(isExact(value) && String(value) !== text ? (Decimal.parse(text) ?? value) : value);
  }

  /** Converts state from before an update. Its windows that end by `closedUpTo` are whole, and are sent. */
  #upgrade(state: KeyState, closedUpTo: number): void {
    const [shape = '', ids = ''] = state.head.layout.split(';');
    if (ids !== this.#parts.aggregates.ids) this.#adoptAccumulators(state, shape, ids.split(','));
    if (shape !== this.#shape) this.#cutShort(state, this.#operatorOf(shape), closedUpTo);
    state.head.layout = this.#layout;
  }

  #operatorOf(shape: string): Operator {
    if (!this.#operators.has(shape)) this.#operators.set(shape, operatorFor(shape, this.#parts));
    return this.#operators.get(shape)!;
  }

  #adoptAccumulators(state: KeyState, shape: string, oldIds: string[]): void {
    const { aggregates } = this.#parts;
    for (const pane of state.between(-Infinity, Infinity)) {
      const accumulators = aggregates.adopt(pane.accumulators, pane.id ?? pane.at, oldIds, shape === TOTAL);
      state.replace(pane, { ...pane, accumulators });
    }
    if (state.head.cursor) aggregates.clearMembers('window', oldIds);
    state.head.cursor = undefined;

    const effect = shape === TOTAL ? 'counts from the update on' : 'is null in the windows that were open';
    this.#warnOnce(`An update changed --compute. A function that it added ${effect}.`);
  }

  /** Dead-letters the windows of an earlier shape, and notes which times the new ones lack. */
  #cutShort(state: KeyState, operator: Operator, closedUpTo: number): void {
    const { head } = state;
    const lost: [number, number][] = [];
    for (const pane of state.between(-Infinity, Infinity)) {
      const [from, to] = operator.boundsOf(pane);
      const start = lost.length > 0 && lost.at(-1)![1] >= from ? lost.pop()![0] : from;
      lost.push([start, Math.min(to, head.latest + 1)]);
    }
    operator.advance(state, closedUpTo);
    this.#results.refusal = CUT_SHORT;
    operator.advance(state, Infinity);
    this.#results.refusal = undefined;
    head.lost = this.#shape === TOTAL ? undefined : [...(head.lost ?? []), ...lost];
    this.#warnOnce('An update changed the windows. Those that it leaves incomplete go to the dead letters.');
  }

  #forgetLost(state: KeyState, time: number): void {
    const { head } = state;
    // An open session can have begun any time ago.
    const oldest = state.first();
    const needed = Math.min(
      time - this.#reach,
      oldest ? this.#operator.boundsOf(oldest)[0] - this.#reach : Infinity,
    );
    const lost = head.lost!.filter(([, to]) => to > needed);
    head.lost = lost.length > 0 ? lost : undefined;
    if (!oldest && lost[0]) state.wakeBy(lost[0][1] + this.#reach);
  }

  #warnOnce(text: string): void {
    if (!this.#warned.has(text)) this.#context.log.warn(text);
    this.#warned.add(text);
  }
}
