// The keyed count of the `state` suite, by Millrace and by Kafka Streams.
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JobTopics, openTopics } from '../harness/job.ts';
import type { Defer } from '../harness/scope.ts';
import { pidsOf } from '../harness/server.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { VISITS } from '../harness/visits.ts';
import { deployJob, launchPeer, type PeerJvm, PEERS } from './engines.ts';
import { MILLRACE } from './millrace.ts';

const EXIT_CHECK_MS = 5;

export interface Counter {
  name: string;
  topics: JobTopics;
  /** Of its first start. */
  pids: number[];
  /** Stops it cleanly, and gives what starts it again. */
  stop(disk: 'kept' | 'emptied'): Promise<() => Promise<unknown>>;
}

export async function millraceCounter(bench: BrokerBench, defer: Defer): Promise<Counter> {
  const { server } = bench;
  await server.registerProbes();
  const topics = await openTopics(bench, defer, [VISITS]);
  const stages = ['bench-count --key=payload.user'];
  const info = await deployJob(bench, defer, topics.job({ query: 'count' }), {
    topic: VISITS,
    stages,
    tuned: false,
  });
  const pids = pidsOf(info);
  return {
    name: MILLRACE,
    topics,
    pids,
    async stop(disk) {
      if (disk === 'kept') {
        const counting = pids[1]!;
        process.kill(counting, 'SIGTERM');
        while (existsSync(`/proc/${counting}`)) await sleep(EXIT_CHECK_MS);
        // The server starts it again by itself.
        return async () => {};
      }
      await server.client.streams.undeploy(info.name);
      while (!(await server.client.streams.info(info.name)).settled) await sleep(100);
      rmSync(join(server.dataDirectory, 'state-copies'), { recursive: true, force: true });
      return () => server.client.streams.deploy(info.name);
    },
  };
}

/** Kafka Streams keeps one JVM for all its jobs, until a restart replaces it. */
export async function streamsCounters(bench: BrokerBench, deferJvm: Defer) {
  const launch = () => launchPeer(bench, deferJvm, 'kafka-streams');
  let jvm: PeerJvm = await launch();
  return async (defer: Defer, commitMs: number): Promise<Counter> => {
    const topics = await openTopics(bench, defer, [VISITS]);
    const job = topics.job({ query: 'count', commitMs });
    await jvm.start(job);
    defer(() => jvm.stop());
    return {
      name: PEERS['kafka-streams'].name,
      topics,
      pids: [jvm.pid],
      async stop(disk) {
        await jvm.stop();
        await jvm.kill();
        if (disk === 'emptied') rmSync(job.directory, { recursive: true });
        return async () => (jvm = await launch()).start(job);
      },
    };
  };
}
