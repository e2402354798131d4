// Makes an app of each step of a pipe, so that all run on the stage runtime.
import type { Message } from '../../core/message.ts';
import {
  type AppContext,
  defineProcessor,
  defineSource,
  type SourceRun,
  type StreamApp,
} from '../../sdk/define.ts';
import { PermanentError } from '../../core/errors.ts';
import { REPEATABLE_SOURCES } from '../in-process/kept-state.ts';
import type { LocalStage } from '../in-process/run.ts';
import { specBetween } from '../in-process/spec.ts';
import { checkOptions } from '../modules/options.ts';
import { yieldToEventLoop } from '../stage/telemetry.ts';
import type { Configured, Items, Joined, Lifecycle, Step, Wrap } from './steps.ts';
import { Carrier, toMessage, valueOf } from './values.ts';

/** How many values a source may be ahead of what the next step has room for. */
const MAX_PAGE = 1024;
const MAX_PAGE_BYTES = 1024 * 1024;
/** A function may have done half of its work, so only its author can say that it is safe to repeat. */
const ONE_ATTEMPT = { maxAttempts: 1, initialDelayMs: 0, multiplier: 1, maxDelayMs: 0 };

type Role = StreamApp['type'];
type Worker = Lifecycle & { run: (value: never) => unknown; concurrency?: number; name?: string };

const isObject = (value: unknown): value is Record<PropertyKey, unknown> =>
  typeof value === 'object' && value !== null;

function configuredOf(given: unknown): Configured | undefined {
  if (!isObject(given)) return undefined;
  if (typeof given.create === 'function') return { app: given as unknown as StreamApp, options: {} };
  return isObject(given.app) && typeof given.app.create === 'function'
    ? (given as unknown as Configured)
    : undefined;
}

function workerOf(given: unknown, role: Role): Worker {
  if (typeof given === 'function') return { run: given as Worker['run'], name: given.name };
  const isIterable = isObject(given) && (Symbol.iterator in given || Symbol.asyncIterator in given);
  if (isIterable && role === 'source') return { run: () => given };
  if (isObject(given) && typeof given.run === 'function') return given as unknown as Worker;
  throw new TypeError(`The ${role} of a pipe must be an app, a function, or an object with run().`);
}

function manage(worker: Worker, { onStart, onClose }: AppContext): void {
  onStart(async () => {
    await worker.setup?.();
    onClose(() => worker.cleanup?.());
  });
}

/** Sends values as they come. Those that come while a send is under way go together in the next. */
async function sendAll(items: Items<unknown>, wrap: Wrap, { emit, signal }: SourceRun): Promise<void> {
  let page: Message[] = [];
  let bytes = 0;
  let sending: Promise<void> | undefined;
  const send = async () => {
    await yieldToEventLoop();
    while (page.length > 0) {
      const full = page;
      [page, bytes] = [[], 0];
      await emit(full);
    }
    sending = undefined;
  };
  const isAsync = Symbol.asyncIterator in items;
  const iterator = isAsync ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  // A source that waits for its next value must not hold up a stop.
  let interrupt = (_end: IteratorResult<unknown>) => {};
  let isWaiting = false;
  signal.addEventListener('abort', () => interrupt({ done: true, value: undefined }));
  const next = () =>
    new Promise<IteratorResult<unknown>>((resolve, reject) => {
      [interrupt, isWaiting] = [resolve, true];
      Promise.resolve(iterator.next()).then((result) => {
        isWaiting = false;
        resolve(result);
      }, reject);
    });
  try {
    while (!signal.aborted) {
      const { done, value } = isAsync ? await next() : (iterator.next() as IteratorResult<unknown>);
      if (done) break;
      if (value === undefined) continue;
      const message = wrap(value, undefined);
      page.push(message);
      bytes += message.end - message.start;
      // A failed send stays in place, and is thrown by the next wait for it.
      if (!sending) (sending = send()).catch(() => {});
      if (page.length >= MAX_PAGE || bytes >= MAX_PAGE_BYTES) await sending;
    }
  } finally {
    // A generator ends only after the value that it is waiting for.
    const ended = Promise.resolve(iterator.return?.());
    if (isWaiting) ended.catch(() => {});
    else await ended;
    await sending;
  }
}

