import { NO_LINEAGE } from '../../core/marks/position.ts';
import { Message } from '../../core/message.ts';
import type { Outgoing, Output, Result } from '../../sdk/define.ts';
import { checkDestination } from '../../sdk/kit/messages/destination.ts';
import { PermanentError } from '../../core/errors.ts';

/** What an output inherits from when no input caused it. */
export const NO_INPUT = new Message('');

function toMessage(output: Output, input: Message): Message {
  if (output instanceof Message) return output;
  if (output instanceof Buffer) return new Message(output, input.headers, input.key);
  if (typeof output === 'string' || output instanceof Uint8Array) return input.with({ payload: output });
  const payload: unknown = (output as Outgoing | null)?.payload;
  if (payload === undefined) {
    throw new PermanentError(
      'The app gave something that is not a message. Give text, bytes, a message, or { payload: value }.',
    );
  }
  if (!(payload instanceof Message)) return input.with(output);
  const { headers, key } = output;
  return headers === undefined && key === undefined ? payload : payload.with({ headers, key });
}

const hasDestination = (output: Output) => (output as Outgoing).destination !== undefined;

function areAllMessages(outputs: Output[]): outputs is Message[] {
  for (const output of outputs) if (!(output instanceof Message) || hasDestination(output)) return false;
  return true;
}

function destinationOf(output: Output): string | undefined {
  const { destination } = output as Outgoing;
  return destination === undefined ? undefined : checkDestination(destination);
}

/** Messages for one destination. Beside each is its input, if it is that input's only output, or else `NO_INPUT`. */
export interface OutputBatch {
  messages: Message[];
  inputs: Message[];
}

/** Gives the messages the position of their input, so that doing the same work again gives the same positions. */
function placeUnder(input: Message, messages: Message[]): void {
  const { lineage, index } = input;
  const children = { origin: lineage.origin, prefix: input.position };
  messages.forEach((message, at) => {
    // A copy that the handler has just made need not be copied again.
    if (message !== input && message.lineage === lineage && message.index === index)
      message.lineage = NO_LINEAGE;
    messages[at] = message.placedAt(children, at);
  });
}

/** Gathers what an app gives, by destination. */
export class Outputs {
  readonly main: OutputBatch = { messages: [], inputs: [] };
  named: Map<string, OutputBatch> | undefined;

  /** Returns how many messages the result held. If it throws, it has added none. */
  add(result: Result, input: Message): number {
    if (result === undefined || result === null) return 0;
    if (Array.isArray(result)) return this.#addList(result as Output[], input);
    const message = toMessage(result as Output, input);
    const isPlaced =
      input === NO_INPUT || (message.lineage === input.lineage && message.index === input.index);
    this.put(
      isPlaced ? message : message.placedAt(input.lineage, input.index),
      destinationOf(result as Output),
      input,
    );
    return 1;
  }

  #addList(given: Output[], input: Message): number {
    const isPlain = areAllMessages(given);
    // Spreading turns a hole into undefined, which is refused.
    const messages = isPlain ? given.slice() : [...given].map((output) => toMessage(output, input));
    const destinations = !isPlain && given.some(hasDestination) ? given.map(destinationOf) : undefined;
    if (messages.length === 1)
      return this.add({ payload: messages[0], destination: destinations?.[0] }, input);
    if (input !== NO_INPUT) placeUnder(input, messages);
    if (this.main.messages.length === 0 && !destinations) {
      this.main.messages = messages;
      this.main.inputs = messages.slice().fill(NO_INPUT);
    } else messages.forEach((message, at) => this.put(message, destinations?.[at], NO_INPUT));
    return messages.length;
  }

  /** All that was added, in the form that an app gives it. */
  list(): Output[] {
    const named = [...(this.named ?? [])].flatMap(([destination, { messages }]) =>
      messages.map((payload) => ({ payload, destination })),
    );
    return [...this.main.messages, ...named];
  }

  /** By destination, with null for the stage's own output. */
  groups(): [destination: string | null, messages: Message[]][] {
    const batches = [[null, this.main] as const, ...(this.named ?? [])];
    return batches.flatMap(([destination, { messages }]) =>
      messages.length > 0 ? [[destination, messages]] : [],
    );
  }

  /** Adds a message with the position that it has. */
  put(message: Message, destination: string | undefined, input = NO_INPUT): void {
    let batch = destination === undefined ? this.main : (this.named ??= new Map()).get(destination);
    if (!batch) this.named!.set(destination!, (batch = { messages: [], inputs: [] }));
    batch.messages.push(message);
    batch.inputs.push(input);
  }
}
