// Nexmark's queries beside Kafka Streams and Flink, by the events that each handles in a CPU second.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../../connectors/kafka/offsets.ts';
import { Message } from '../../core/message.ts';
import { deployJob, launchPeer, type PeerJvm, type PeerName, PEERS } from '../contestants/engines.ts';
import { MILLRACE_FUSED } from '../contestants/millrace.ts';
import { type Input, type Job, openTopics } from '../harness/job.ts';
import { hashOf } from '../harness/ledger.ts';
import { median, row } from '../harness/rows.ts';
import { type Defer, scoped } from '../harness/scope.ts';
import { pidsOf } from '../harness/server.ts';
import type { BrokerBench } from '../harness/suite.ts';
import { cpuSeconds, javaCompilerSeconds, peakMegabytes, resetPeak } from '../harness/usage.ts';
import { type Burst, generateBursts, TAIL_MS } from '../nexmark/events.ts';
import { QUERIES, type Query, TABLE } from '../nexmark/queries.ts';

const EVENTS = 400_000;
const COMMIT_MS = 1000;
/** Results of the last part of a burst's tail may wait for the next burst. */
const UNSETTLED_MS = TAIL_MS / 2;

interface Contestant {
  name: string;
  /** Gives the ids of its processes. */
  start(defer: Defer, job: Job, query: Query): Promise<number[]>;
}

interface Figures {
  name: string;
  perCpuSecond: number;
  megabytes: number;
}

function millrace(bench: BrokerBench): Contestant {
  return {
    name: MILLRACE_FUSED,
    start: async (defer, job, query) =>
      pidsOf(
        await deployJob(bench, defer, job, {
          topic: query.topics[0]!,
          stages: query.stages(job),
          tuned: true,
        }),
      ),
  };
}

function peer(name: PeerName, jvm: PeerJvm): Contestant {
  return {
    name: PEERS[name].name,
    async start(defer, job) {
      resetPeak(jvm.pid);
      await jvm.start(job);
      defer(() => jvm.stop());
      return [jvm.pid];
    },
  };
}

/** Each event's JSON is made once, for all the queries that read it. */
function withJson(burst: Burst) {
  const encode = (events: object[]) => events.map((event) => Buffer.from(JSON.stringify(event)));
  const { people, auctions, bids } = burst;
  return { ...burst, json: { people: encode(people), auctions: encode(auctions), bids: encode(bids) } };
}

function inputsOf(query: Query, bursts: ReturnType<typeof withJson>[]): Input[] {
  const inputs = bursts.map((burst) => {
    const messages = query.topics.map((topic) => {
      const field = query.keys?.[topic];
      const keyOf = (event: object) => field && String(Reflect.get(event, field) ?? field);
      return [
        topic,
        burst.json[topic].map((json, at) => new Message(json, undefined, keyOf(burst[topic][at]!))),
      ];
    });
    return { messages: Object.fromEntries(messages), due: [] as number[], optional: [] as number[] };
  });
  const events = {
    people: bursts.flatMap(({ people }) => people),
    auctions: bursts.flatMap(({ auctions }) => auctions),
    bids: bursts.flatMap(({ bids }) => bids),
  };
  query.answer(events, (at, result) => {
    const index = bursts.findIndex(({ end }) => at <= end);
    if (index < 0) return;
    const list = at <= bursts[index]!.end - UNSETTLED_MS ? 'due' : 'optional';
    inputs[index]![list].push(hashOf(typeof result === 'string' ? result : JSON.stringify(result)));
  });
  if (inputs.some(({ due }) => due.length === 0)) throw new Error('A burst has no results. Raise --events.');
  return inputs;
}

/** The first burst only warms the job up. */
function measure(bench: BrokerBench, contestant: Contestant, id: string, query: Query, inputs: Input[]) {
  return scoped(async (defer): Promise<Figures> => {
    const topics = await openTopics(bench, defer, query.topics);
    const job = topics.job({ query: `q${id}`, table: tablePath(bench), commitMs: COMMIT_MS });
    const pids = await contestant.start(defer, job, query);
    const spent = () => cpuSeconds(pids) - javaCompilerSeconds(pids);
    const rates: number[] = [];
    for (const input of inputs) {
      let before = 0;
      await topics.feed(input, () => (before = spent()));
      await topics.results();
      const events = Object.values(input.messages).reduce((total, { length }) => total + length, 0);
      rates.push(events / (spent() - before));
    }
    return { name: contestant.name, perCpuSecond: median(rates.slice(1)), megabytes: peakMegabytes(pids) };
  });
}

const tablePath = ({ directory }: BrokerBench) => join(directory, 'side-input.json');

/** The targets are against the peer that handles more events. */
function rowsOf(scenario: string, ours: Figures, peers: Figures[]) {
  const place = { scenario, broker: 'kafka' };
  const best = Math.max(...peers.map(({ perCpuSecond }) => perCpuSecond));
  return (peers.length > 0 ? peers : [undefined]).flatMap((theirs) => {
    const against = theirs ? ` vs ${theirs.name}` : '';
    const isBest = theirs?.perCpuSecond === best;
    return [
      row(
        place,
        `events per CPU s${against}`,
        ours.perCpuSecond,
        theirs?.perCpuSecond,
        isBest ? '>= 2x' : null,
      ),
      row(place, `peak MB${against}`, ours.megabytes, theirs?.megabytes, isBest ? '<= 0.333x' : null),
    ];
  });
}

export function nexmarkSuite(bench: BrokerBench): Promise<void> {
  const { options, attempt, report } = bench;
  return scoped(async (defer) => {
    writeFileSync(tablePath(bench), JSON.stringify(TABLE));
    const peers: Contestant[] = [];
    for (const name of (Object.keys(PEERS) as PeerName[]).filter(bench.includes))
      peers.push(peer(name, await launchPeer(bench, defer, name)));
    const cold = new Set(peers);

    const queries = Object.entries<Query>(QUERIES).filter(([id]) => options.query?.includes(id) ?? true);
    for (const sharing of groupBy(queries, ([, { topics }]) => topics.join()).values()) {
      const { topics } = sharing[0]![1];
      const bursts = generateBursts(topics, options.events ?? EVENTS, 1 + options.runs).map(withJson);
      for (const [id, query] of sharing) {
        const scenario = `Nexmark ${id}, ${query.name}`;
        const inputs = inputsOf(query, bursts);
        const turn = (contestant: Contestant) =>
          attempt(`${scenario}: ${contestant.name}`, async () => {
            const warmUntil = performance.now() + options.warmUp * 1000;
            if (cold.delete(contestant))
              while (performance.now() < warmUntil) await measure(bench, contestant, id, query, inputs);
            return measure(bench, contestant, id, query, inputs);
          });
        const figures: (Figures | undefined)[] = [];
        for (const contestant of [millrace(bench), ...peers]) figures.push(await turn(contestant));
        // Without one of the peers, the target might be set by the weaker.
        if (figures.every((each) => each !== undefined))
          report(...rowsOf(scenario, figures[0]!, figures.slice(1)));
      }
    }
  });
}
