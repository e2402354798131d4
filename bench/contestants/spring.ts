import { join } from 'node:path';
import { mavenJar } from '../../test/services/rigs/maven.ts';
import { freePort } from '../../test/services/rigs/process.ts';
import { type Contestant, remoteSource } from '../harness/contest.ts';
import { IRREGULAR, type Load } from '../harness/load.ts';
import { httpSource } from '../harness/poster.ts';
import type { Remote } from '../harness/remote.ts';
import type { Defer } from '../harness/scope.ts';
import { uniqueName } from '../harness/server.ts';
import type { Broker, BrokerBench } from '../harness/suite.ts';
import { launchStage, TUNED_JVM } from './launch.ts';

export const SPRING_DEFAULTS = "Spring's defaults";
export const SPRING_TUNED = 'Spring tuned';
/** On Kafka, `SPRING_TUNED` already writes one message a record. */
export const SPRING_UNBATCHED = 'Spring tuned, a message a record';
export type SpringVariant = typeof SPRING_DEFAULTS | typeof SPRING_TUNED | typeof SPRING_UNBATCHED;

const PROJECT = join(import.meta.dirname, '..', 'peers', 'spring');

type Properties = Record<string, string | number | boolean>;

interface Ends {
  input?: { destination: string; group: string };
  output?: string;
  httpPort?: number;
}

export interface SpringStream extends Contestant {
  /** Until all of its JVMs had started. */
  startMs: number;
  choose(load: Load): Promise<unknown>;
}

const under = (prefix: string, properties: Properties): Properties =>
  Object.fromEntries(Object.entries(properties).map(([name, value]) => [`${prefix}.${name}`, value]));

/** Of two words, as SCDF and Millrace name a link. RabbitMQ matches a routing key word by word. */
const linkName = () => `${uniqueName()}.stage`;

const jarFor = (broker: Broker, web = false) =>
  mavenJar('spring-peer', PROJECT, web ? [broker.name, 'web'] : [broker.name]);

const compressionOf = (writers: Remote[]): Contestant['compression'] => ({
  kinds: ['none', 'lz4', 'zstd'],
  use: (kind) => Promise.all(writers.map((writer) => writer.ask('compress', kind))),
});

function connection({ name, url }: Broker): Properties {
  if (name === 'rabbit') return { 'spring.rabbitmq.addresses': url! };
  return under('spring.cloud.stream.kafka', {
    'binder.brokers': new URL(url!).host,
    // More than a burst, so that only what has been read is deleted.
    'bindings.input.consumer.topic.properties.retention.bytes': 1e9,
  });
}

function bindings(variant: SpringVariant, { input, output }: Ends): Properties {
  const isTuned = variant !== SPRING_DEFAULTS;
  const [single, batch] = output ? ['processor', 'batchProcessor'] : ['sink', 'batchSink'];
  const name = isTuned ? batch : single;
  return under('spring.cloud', {
    ...(input
      ? {
          'function.definition': name,
          [`stream.function.bindings.${name}-in-0`]: 'input',
          ...under('stream.bindings.input', input),
        }
      : { 'stream.function.autodetect': false }),
    ...(output &&
      !isTuned && {
        ...(input
          ? { [`stream.function.bindings.${name}-out-0`]: 'output' }
          : { 'stream.output-bindings': 'output' }),
        'stream.bindings.output.destination': output,
      }),
  });
}

