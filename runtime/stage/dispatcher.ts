import type { Binder } from '../../binders/binder.ts';
import { failureKind, PermanentError } from '../../core/errors.ts';
import { namedLink } from '../../core/link.ts';
import type { MarkRange } from '../../core/marks/marks.ts';
import { type Provenance, Sequence } from '../../core/marks/sequence.ts';
import type { Message } from '../../core/message.ts';
import type { OutputSpec, StageSpec } from '../../plan/spec.ts';
import type { Emit, Result } from '../../sdk/define.ts';
import type { StageOrder } from '../process/control.ts';
import type { Progress } from '../time/progress.ts';
import type { SourceProgress } from '../time/source-progress.ts';
import { BacklogGate, LAGGING_READER } from './backlog-gate.ts';
import { LinkWriter } from './link-writer.ts';
import { NO_INPUT, type OutputBatch, Outputs } from './outputs.ts';
import type { Telemetry } from './telemetry.ts';

export const BROKER = 'the broker';

/** Message content may choose destinations, so their number must be bounded. */
const MAX_NAMED_DESTINATIONS = 1000;
const PRESSURE_BYTES = 32 * 1024 * 1024;

/** An output that can never be sent. */
export interface Refused {
  message: Message;
  /** `NO_INPUT` unless it is the only output of an input. */
  input: Message;
  destination: string | undefined;
  error: unknown;
}

export interface DispatcherSetup {
  binder: Binder;
  spec: StageSpec;
  index: number;
  telemetry: Telemetry;
  now?: () => number;
}

interface NamedWriter {
  writer: LinkWriter;
  sequence: Sequence;
}

/** Sends a stage's outputs: to its own link, and to the destinations that it names at run time. */
export class Dispatcher {
  /** Whose backlog holds the stage back, and what they can read. */
  readers: Pick<StageOrder, 'readers' | 'namedReaders' | 'packedVersion'> = { readers: [] };
  /** Numbers the messages that no input caused. */
  readonly sequence: Sequence;
  /** Set for a source that sends progress records. */
  sourceProgress: SourceProgress | undefined;
  readonly #index: number;
  readonly #binder: Binder;
  readonly #spec: StageSpec;
  readonly #telemetry: Telemetry;
  readonly #stopping: AbortSignal;
  readonly #named = new Map<string, Promise<NamedWriter>>();
  #main: LinkWriter | undefined;

  constructor({ binder, spec, index, telemetry, now }: DispatcherSetup, stopping: AbortSignal) {
    this.sequence = new Sequence(now);
    this.#index = index;
    this.#binder = binder;
    this.#spec = spec;
    this.#telemetry = telemetry;
    this.#stopping = stopping;
  }

  async open(): Promise<void> {
    const { output } = this.#spec;
    if (!output) return;
    const open = () => this.#openWriter(output, () => this.readers.readers);
    this.#main = await this.#telemetry.retry('its output', this.#stopping, open);
    this.#main.packedVersion = () => this.readers.packedVersion ?? 1;
  }

