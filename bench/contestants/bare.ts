import { join } from 'node:path';
import { run } from '../../test/services/rigs/process.ts';
import { type Contestant, remoteSource } from '../harness/contest.ts';
import type { Defer } from '../harness/scope.ts';
import { uniqueName } from '../harness/server.ts';
import type { BrokerBench, Options } from '../harness/suite.ts';
import { launchStage } from './launch.ts';

export const BARE = 'a bare client loop';

const script = (name: string) => [
  '--import',
  import.meta.resolve('tsx'),
  join(import.meta.dirname, '..', 'peers', 'bare', name),
];

/** It creates its input, so start a reader before its writer. */
export function bareStage({ broker }: BrokerBench, defer: Defer, ends: { input?: string; output?: string }) {
  const flags = Object.entries({ url: broker.url, ...ends }).map(([name, value]) => `--${name}=${value}`);
  return launchStage(defer, `A stage of ${BARE}`, (control) => [
    process.execPath,
    ...script('stage.ts'),
    ...flags,
    `--control=${control}`,
  ]);
}

/** Three processes that pass messages on with kafkajs or amqplib alone. */
export async function bareStream(bench: BrokerBench, defer: Defer): Promise<Contestant> {
  const [first, second] = [uniqueName(), uniqueName()];
  const stages = await Promise.all(
    [{ output: first }, { input: first, output: second }, { input: second }].map((ends) =>
      bareStage(bench, defer, ends),
    ),
  );
  return {
    name: BARE,
    pids: stages.map(({ pid }) => pid),
    source: remoteSource(stages[0]!.remote),
    sinks: [stages[2]!.remote],
    warmUp: bench.options.warmUp / 10,
  };
}

/** Messages a second in each run of one process that only parses, changes and serialises. */
export async function bareJsonLoop(size: number, { runs, seconds }: Options): Promise<number[]> {
  return JSON.parse(
    await run(process.execPath, [...script('json-loop.ts'), ...[size, runs, seconds].map(String)]),
  );
}