function tuning(broker: Broker, variant: SpringVariant, { output, httpPort }: Ends): Properties {
  const batching = variant === SPRING_TUNED;
  const common = {
    ...under('spring.cloud.stream.bindings.input.consumer', {
      'batch-mode': true,
      'use-native-decoding': true,
    }),
    ...(output && { 'bench.output': output }),
  };
  if (broker.name === 'kafka') {
    return {
      ...common,
      // Batches are flushed when complete, and a sender that waits for its answer gains nothing from lingering.
      'bench.linger': httpPort ? 0 : 5,
      ...under('spring.cloud.stream.kafka.bindings.input.consumer', {
        'configuration.max.poll.records': 5000,
        'converter-bean-name': 'kafkaInput',
      }),
    };
  }
  return {
    ...common,
    'bench.batching': batching,
    'spring.rabbitmq.publisher-confirm-type': 'correlated',
    'spring.rabbitmq.cache.channel.size': 512,
    'spring.cloud.stream.bindings.input.consumer.concurrency': output ? 4 : 1,
    ...under(
      'spring.cloud.stream.rabbit.bindings.input.consumer',
      batching
        ? { prefetch: 32 }
        : { prefetch: 1000, 'enable-batching': true, 'batch-size': 250, 'receive-timeout': 20 },
    ),
  };
}

function springStage({ broker }: BrokerBench, defer: Defer, jar: string, variant: SpringVariant, ends: Ends) {
  const isTuned = variant !== SPRING_DEFAULTS;
  const properties = {
    ...connection(broker),
    ...bindings(variant, ends),
    ...(isTuned && tuning(broker, variant, ends)),
    ...(ends.httpPort
      ? under('server', { port: ends.httpPort, address: '127.0.0.1' })
      : { 'spring.main.web-application-type': 'none' }),
  };
  return launchStage(defer, `A stage of ${variant}`, (control) => [
    'java',
    ...(isTuned ? TUNED_JVM : []),
    '-jar',
    jar,
    ...Object.entries({ ...properties, 'bench.control': control }).map(
      ([name, value]) => `--${name}=${value}`,
    ),
  ]);
}

/** A Boot process for the source, the processor, the sink and each tap. They take any work and any payload. */
export async function springStream(
  bench: BrokerBench,
  defer: Defer,
  variant: SpringVariant,
  taps = 0,
): Promise<SpringStream> {
  const jar = await jarFor(bench.broker);
  const [first, second] = [linkName(), linkName()];
  const reading = (destination: string) => ({ destination, group: uniqueName() });
  const all: Ends[] = [
    { output: first },
    { input: reading(first), output: second },
    ...Array.from({ length: 1 + taps }, () => ({ input: reading(second) })),
  ];
  const start = performance.now();
  const stages = await Promise.all(all.map((ends) => springStage(bench, defer, jar, variant, ends)));
  const [source, processor, ...sinks] = stages.map(({ remote }) => remote);
  const stream: SpringStream = {
    name: variant,
    pids: stages.map(({ pid }) => pid),
    source: remoteSource(source!),
    sinks,
    warmUp: bench.options.warmUp,
    startMs: performance.now() - start,
    compression: variant === SPRING_TUNED ? compressionOf([source!, processor!]) : undefined,
    choose({ workName, payloads }) {
      // Most of its code is hot already, but not that of the new work.
      stream.warmUp = Math.max(stream.warmUp, bench.options.warmUp / 4);
      return processor!.ask('work', workName, payloads === IRREGULAR);
    },
  };
  return stream;
}

export async function springIngest(
  bench: BrokerBench,
  defer: Defer,
  connections: number,
): Promise<Contestant> {
  const [webJar, jar] = [await jarFor(bench.broker, true), await jarFor(bench.broker)];
  const [destination, httpPort] = [linkName(), await freePort()];
  const [source, sink] = await Promise.all([
    springStage(bench, defer, webJar, SPRING_UNBATCHED, { output: destination, httpPort }),
    springStage(bench, defer, jar, SPRING_UNBATCHED, { input: { destination, group: uniqueName() } }),
  ]);
  return {
    name: SPRING_TUNED,
    pids: [source.pid, sink.pid],
    source: httpSource(httpPort, connections),
    sinks: [sink.remote],
    compression: bench.broker.name === 'kafka' ? compressionOf([source.remote]) : undefined,
    warmUp: bench.options.warmUp,
  };
}
