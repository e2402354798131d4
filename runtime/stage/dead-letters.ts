import type { DeadLetter, DeadLetters } from '../../binders/binder.ts';
import type { Reroute } from '../../binders/lineage-index.ts';
import { deadLetterAudienceOf, type Replay, withMarkHeader } from '../../binders/mark-header.ts';
import { recordSize } from '../../binders/wire.ts';
import { RecordRefusedError } from '../../core/delivery.ts';
import { rangeOf } from '../../core/marks/marks.ts';
import { MARK_HEADER } from '../../core/marks/record-mark.ts';
import { Message } from '../../core/message.ts';
import { stageName, type StageSpec } from '../../plan/spec.ts';
import { appStack } from './app-stack.ts';
import { NO_ROUTE, replayRoute } from './routes.ts';
import type { Telemetry } from './telemetry.ts';

/** Below the limit of every broker as it is commonly set up. */
const PART_BYTES = 512 * 1024;

/** What was thrown, for those who take dead letters in this process. A binder stores only its text. */
export const causes = new WeakMap<DeadLetter, unknown>();

/** A message that will not be handled or sent, and why. */
export interface Failure {
  message: Message;
  error: unknown;
  attempts: number;
  partition?: number;
  isOfSecondInput?: true;
  /** Set if it is not an input of the stage. */
  replay?: Replay;
  /** The app made it, so other messages may have the same position. */
  isMade?: boolean;
}

/** An output that is too large even for a dead letter is kept in parts. They can be read, but not replayed. */
function inParts(deadLetter: DeadLetter): DeadLetter[] {
  const { message, error } = deadLetter;
  const bytes = message.bytes();
  const count = Math.ceil(bytes.length / PART_BYTES);
  return Array.from({ length: count }, (_, at) => {
    const reason = `Part ${at + 1} of ${count} of the output ${message.id}, which cannot be replayed. ${error}`;
    const body = bytes.subarray(at * PART_BYTES, (at + 1) * PART_BYTES);
    const part = new Message(
      body,
      { ...message.headers, contentType: 'application/octet-stream' },
      message.key,
    );
    return { ...deadLetter, message: part.placedAt(message.lineage, message.index), error: reason };
  });
}

/** Makes and stores a stage's dead letters. */
export class DeadLetterWriter {
  readonly #stage: string;
  readonly #stores: (DeadLetters | undefined)[];
  readonly #telemetry: Telemetry;
  readonly #stopping: AbortSignal;
  readonly #reroute: Reroute | undefined;
  readonly #keepsStacks: boolean;

  /** It has a store for each input. Without one, failed messages are dropped. In process they are never replayed, so they get no marks. */
  constructor(
    spec: StageSpec,
    stores: (DeadLetters | undefined)[],
    telemetry: Telemetry,
    stopping: AbortSignal,
    inProcess = false,
  ) {
    this.#stage = stageName(spec);
    this.#stores = stores;
    this.#telemetry = telemetry;
    this.#stopping = stopping;
    this.#reroute = inProcess ? undefined : replayRoute(spec);
    // A built-in app's stack says nothing to its user, and a test or a program in this process has the error itself.
    this.#keepsStacks = !/^(builtin|run):/.test(spec.app.uri);
  }

  make(failures: readonly Failure[]): DeadLetter[] {
    // An app may reject the same message twice.
    return [...new Map(failures.map((failure) => [failure.message, failure])).values()].flatMap((failure) => {
      const { message, error, attempts, partition, replay, isOfSecondInput } = failure;
      const made = {
        message,
        stage: this.#stage,
        error: this.#describe(error),
        attempts,
        failedAt: Date.now(),
        partition,
        ...(isOfSecondInput && { isOfSecondInput }),
      };
      const isTooLarge = replay && error instanceof RecordRefusedError && recordSize(message) > PART_BYTES;
      const deadLetters =
        isTooLarge && this.#reroute
          ? inParts(made).map((part) => this.#marked(part, { refuse: part.error }, true))
          : [this.#marked(made, replay, failure.isMade)];
      for (const deadLetter of deadLetters) causes.set(deadLetter, error);
      return deadLetters;
    });
  }

  async write(deadLetters: readonly DeadLetter[]): Promise<void> {
    for (const [store, some] of this.#byStore(deadLetters)) await this.#write(store, some);
  }

  /**
   * Returns the dead letters that an earlier instance committed but did not store. Stored ones would be among
   * the newest.
   */
  async missing(deadLetters: readonly DeadLetter[], among: number): Promise<DeadLetter[]> {
    const lists = this.#byStore(deadLetters).map(([store, some]) => this.#missing(store, some, among));
    return (await Promise.all(lists)).flat();
  }

  #byStore(deadLetters: readonly DeadLetter[]): [DeadLetters | undefined, DeadLetter[]][] {
    return [0, 1].flatMap((input) => {
      const some = deadLetters.filter(({ isOfSecondInput = false }) => Number(isOfSecondInput) === input);
      return some.length > 0 ? [[this.#stores[input], some]] : [];
    });
  }

  async #write(store: DeadLetters | undefined, deadLetters: DeadLetter[]): Promise<void> {
    const telemetry = this.#telemetry;
    if (store) await telemetry.retry('its dead letters', this.#stopping, () => store.add(deadLetters));
    telemetry.counters.failed += deadLetters.length;
    const which = deadLetters.length === 1 ? 'a message' : `${deadLetters.length} messages, the first`;
    telemetry.log.error(`${store ? 'Dead-lettered' : 'Dropped'} ${which}: ${deadLetters[0]!.error}`);
  }

  async #missing(store: DeadLetters | undefined, deadLetters: DeadLetter[], among: number) {
    if (!store) return deadLetters;
    const stored = await this.#telemetry.retry('its dead letters', this.#stopping, async () =>
      store.list({ offset: Math.max(0, (await store.count()) - among), limit: among }),
    );
    const nameOf = ({ message, failedAt, error }: DeadLetter) =>
      JSON.stringify([message.headers[MARK_HEADER], failedAt, error, message.size]);
    const names = new Set(stored.map(nameOf));
    return deadLetters.filter((deadLetter) => !names.has(nameOf(deadLetter)));
  }

  #describe(error: unknown): string {
    const stack = this.#keepsStacks && !(error instanceof RecordRefusedError) ? appStack(error) : '';
    return this.#telemetry.describe(error) + this.#telemetry.describe(stack);
  }

  #marked(deadLetter: DeadLetter, replay: Replay | undefined, isMade = false): DeadLetter {
    const { message } = deadLetter;
    if (!this.#reroute || (message.id === '' && !replay)) return deadLetter;
    const reroute = isMade ? NO_ROUTE : this.#reroute;
    const marking = {
      audience: deadLetterAudienceOf(this.#stage),
      ranges: [rangeOf(message)],
      reroute,
      replay,
    };
    return { ...deadLetter, message: withMarkHeader(message, marking) };
  }
}
