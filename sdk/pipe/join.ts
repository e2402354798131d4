// Several sources as one.
import type { Message } from '../../binders/message.ts';
import { Wakeup } from '../../binders/wakeup.ts';
import { pipe } from './pipe.ts';
import type { Items, Lifecycle, PipeSource } from './steps.ts';

type ValueOf<Source> =
  Source extends Items<infer Value>
    ? Value
    : Source extends ((signal: AbortSignal) => infer Result) | { run: (signal: AbortSignal) => infer Result }
      ? Awaited<Result> extends Items<infer Value>
        ? Value
        : never
      : Message;

type Joined<Value> = Lifecycle & { run: (signal: AbortSignal) => AsyncGenerator<Value> };

/** What one source has given and nobody has taken yet. */
interface Lane {
  values: unknown[];
  ended: boolean;
}

const MAX_WAITING = 256;

/**
 * Runs each source as a pipe of its own, which gives it its setup and cleanup. `take` gives the values that can be
 * sent now, or undefined at the end.
 */
function join<Value>(
  sources: PipeSource<unknown>[],
  take: (lanes: Lane[]) => Value[] | undefined,
): Joined<Value> {
  const running = new Set<Promise<unknown>>();
  async function* run(outer: AbortSignal): AsyncGenerator<Value> {
    const changed = new Wakeup();
    const stop = new AbortController();
    const signal = AbortSignal.any([outer, stop.signal]);
    signal.addEventListener('abort', () => changed.notify());
    let failure: { error: unknown } | undefined;
    const lanes = sources.map((source) => {
      const lane: Lane = { values: [], ended: false };
      const untilRoom = async () => {
        while (lane.values.length >= MAX_WAITING && !signal.aborted) await changed.wait();
      };
      const add = (value: unknown) => {
        lane.values.push(value);
        changed.notify();
        return lane.values.length >= MAX_WAITING ? untilRoom() : undefined;
      };
      const done = pipe(source, add)
        .run({ signal })
        .catch((error: unknown) => (failure ??= { error }));
      running.add(done);
      void done.then(() => {
        running.delete(done);
        lane.ended = true;
        changed.notify();
      });
      return lane;
    });
    try {
      for (let values = take(lanes); values && !signal.aborted; values = take(lanes)) {
        if (values.length > 0) changed.notify();
        else if (!failure) await changed.wait();
        yield* values;
        if (failure) break;
      }
    } finally {
      stop.abort();
      await Promise.all(running);
    }
    if (failure) throw failure.error;
  }
  return { run, cleanup: () => Promise.all(running) };
}

/** Gives a tuple of the next value of each source, until the shortest ends. */
export function zip<Sources extends PipeSource<unknown>[]>(
  ...sources: Sources
): Joined<{ [At in keyof Sources]: ValueOf<Sources[At]> }> {
  return join(sources, (lanes) => {
    if (lanes.length === 0 || lanes.some(({ values, ended }) => ended && values.length === 0))
      return undefined;
    const count = Math.min(...lanes.map(({ values }) => values.length));
    const columns = lanes.map(({ values }) => values.splice(0, count));
    return Array.from({ length: count }, (_, at) => columns.map((column) => column[at]) as never);
  });
}

/** Gives the values of all the sources as they come, each source's in its own order. */
export function merge<Sources extends PipeSource<unknown>[]>(
  ...sources: Sources
): Joined<ValueOf<Sources[number]>> {
  return join(sources, (lanes) => {
    if (lanes.every(({ values, ended }) => ended && values.length === 0)) return undefined;
    return lanes.flatMap(({ values }) => values.splice(0) as never[]);
  });
}
