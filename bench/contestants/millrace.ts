import { burst, type Contestant, remoteSource } from '../harness/contest.ts';
import { createLoad } from '../harness/load.ts';
import { httpSource } from '../harness/poster.ts';
import { openRemote } from '../harness/remote.ts';
import type { Defer } from '../harness/scope.ts';
import { pidsOf } from '../harness/server.ts';
import type { BrokerBench } from '../harness/suite.ts';
import type { Work } from '../harness/work.ts';

export const MILLRACE = 'Millrace';
export const MILLRACE_PLAIN = 'Millrace on plain links';
export const MILLRACE_FUSED = 'Millrace, fused';
const NAMES: Record<string, string> = { packed: MILLRACE, plain: MILLRACE_PLAIN, fused: MILLRACE_FUSED };
/** V8 compiles hot code far sooner than the JVM does. */
const SHARE_OF_WARM_UP = 0.2;

interface Shape {
  work: Work;
  wire?: string;
  taps?: number;
  /** Of the processor. */
  instances?: number;
}

/** Deploys with these producers' links in a wire form, or `fused`. */
export function linkProperties(wire: string, producers: string[]): Record<string, string> {
  if (wire === 'fused') return { 'deployer.*.fuse': 'true' };
  return Object.fromEntries(producers.map((label) => [`app.${label}.producer.wire`, wire]));
}

async function prepare(
  { server, options }: BrokerBench,
  defer: Defer,
  { work, wire = 'packed', instances = 1 }: Shape,
) {
  await server.registerProbes();
  const name = NAMES[wire]!;
  const [source, sink] = [
    await openRemote(defer, `${name}'s source`),
    await openRemote(defer, `${name}'s sink`),
  ];
  const stream = await server.create(
    defer,
    `bench-source --control=${source.port} | work: ${work.stage} | bench-sink --control=${sink.port}`,
  );
  const contestant: Contestant = {
    name,
    pids: [],
    source: remoteSource(source),
    sinks: [sink],
    warmUp: options.warmUp * SHARE_OF_WARM_UP * Math.sqrt(instances),
  };
  const deploy = () =>
    server.client.streams.deploy(stream, {
      ...linkProperties(wire, ['bench-source', 'work']),
      'deployer.work.count': String(instances),
    });
  return { stream, contestant, deploy };
}

/** A built-in processor between the two probes, deployed through the server. */
export async function millraceStream(bench: BrokerBench, defer: Defer, shape: Shape): Promise<Contestant> {
  const { stream, contestant, deploy } = await prepare(bench, defer, shape);
  await deploy();
  contestant.pids.push(...pidsOf(await bench.server.running(stream)));
  for (let tap = 0; tap < (shape.taps ?? 0); tap++) {
    const sink = await openRemote(defer, `${contestant.name}'s tap`);
    contestant.pids.push(
      ...pidsOf(await bench.server.deploy(defer, `:${stream}.work > bench-sink --control=${sink.port}`)),
    );
    contestant.sinks.push(sink);
  }
  return contestant;
}

/** Milliseconds from the deploy call until a message has passed all three stages. */
export async function millraceFirstMessage(bench: BrokerBench, defer: Defer): Promise<number> {
  const load = createLoad(bench.directory, 100);
  const { contestant, deploy } = await prepare(bench, defer, load);
  const start = performance.now();
  await deploy();
  await contestant.source.load(load);
  await burst(contestant, load, 1);
  return performance.now() - start;
}

export async function millraceIngest(
  { server, options }: BrokerBench,
  defer: Defer,
  connections: number,
): Promise<Contestant> {
  await server.registerProbes();
  const sink = await openRemote(defer, `${MILLRACE}'s sink`);
  const info = await server.deploy(
    defer,
    `http --mapped-request-headers=key | bench-sink --control=${sink.port}`,
  );
  const { port } = new URL(info.stages[0]!.instances[0]!.attributes.url!);
  return {
    name: MILLRACE,
    pids: pidsOf(info),
    source: httpSource(Number(port), connections),
    sinks: [sink],
    warmUp: options.warmUp * SHARE_OF_WARM_UP,
  };
}
