// Runs a processor's handler over a batch, so that one bad message never takes the others with it.
import type { Message } from '../../core/message.ts';
import type { MarkRange } from '../../core/marks/marks.ts';
import type { BatchProcessor, ProcessorHandler, Result } from '../../sdk/define.ts';
import { PermanentError } from '../../core/errors.ts';
import type { Attempted, Attempts } from './attempts.ts';
import type { Failure } from './dead-letters.ts';
import { Outputs } from './outputs.ts';

export class Outcome {
  readonly outputs = new Outputs();
  readonly failures: Failure[] = [];
  dropped = 0;
  /** Called once its outputs and dead letters are durable. */
  onSettled: (() => void) | undefined;
}

export type BatchHandler = (
  messages: Message[],
  outcome: Outcome,
  ranges: readonly MarkRange[],
  progress: Progress,
) => Promise<void>;

/** Takes how many of the messages the app has been given so far, and how many it has finished. */
export type Progress = (given: number, finished: number) => void;

export interface Handling {
  attempts: Attempts;
  concurrency: number;
  /** Messages without a key must stay in order too, since their partition is all that is known of it. */
  partitioned: boolean;
  /** Set for an app with state, so that an attempt that fails leaves no trace in it. */
  transaction?: { begin: (message?: Message) => void; rollBack: () => void };
  /** The app keeps messages in its state, so one that gives no output at once is not counted as dropped. */
  holdsMessages?: boolean;
}

export function inTransaction<Given, Value>(
  { transaction }: Pick<Handling, 'transaction'>,
  attempt: (given: Given) => Value,
  messageOf?: (given: Given) => Message,
): (given: Given) => Value {
  if (!transaction) return attempt;
  const undo = (error: unknown): never => {
    transaction.rollBack();
    throw error;
  };
  return (given) => {
    try {
      transaction.begin(messageOf?.(given));
      const value = attempt(given);
      return value instanceof Promise ? (value.catch(undo) as Value) : value;
    } catch (error) {
      return undo(error);
    }
  };
}

function collect(
  message: Message,
  attempted: Attempted<Result>,
  outcome: Outcome,
  rollBack?: () => void,
  holdsMessages = false,
): void {
  if (!('value' in attempted)) return void outcome.failures.push({ message, ...attempted });
  try {
    if (outcome.outputs.add(attempted.value, message) === 0 && !holdsMessages) outcome.dropped++;
  } catch (error) {
    rollBack?.();
    outcome.failures.push({ message, error, attempts: 1 });
  }
}

function inTurn(given: ProcessorHandler, handling: Handling): BatchHandler {
  const { attempts, transaction, holdsMessages } = handling;
  const handler = inTransaction(handling, given, (message) => message);
  /** The hot loop, apart from any `await`. Stops at the first message that needs one. */
  const runFrom = (first: number, messages: Message[], outcome: Outcome) => {
    for (let at = first; at < messages.length; at++) {
      const message = messages[at]!;
      try {
        const result = handler(message);
        if (result instanceof Promise) return { at, pending: result };
        collect(message, { value: result }, outcome, transaction?.rollBack, holdsMessages);
      } catch (error) {
        return { at, pending: Promise.reject<Result>(error) };
      }
    }
    return undefined;
  };

  return async (messages, outcome, _ranges, progress) => {
    for (let stop = runFrom(0, messages, outcome); stop; stop = runFrom(stop.at + 1, messages, outcome)) {
      const message = messages[stop.at]!;
      progress(stop.at + 1, stop.at);
      let attempted: Attempted<Result>;
      try {
        attempted = { value: await stop.pending };
      } catch (error) {
        attempted = await attempts.recover(error, () => handler(message));
      }
      collect(message, attempted, outcome, transaction?.rollBack, holdsMessages);
    }
  };
}

/** Messages of one key still go one after another, and all results keep the order of the input. */
function concurrently(
  handler: ProcessorHandler,
  { attempts, concurrency, partitioned }: Handling,
): BatchHandler {
  const attempt = async (
    message: Message,
    after: Promise<unknown> | undefined,
  ): Promise<Attempted<Result>> => {
    await after;
    try {
      return { value: await handler(message) };
    } catch (error) {
      return attempts.recover(error, () => handler(message));
    }
  };

  return async (messages, outcome, _ranges, progress) => {
    const results: Attempted<Result>[] = [];
    let finished = 0;
    const latestByKey = new Map<string, Promise<unknown>>();
    const queue = messages.entries();
    const work = async () => {
      for (const [at, message] of queue) {
        const key = message.key ?? (partitioned ? '' : undefined);
        const pending = attempt(message, key === undefined ? undefined : latestByKey.get(key));
        if (key !== undefined) latestByKey.set(key, pending);
        progress(at + 1, finished);
        results[at] = await pending;
        finished++;
      }
    };
    await Promise.all(Array.from({ length: Math.min(concurrency, messages.length) }, work));
    messages.forEach((message, at) => collect(message, results[at]!, outcome));
  };
}

function together({ batch }: BatchProcessor, handling: Handling): BatchHandler {
  const { attempts } = handling;
  const call = async (messages: Message[]) => {
    const results = await batch(messages);
    if (results.length === messages.length) return results;
    throw new PermanentError(`The app gave ${results.length} results for ${messages.length} messages.`);
  };
  const all = inTransaction(handling, call);
  const alone = inTransaction(handling, async (message: Message) => {
    const [result] = await call([message]);
    if (result instanceof Error) throw result;
    return result;
  });

  const handle = async (messages: Message[], outcome: Outcome): Promise<void> => {
    const results = await all(messages).catch((error: unknown) => ({ error }));
    if (!Array.isArray(results) && messages.length > 1) {
      await handle(messages.slice(0, messages.length >> 1), outcome);
      return handle(messages.slice(messages.length >> 1), outcome);
    }
    for (let at = 0; at < messages.length; at++) {
      const message = messages[at]!;
      const result = Array.isArray(results) ? results[at] : results.error;
      const isGood = Array.isArray(results) && !(result instanceof Error);
      const attempted = isGood
        ? { value: result as Result }
        : await attempts.recover(result, () => alone(message));
      collect(message, attempted, outcome);
    }
  };
  return (messages, outcome, _ranges, progress) => {
    progress(messages.length, 0);
    return handle(messages, outcome);
  };
}

export function processorBatches(
  handler: ProcessorHandler | BatchProcessor,
  handling: Handling,
): BatchHandler {
  if (typeof handler !== 'function') return together(handler, handling);
  return handling.concurrency > 1 ? concurrently(handler, handling) : inTurn(handler, handling);
}
