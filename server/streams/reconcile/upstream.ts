// Event time moves on with the wall clock when input is quiet. Where a link carries no progress records, a stage cannot
// tell quiet from a writer that is held up, so the server finds out and says so in the stage's order.
import { growthOf } from '../../../client/rates.ts';
import type { InstanceInfo } from '../../../client/schemas/runtime.ts';
import { inputsOf, stageName } from '../../../plan/spec.ts';
import { destinationsWithoutProgress } from '../../../plan/streams/progress.ts';
import { LeaderLoop } from '../../leader-loop.ts';
import type { StreamContext } from '../context.ts';
import { stageBacklog } from '../inspect/info.ts';
import type { StageView } from '../inspect/status.ts';
import { type LiveView, liveView } from '../inspect/view.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { releasesOf } from '../releases/topology.ts';

const INTERVAL_MS = 1000;

/** A stage's backlog and counters at one check. */
export interface Reading {
  backlog: number;
  instances: InstanceInfo[];
}

/** Why the stage is not sending what it could, as the end of a sentence. */
export function whyHeldUp({ stage, instances }: StageView): string | undefined {
  if (stage.spec.count === 0) return 'is scaled to 0';
  if (instances.some(({ state }) => state !== 'deployed')) return 'is not running';
  if (instances.some(({ phase }) => phase === 'paused')) return 'is paused';
  return instances.some(({ reason }) => reason) ? 'is waiting' : undefined;
}

/** A backlog is only temporary if the stage has since taken as many messages as were waiting at the last check. */
export function hasLastingBacklog(now: Reading, before: Reading | undefined): boolean {
  if (now.backlog === 0 || !before) return now.backlog > 0;
  return growthOf(({ counters }) => counters?.received, before.instances, now.instances) < before.backlog;
}

export function remembering<Value>(compute: (key: string) => Value): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key)!;
}

/** One round of checks, which asks each stream and each stage once. */
class Check {
  readonly readings = new Map<string, Reading>();
  readonly #before: ReadonlyMap<string, Reading>;
  readonly #context: StreamContext;
  readonly #reasons = new Map<StageView, Promise<string | undefined>>();
  readonly #viewOf = remembering((stream) =>
    liveView(this.#context.store.records.get(stream)!, this.#context, true),
  );

  constructor(before: ReadonlyMap<string, Reading>, context: StreamContext) {
    this.#before = before;
    this.#context = context;
  }

  /** Follows the writers upstream, through other streams too, to the first that is busy. */
  async whyBusy(destination: string): Promise<string | undefined> {
    const { neighbours, records } = this.#context.store;
    const destinations = new Set([destination]);
    for (const each of destinations) {
      for (const stream of neighbours.producers(each)) {
        if (records.get(stream)?.intent.paused) return `Stream "${stream}" is paused.`;
        const view = await this.#viewOf(stream);
        const writers = view.stages.filter(({ stage }) => stage.spec.output?.link.destination === each);
        const isStopping = !records.get(stream)?.intent.current;
        if (isStopping && writers.length > 0) return `Stream "${stream}" is still draining.`;
        if (!isStopping && writers.length === 0) return `Stream "${stream}" is not running as planned yet.`;
        for (const writer of writers) {
          const { spec } = writer.stage;
          if (!this.#reasons.has(writer)) this.#reasons.set(writer, this.#reasonOf(writer, view));
          const reason = await this.#reasons.get(writer);
          if (reason) return `"${spec.label}" of stream "${stream}" ${reason}.`;
          for (const { group } of inputsOf(spec)) destinations.add(group.destination);
        }
      }
    }
    return undefined;
  }

  async #reasonOf(writer: StageView, view: LiveView): Promise<string | undefined> {
    const { spec } = writer.stage;
    const heldUp = whyHeldUp(writer);
    if (heldUp ?? !spec.input) return heldUp;
    const backlog = await stageBacklog(inputsOf(spec), view, this.#context);
    if (!backlog) return 'has a backlog that the broker does not tell';
    const reading = { backlog: backlog.messages, instances: writer.instances };
    this.readings.set(stageName(spec), reading);
    return hasLastingBacklog(reading, this.#before.get(stageName(spec))) ? 'has a backlog' : undefined;
  }
}

const watchedBy = (record: StreamRecord) =>
  releasesOf(record).flatMap(({ stages }) => stages.flatMap(({ spec }) => destinationsWithoutProgress(spec)));

/** Keeps `context.busyWriters` current, and calls `wake` for each stream whose orders change with it. */
export function watchWriters(context: StreamContext, wake: (stream: string) => void): void {
  const { server, store, busyWriters } = context;
  let readings: ReadonlyMap<string, Reading> = new Map();
  const loop = new LeaderLoop(server, 'Watching the writers of event-time stages', async () => {
    const readers = new Map<string, string[]>();
    for (const record of store.records.values())
      for (const each of watchedBy(record)) readers.set(each, [...(readers.get(each) ?? []), record.name]);
    for (const destination of busyWriters.keys())
      if (!readers.has(destination)) busyWriters.delete(destination);

    const check = new Check(readings, context);
    const update = async ([destination, streams]: [string, string[]]) => {
      const reason = await check.whyBusy(destination);
      if (busyWriters.has(destination) && busyWriters.get(destination) === reason) return;
      busyWriters.set(destination, reason);
      streams.forEach(wake);
    };
    await Promise.all([...readers].map(update));
    ({ readings } = check);
    return readers.size > 0 ? Date.now() + INTERVAL_MS : Infinity;
  });
  store.onChange(() => loop.wake());
  server.leadership.onChange(() => busyWriters.clear());
}

/** Until a destination has been checked, any writer of it counts as busy. */
export function busyWriterOf(destination: string, { busyWriters, store }: StreamContext): string | undefined {
  if (busyWriters.has(destination)) return busyWriters.get(destination);
  return store.neighbours.producers(destination).length > 0
    ? 'Its writers have not been checked yet.'
    : undefined;
}
