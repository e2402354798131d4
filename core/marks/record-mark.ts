// Each plain record has a mark of its own. It is a header on the broker, but is kept apart from the message's
// headers here, so that neighbours still share one headers object, which is encoded and decoded only once.

export const MARK_HEADER = 'millrace_mark';

/** Its text is the head and then the tail. Neighbours mostly have the same head, and then share the string. */
export class RecordMark {
  /** A JSON list: see binders/mark-header.ts. */
  readonly head: string;
  /** The last number of the message's position. */
  readonly index: number;
  /** How many positions just before that had no message for this link. */
  readonly skipped: number;
  /** Of the payload. */
  readonly checksum: number | undefined;

  constructor(head: string, index: number, skipped = 0, checksum?: number) {
    this.head = head;
    this.index = index;
    this.skipped = skipped;
    this.checksum = checksum;
  }

  /** Undefined if it is malformed. A text that is only a tail takes `lastHead`. */
  static parse(text: unknown, lastHead = ''): RecordMark | undefined {
    if (typeof text !== 'string') return undefined;
    const tailAt = text.lastIndexOf(']') + 1;
    const numbers = /^(-?\d{1,16})(?:,(\d{1,16})(?:,(\d{1,10}))?)?$/.exec(text.slice(tailAt));
    if (!numbers) return undefined;
    const checksum = numbers[3] === undefined ? undefined : Number(numbers[3]);
    return new RecordMark(
      text.slice(0, tailAt) || lastHead,
      Number(numbers[1]),
      Number(numbers[2] ?? 0),
      checksum,
    );
  }

  get tail(): string {
    const { index, skipped, checksum } = this;
    if (checksum !== undefined) return `${index},${skipped},${checksum}`;
    return skipped === 0 ? `${index}` : `${index},${skipped}`;
  }

  get text(): string {
    return this.head + this.tail;
  }

  toJSON(): string {
    return this.text;
  }

  /** Whether it goes on from the other without a gap. */
  follows({ head, index }: RecordMark): boolean {
    return this.index === index + 1 + this.skipped && this.head === head;
  }
}