/** Starting it again would send its values twice. */
class SourceFailure extends PermanentError {}

export function failSource(cause: unknown): never {
  throw cause instanceof SourceFailure ? cause : new SourceFailure('The source failed.', { cause });
}

/** What the user's code threw. */
export const thrownBy = (error: unknown) => (error instanceof SourceFailure ? error.cause : error);

function plainSource(worker: Worker, wrap: Wrap, isFinite: true | undefined): StreamApp {
  return defineSource({
    name: worker.name || 'source',
    description: '',
    isFinite: () => isFinite,
    create(_options, context) {
      manage(worker, context);
      return async (run) => {
        try {
          await sendAll((await worker.run(run.signal as never)) as Items<unknown>, wrap, run);
        } catch (cause) {
          failSource(cause);
        }
      };
    },
  });
}

/** A sink is a processor that gives nothing: each value is tried alone, and none twice. */
function plainProcessor(worker: Worker, role: Role, wrap: Wrap): StreamApp {
  const one = (value: unknown, origin: Message) =>
    value === undefined || role === 'sink' ? undefined : wrap(value, origin);
  async function all(values: AsyncIterable<unknown>, origin: Message): Promise<Message[]> {
    const messages: Message[] = [];
    for await (const value of values) {
      const message = one(value, origin);
      if (message) messages.push(message);
    }
    return messages;
  }
  return defineProcessor({
    name: worker.name || role,
    description: '',
    create(_options, context) {
      manage(worker, context);
      return (message) => {
        const result = worker.run(valueOf(message) as never);
        if (!isObject(result)) return one(result, message);
        const kind = result[Symbol.toStringTag];
        if (kind === 'Generator')
          return Array.from(result as unknown as Generator).flatMap((value) => one(value, message) ?? []);
        if (kind === 'AsyncGenerator') return all(result as unknown as AsyncGenerator, message);
        return typeof result.then === 'function'
          ? Promise.resolve(result).then((value) => one(value, message))
          : one(result, message);
      };
    },
  });
}

export class JoinedSource implements Joined<never> {
  readonly join: Joined<never>['join'];

  constructor(join: Joined<never>['join']) {
    this.join = join;
  }
}

export function stepOf(given: unknown, role: Role, next?: unknown): Step {
  const configured = configuredOf(given);
  if (configured) {
    const { app, secondInput } = configured;
    const options = app.secondInput ? { with: 'second', ...configured.options } : configured.options;
    if (Boolean(app.secondInput) !== Boolean(secondInput))
      throw new TypeError(
        `"${app.name}" ${secondInput ? 'takes no' : 'needs a'} secondInput in the settings of configure().`,
      );
    if (app.type !== role)
      throw new TypeError(`"${app.name}" is a ${app.type}, but its place in the pipe needs a ${role}.`);
    const unknown = Object.keys(options).find((name) => !Object.hasOwn(app.options?.shape ?? {}, name));
    if (unknown) throw new TypeError(`The ${role} "${app.name}" has no option ${unknown}.`);
    const confirms = !REPEATABLE_SOURCES.has(app.name);
    return { ...configured, options: checkOptions(app, options), isPlain: false, confirms };
  }
  const wrap: Wrap = configuredOf(next) ? toMessage : (value, input) => new Carrier(value, input);
  if (given instanceof JoinedSource && role === 'source') return given.join(wrap);
  const worker = workerOf(given, role);
  const app =
    role === 'source'
      ? plainSource(worker, wrap, Array.isArray(given) || undefined)
      : plainProcessor(worker, role, wrap);
  return { app, options: {}, concurrency: worker.concurrency, isPlain: true, confirms: false };
}

export function stageOf(
  step: Step,
  label: string,
  links: { from?: string; second?: string; to?: string },
): LocalStage {
  const { app, options, concurrency = 1, isPlain } = step;
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new RangeError('Concurrency is a whole number from 1.');
  const spec = specBetween(app, label, { ...links, concurrency, ...(isPlain && { retry: ONE_ATTEMPT }) });
  return {
    app,
    options,
    spec: { ...spec, port: typeof options.port === 'number' ? options.port : undefined },
  };
}