  /** `ranges` is the input that these are all the outputs of. Resolves once all is durable or refused. */
  async send({ main, named }: Outputs, ranges: readonly MarkRange[]): Promise<Refused[]> {
    const sends = [...(named ?? [])].map(([name, batch]) => this.#sendBatch(name, batch, []));
    if (main.messages.length > 0) sends.push(this.#sendBatch(undefined, main, ranges));
    else this.#main?.skip(ranges);
    return sends.length === 1 ? sends[0]! : (await Promise.all(sends)).flat();
  }

  sendProgress(progress: Progress): Promise<void> {
    return this.#mainWriter().sendProgress(progress, this.#index, this.#spec.count);
  }

  /** Gives ids and positions to messages that enter Millrace here. With `allOrNone`, it throws if one would be refused. */
  enter(messages: Result, provenance?: Provenance, allOrNone = false) {
    const outputs = new Outputs();
    const count = outputs.add(messages, NO_INPUT);
    if (allOrNone) this.#main?.check(outputs.main.messages);
    const ranges = this.sequence.number(outputs.main.messages, provenance);
    this.sourceProgress?.took(provenance, ranges);
    return { outputs, count, ranges };
  }

  /** Not an async function, which would keep the messages in memory until it ends. */
  readonly emit: Emit = (messages, provenance) => {
    try {
      return this.#emitEntered(this.enter(messages, provenance));
    } catch (error) {
      return Promise.reject(error);
    }
  };

  readonly check = (message: Message): void => this.#main?.check([message]);

  readonly pressure = (): string | undefined =>
    this.#telemetry.waitOf(BROKER) ??
    this.#telemetry.waitOf(LAGGING_READER) ??
    (this.heldBytes > PRESSURE_BYTES ? 'The broker takes messages more slowly than they arrive.' : undefined);

  get maxMessageBytes(): number {
    return this.#main?.maxMessageBytes ?? Infinity;
  }

  get heldBytes(): number {
    return this.#main?.heldBytes ?? 0;
  }

  async close(ended: boolean): Promise<void> {
    const named = [...this.#named.values()].map(async (opening) => (await opening).writer.close(false));
    await Promise.allSettled([this.#main?.close(ended), ...named]);
  }

  async #emitEntered({ outputs, count, ranges }: ReturnType<Dispatcher['enter']>): Promise<void> {
    this.#telemetry.inFlight += count;
    try {
      const [refused] = await this.send(outputs, ranges);
      if (refused)
        throw new PermanentError(this.#telemetry.describe(refused.error), { cause: refused.error });
    } finally {
      this.#telemetry.inFlight -= count;
    }
  }

  async #sendBatch(
    destination: string | undefined,
    { messages, inputs }: OutputBatch,
    ranges: readonly MarkRange[],
  ): Promise<Refused[]> {
    let writer: LinkWriter;
    try {
      if (destination === undefined) writer = this.#mainWriter();
      else {
        const named = await this.#namedWriter(destination);
        // Nothing says that the same work would choose the same destination again, so positions start anew.
        [writer, ranges] = [named.writer, named.sequence.renumber(messages)];
      }
    } catch (error) {
      if (failureKind(error) !== 'permanent') throw error;
      return messages.map((message, at) => ({ message, input: inputs[at]!, destination, error }));
    }
    // The inputs are kept only to be dead-lettered. Letting them die young halves the collector's work.
    if (writer.takesAll(messages)) inputs.length = 0;
    const refusals = await writer.send(messages, ranges);
    return refusals.map(({ at, message, error }) => ({ message, input: inputs[at]!, destination, error }));
  }

  async #openWriter(output: OutputSpec, readers: () => StageOrder['readers']): Promise<LinkWriter> {
    const gate = new BacklogGate(this.#binder, this.#telemetry, output.link, this.#stopping, readers);
    const { eventTime } = output;
    const times = eventTime && new (await import('../time/link-times.ts')).LinkTimes(this.#spec, eventTime);
    return new LinkWriter(
      await this.#binder.openPublisher(output.link),
      this.#spec,
      output,
      this.#telemetry,
      gate,
      times,
    );
  }

  #mainWriter(): LinkWriter {
    if (this.#main) return this.#main;
    throw new PermanentError(
      'This stage has no output. Give the message a destination, or link a stage to it.',
    );
  }

  #namedWriter(name: string): Promise<NamedWriter> {
    let opening = this.#named.get(name);
    if (opening) return opening;
    if (this.#named.size >= MAX_NAMED_DESTINATIONS) {
      throw new PermanentError(
        `Cannot send to "${name}": a stage may name ${MAX_NAMED_DESTINATIONS} destinations. Map keys to fewer.`,
      );
    }
    const link = namedLink(name);
    link.maxBacklogBytes = this.#spec.maxNamedBacklogBytes ?? link.maxBacklogBytes;
    const readers = () => this.readers.namedReaders?.filter(({ destination }) => destination === name) ?? [];
    const open = async () => {
      await this.#binder.provisionLink(link);
      return { writer: await this.#openWriter({ link }, readers), sequence: new Sequence() };
    };
    const isTemporary = (error: unknown) => failureKind(error) !== 'permanent';
    opening = this.#telemetry.retry(`destination "${name}"`, this.#stopping, open, isTemporary);
    opening.catch(() => this.#named.delete(name));
    this.#named.set(name, opening);
    return opening;
  }
}
