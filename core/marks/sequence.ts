import type { Message } from '../message.ts';
import type { MarkRange } from './marks.ts';
import { type Lineage, NO_LINEAGE } from './position.ts';

/** What a source knows of where its messages come from. All of it is optional. */
export interface Provenance {
  /**
   * Makes the ids follow from the source's own positions: `<id>-<number>`, with the numbers given by `first` or
   * `offsets`. Without either, it is the id of a single message. By default, ids are unique and mean nothing.
   */
  id?: string;
  /** The number of the first message, such as its line in a file. The others count on from it. */
  first?: number;
  /** The number of each message, where they rise with gaps. */
  offsets?: readonly number[];
  /** The time of each message, in milliseconds since 1970. By default it is now. */
  times?: readonly number[];
  /**
   * For a source that reads a log again from an earlier offset after a crash. Later stages then drop what they
   * have had already. `name` must change whenever the same offsets come to mean other messages, or are to be
   * handled again. These messages are all that the log holds above the offset `after`, up to their last.
   */
  log?: { name: string; after: number };
}

const NO_PREFIX = NO_LINEAGE.prefix;

/** 80 random bits, as letters and digits. */
export function randomName(): string {
  const parts = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(parts, (part) => (part >>> 12).toString(32).padStart(4, '0')).join('');
}

/** Gives positions to messages that enter Millrace in this process. */
export class Sequence {
  readonly #now: () => number;
  #route: string | undefined;
  #last = 0;
  #lineage = NO_LINEAGE;

  constructor(now: () => number = Date.now) {
    this.#now = now;
  }

  /** Replaces the messages in the array with numbered ones, and returns the range that they fill. */
  number(messages: Message[], { id, first, offsets, times, log }: Provenance = {}): MarkRange[] {
    if (messages.length === 0) return [];
    const route = log?.name ?? (this.#route ??= randomName());
    const after = log?.after ?? this.#last;
    const isCounted = first !== undefined || offsets !== undefined || messages.length > 1;
    const now = this.#now();
    let index = after;
    for (let at = 0; at < messages.length; at++) {
      const own = offsets ? offsets[at]! : (first ?? 0) + at;
      index = log ? own : ++this.#last;
      const base = id === undefined ? 0 : isCounted ? index - own : null;
      const lineage = this.#lineageOf(route, id ?? route, base, times?.[at] ?? now);
      messages[at] = messages[at]!.placedAt(lineage, index);
    }
    return [[route, [after], [index]]];
  }

  /** Like `number`, but a message that has an id and a time keeps them. */
  renumber(messages: Message[]): MarkRange[] {
    const after = this.#last;
    let previous: Message | undefined;
    messages.forEach((message, at) => {
      const { lineage, index } = message;
      const isNumbered = lineage.prefix.length === 0 && lineage.origin.base !== null;
      if (isNumbered && lineage === previous?.lineage && index > previous.index) {
        // Leaving the same gaps lets neighbours share one lineage, where otherwise each would need its own.
        messages[at] = message.placedAt(this.#lineage, (this.#last += index - previous.index));
      } else {
        const { name, base, time } = lineage.origin;
        const single = [message];
        const id = isNumbered ? name : message.id;
        const first = isNumbered ? index - base! : undefined;
        this.number(single, id ? { id, first, times: [time] } : undefined);
        messages[at] = single[0]!;
      }
      previous = message;
    });
    return after === this.#last ? [] : [[this.#route!, [after], [this.#last]]];
  }

  /** Neighbours share one object where they can, which a packed record then stores once. */
  #lineageOf(route: string, name: string, base: number | null, time: number): Lineage {
    const last = this.#lineage.origin;
    if (last.time === time && last.base === base && last.name === name && last.route === route) {
      return this.#lineage;
    }
    return (this.#lineage = { origin: { route, name, base, time }, prefix: NO_PREFIX });
  }
}
