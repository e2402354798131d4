// Contestants that read Kafka topics and commit their results to another, exactly once.
import { join } from 'node:path';
import { mavenJar } from '../../test/services/rigs/maven.ts';
import type { Job } from '../harness/job.ts';
import type { Defer } from '../harness/scope.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { launchStage, TUNED_JVM } from './launch.ts';

export const PEERS = {
  'kafka-streams': { name: 'Kafka Streams', profile: 'streams' },
  flink: { name: 'Flink', profile: 'flink' },
};
export type PeerName = keyof typeof PEERS;

const PROJECT = join(import.meta.dirname, '..', 'peers', 'engines');
const JVM = [
  ...TUNED_JVM,
  // A compiler thread that ended would take the record of its CPU time with it.
  '-XX:-UseDynamicNumberOfCompilerThreads',
  '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
];

/** A JVM that runs one job at a time, and stays warm between them. */
export interface PeerJvm {
  pid: number;
  start(job: Job): Promise<unknown>;
  /** Stops the job cleanly. */
  stop(): Promise<unknown>;
  kill(): Promise<void>;
}

export const peerJar = (peer: PeerName) => mavenJar('engine-peer', PROJECT, [PEERS[peer].profile]);

export async function launchPeer(bench: BrokerBench, defer: Defer, peer: PeerName): Promise<PeerJvm> {
  const jar = await peerJar(peer);
  const { pid, remote, kill } = await launchStage(defer, PEERS[peer].name, (control) => [
    'java',
    ...JVM,
    `-Djava.io.tmpdir=${bench.directory}`,
    '-jar',
    jar,
    String(control),
  ]);
  return {
    pid,
    kill,
    start: (job) => remote.ask('start', JSON.stringify(job)),
    stop: () => remote.ask('stop'),
  };
}

/** Deploys stages between the `kafka` source and sink, and fails unless the server says that they are exact. */
export async function deployJob(
  { server }: BrokerBench,
  defer: Defer,
  { id, servers }: Job,
  shape: { topic: string; stages: string[]; tuned: boolean },
) {
  const kafka = `kafka --bootstrap-servers=${servers}`;
  const definition = [
    `in: ${kafka} --topics=${id}-${shape.topic}`,
    ...shape.stages,
    `out: ${kafka} --topic=${id}-results`,
  ].join(' | ');
  const tuning = { 'deployer.*.fuse': 'true', 'app.in.metadata-headers': 'false' };
  const info = await server.deploy(defer, definition, shape.tuned ? tuning : {});
  // The limit of a named destination is that its writer may repeat itself, which no contestant would notice.
  const limit = info.stages.at(-1)!.guarantee!.limits.find(({ at }) => !at.startsWith(':'));
  if (limit) throw new Error(`${definition} is not exact at ${limit.at}: ${limit.reason}`);
  return info;
}
