// A join sends its unmatched rows long after their times. Progress records say how long, but a named destination or a
// tap carries none. So the server asks the join, waits until all that it had sent by then has been read, and then tells
// the stage with the clock.
import { growthOf } from '../../../client/rates.ts';
import { type InputSpec, inputsOf, stageName, type StageSpec } from '../../../plan/spec.ts';
import type { Neighbours } from '../../../plan/streams/neighbours.ts';
import { LeaderLoop } from '../../leader-loop.ts';
import type { StreamContext } from '../context.ts';
import { stageBacklog } from '../inspect/info.ts';
import { liveView } from '../inspect/view.ts';
import { releasesOf } from '../releases/topology.ts';
import { type Reading, remembering } from './upstream.ts';

const INTERVAL_MS = 1000;

interface Hop {
  spec: StageSpec;
  input: InputSpec;
}

/** The joins that feed an input, and the links on the broker in between, from the joins down. */
interface Path {
  joins: StageSpec[];
  hops: Hop[];
}

/** A ceiling on its way down a path. */
interface Probe {
  ceiling: number;
  hop: number;
  /** What that hop's stage had before it when the probe came there. */
  reading?: Reading;
}

const keyOf = ({ spec, input }: Hop) => `${stageName(spec)} ${input.group.destination}`;

/** Undefined if no join feeds the input, or if progress records come from it. */
function pathTo(last: Hop, neighbours: Neighbours): Path | undefined {
  if (!last.spec.app.eventTime || (last.input.followsJoin && last.input.progress)) return undefined;
  const path: Path = { joins: [], hops: [] };
  const followsJoin = new Map([[stageName(last.spec), false]]);
  function visit(hop: Hop): boolean {
    let [isFed, isDirect] = [false, false];
    for (const { spec } of neighbours.writers(hop.input.group.destination, '', 'deployed')) {
      const { input, secondInput, app, output } = spec!;
      const name = stageName(spec!);
      if (!followsJoin.has(name)) {
        followsJoin.set(name, secondInput !== undefined);
        if (secondInput) path.joins.push(spec!);
        else if (input && !app.eventTime) followsJoin.set(name, visit({ spec: spec!, input }));
      }
      isFed ||= followsJoin.get(name)!;
      isDirect ||= output!.link.direct === true;
    }
    if (isFed && !isDirect) path.hops.push(hop);
    return isFed;
  }
  return visit(last) ? path : undefined;
}

/** One round of checks, which asks each stream once. */
function startCheck(context: StreamContext) {
  const viewOf = remembering((stream) => liveView(context.store.records.get(stream)!, context, true));
  const stageOf = async (spec: StageSpec) =>
    (await viewOf(spec.stream)).stages.find(({ stage }) => stageName(stage.spec) === stageName(spec));

  async function ceilingOf(join: StageSpec): Promise<number> {
    const { clocks = [], instances = [] } = (await stageOf(join)) ?? {};
    if (clocks.length === 0 || clocks.length < instances.length) return -Infinity;
    return Math.min(...clocks.map(({ ceiling }) => ceiling ?? -Infinity));
  }

  /** Moves the probe past each stage that has taken as many messages as were waiting for it. True once it is through. */
  async function advance(probe: Probe, { hops }: Path): Promise<boolean> {
    for (; probe.hop < hops.length; probe.hop++, probe.reading = undefined) {
      const { spec, input } = hops[probe.hop]!;
      const stage = await stageOf(spec);
      const backlog = await stageBacklog([input], await viewOf(spec.stream), context);
      if (!stage || !backlog) return false;
      if (backlog.messages === 0) continue;
      const { instances, backlog: waiting } = (probe.reading ??= {
        backlog: backlog.messages,
        instances: stage.instances,
      });
      // The counter of a stage with two inputs does not tell which of them it has read.
      const taken = spec.secondInput
        ? 0
        : growthOf(({ counters }) => counters?.received, instances, stage.instances);
      if (taken < waiting) return false;
    }
    return true;
  }

  const probe = async ({ joins }: Path): Promise<Probe> => ({
    ceiling: Math.min(...(await Promise.all(joins.map(ceilingOf)))),
    hop: 0,
  });
  return { probe, advance };
}

/** Keeps `context.ceilings` current, and calls `wake` for each stream whose orders change with it. */
export function watchJoins(context: StreamContext, wake: (stream: string) => void): void {
  const { server, store, ceilings } = context;
  const probes = new Map<string, Probe>();
  const loop = new LeaderLoop(server, 'Watching the joins before event-time stages', async () => {
    const paths = new Map<string, Path & { stream: string }>();
    for (const record of store.records.values()) {
      for (const { spec } of releasesOf(record).flatMap(({ stages }) => stages)) {
        for (const input of inputsOf(spec)) {
          const path = pathTo({ spec, input }, store.neighbours);
          if (path) paths.set(keyOf({ spec, input }), { ...path, stream: record.name });
        }
      }
    }
    for (const [key, { stream }] of ceilings) {
      if (paths.has(key)) continue;
      ceilings.delete(key);
      probes.delete(key);
      if (store.records.has(stream)) wake(stream);
    }
    const check = startCheck(context);
    const update = async ([key, path]: [string, Path & { stream: string }]) => {
      const probe = probes.get(key);
      if (probe && !(await check.advance(probe, path))) return;
      probes.set(key, await check.probe(path));
      const ceiling = probe && probe.ceiling > -Infinity ? probe.ceiling : null;
      if (ceilings.get(key)?.ceiling === ceiling) return;
      ceilings.set(key, { stream: path.stream, ceiling });
      wake(path.stream);
    };
    await Promise.all([...paths].map(update));
    return paths.size > 0 ? Date.now() + INTERVAL_MS : Infinity;
  });
  store.onChange(() => loop.wake());
  server.leadership.onChange(() => [ceilings, probes].forEach((each) => each.clear()));
}

/** See `StageOrder.ceilings`. */
export function ceilingsOf(spec: StageSpec, { ceilings, store }: StreamContext) {
  const entries = inputsOf(spec)
    .filter((input) => pathTo({ spec, input }, store.neighbours))
    .map(
      (input) => [input.group.destination, ceilings.get(keyOf({ spec, input }))?.ceiling ?? null] as const,
    );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
