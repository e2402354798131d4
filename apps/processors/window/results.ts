// Turns windows into messages, and keeps those that would be wrong out of the output.
import { describeError, type HandlerContext, Message, PermanentError } from '../../../sdk/index.ts';
import type { Accumulators, Aggregates, Owner } from './aggregates.ts';
import type { Head, KeyState } from './key-state.ts';
import type { Bounds } from './operator.ts';

/** Marks a window among the dead letters, so that a replay does not count it as a message. */
export const UNSENT_HEADER = 'window_unsent';

const LACKS_MESSAGES =
  'This window lacks messages that came before an update changed the windows. They are in the earlier windows, which were sent or dead-lettered.';

type LacksMessages = (head: Head, start: number, end: number) => boolean;

const MINUTE = 60_000;
const padded = (number: number, digits: number) => String(number).padStart(digits, '0');

/** Like `toISOString`, which is slow, but it calls that only once the minute changes. */
function timePrinter(): (time: number) => string {
  let [minute, prefix] = [NaN, ''];
  return (time) => {
    if (!(time >= minute && time < minute + MINUTE)) {
      minute = Math.floor(time / MINUTE) * MINUTE;
      prefix = new Date(minute).toISOString().slice(0, -'00.000Z'.length);
    }
    const ms = (time - minute) | 0;
    return `${prefix}${padded((ms / 1000) | 0, 2)}.${padded(ms % 1000, 3)}Z`;
  };
}

/** Collects the results of one message or timer. */
export class Results {
  /** While it is set, every window is dead-lettered for this reason. */
  refusal: string | undefined;
  readonly #fields: { label: string; formula: Aggregates['fields'][number]['formula']; name: string }[];
  readonly #hasKey: boolean;
  readonly #reject: HandlerContext['reject'];
  readonly #lacksMessages: LacksMessages;
  #sent: string[] = [];
  #refused: { json: string; reason: string }[] = [];
  readonly #printStart = timePrinter();
  readonly #printEnd = timePrinter();
  /** Many keys close the same window in a row. */
  #printed = { start: NaN, end: NaN, text: '' };

  constructor(
    aggregates: Aggregates,
    hasKey: boolean,
    reject: HandlerContext['reject'],
    lacksMessages: LacksMessages,
  ) {
    this.#lacksMessages = lacksMessages;
    this.#fields = aggregates.fields.map((field) => ({ ...field, label: `,${JSON.stringify(field.name)}:` }));
    this.#hasKey = hasKey;
    this.#reject = reject;
  }

  /** Discards the results that a failed attempt left behind. */
  begin(): void {
    if (this.#sent.length > 0) this.#sent = [];
    if (this.#refused.length > 0) this.#refused = [];
    this.refusal = undefined;
  }

  readonly add = ({ head }: KeyState, bounds: Bounds, accumulators: Accumulators, owner: Owner): void => {
    let reason = this.refusal;
    if (bounds && this.#lacksMessages(head, bounds[0], bounds[1])) reason ??= LACKS_MESSAGES;
    let text = (this.#hasKey ? `,"key":${head.key}` : '') + (bounds ? this.#print(bounds[0], bounds[1]) : '');
    for (const { label, formula, name } of this.#fields) {
      try {
        text += label + formula(accumulators, owner);
      } catch (error) {
        // A timer that throws would stop the stage, and again after each restart.
        if (!(error instanceof PermanentError || error instanceof RangeError)) throw error;
        reason ??= `--compute.${name} has no result for this window. ${describeError(error)}`;
        text += `${label}null`;
      }
    }
    const json = `{${text.slice(1)}}`;
    if (reason === undefined) this.#sent.push(json);
    else this.#refused.push({ json, reason });
  };

  /** Dead-letters what was refused, and gives the JSON of the rest. */
  finish(): string[] {
    for (const { json, reason } of this.#refused)
      this.#reject(
        new Message(json).with({ headers: { [UNSENT_HEADER]: true } }),
        new PermanentError(reason),
      );
    return this.#sent;
  }

  #print(start: number, end: number): string {
    if (start !== this.#printed.start || end !== this.#printed.end) {
      const text = `,"start":"${this.#printStart(start)}","end":"${this.#printEnd(end)}"`;
      this.#printed = { start, end, text };
    }
    return this.#printed.text;
  }
}
