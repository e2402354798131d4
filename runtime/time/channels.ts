// Combines the progress records of a link. A channel is what one instance writes to one partition, and is in order.
import { combine, type Progress, type SentProgress } from './progress.ts';

export interface ChannelReader {
  index: number;
  count: number;
  isPartitioned: boolean;
}

export class Channels {
  readonly #reader: ChannelReader;
  readonly #latest = new Map<string, SentProgress>();
  #expected = [nameOf(0, undefined)];
  #shape = '';

  constructor(reader: ChannelReader) {
    this.#reader = reader;
  }

  /** `partition` is undefined for a record that was passed within the process. */
  accept(progress: SentProgress, partition: number | undefined): void {
    const { index, count, isPartitioned } = this.#reader;
    const [producer, producers, partitions] = progress.channel;
    if (!isPartitioned) partition = undefined;
    const shape = `${producers} ${partition === undefined ? '' : partitions}`;
    if (shape !== this.#shape) {
      // The producer has been scaled. Wait for a new record from each of its instances.
      const own =
        partition === undefined ? [undefined] : upTo(partitions).filter((at) => at % count === index);
      this.#expected = upTo(producers).flatMap((each) => own.map((at) => nameOf(each, at)));
      this.#shape = shape;
      this.#latest.clear();
    }
    this.#latest.set(nameOf(producer, partition), progress);
  }

  /** Undefined until every channel has reported. */
  combined(): Progress | undefined {
    const all = this.#expected.map((name) => this.#latest.get(name));
    return all.length > 0 && all.every((each) => each !== undefined) ? combine(all) : undefined;
  }

  /** The name of the channel with the oldest progress. */
  get slowest(): string | undefined {
    const atOf = (name: string) => this.#latest.get(name)?.at ?? 0;
    return this.#expected.toSorted((one, other) => atOf(one) - atOf(other))[0];
  }
}

const upTo = (count: number) => Array.from({ length: count }, (_, at) => at);

function nameOf(producer: number, partition: number | undefined): string {
  return `instance ${producer}${partition === undefined ? '' : ` in partition ${partition}`}`;
}
