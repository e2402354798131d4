import kafkajs from 'kafkajs';
import sink from '../../apps/sinks/kafka.ts';
import source from '../../apps/sources/kafka.ts';
import { type KafkaRig, startKafka } from '../../test/services/rigs/kafka.ts';
import { backlogRate, handlingRate } from './support/stage.ts';
import { arrivalRate, caseOn, linesOf, loopRate, orders } from './support/timing.ts';

const COUNT = 150_000;
const topic = 'orders';
const start = () => startKafka({ fullSpeed: true });

/** Fills the topic through kafkajs, which also warms the broker. */
async function filled({ url }: KafkaRig) {
  const bootstrapServers = new URL(url).host;
  const kafka = new kafkajs.Kafka({ brokers: [bootstrapServers], logLevel: kafkajs.logLevel.NOTHING });
  const [admin, producer] = [
    kafka.admin(),
    kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner }),
  ];
  await admin.createTopics({ topics: [{ topic }], waitForLeaders: false }).finally(() => admin.disconnect());
  await producer.connect();
  const payloads = orders(COUNT);
  const produce = (page: Buffer) =>
    producer.send({ topic, messages: linesOf(page).map((value) => ({ value })) });
  const produced = await loopRate(payloads, produce, 3000).finally(() => producer.disconnect());
  return { kafka, bootstrapServers, payloads, produced };
}

export const cases = [
  caseOn('kafka sink', start, async (rig) => {
    const { bootstrapServers, payloads, produced } = await filled(rig);
    return { millrace: await handlingRate(sink, { bootstrapServers, topic }, payloads), bare: produced };
  }),
  caseOn('kafka source', start, async (rig) => {
    const { kafka, bootstrapServers } = await filled(rig);
    const consumer = kafka.consumer({ groupId: 'bare', maxWaitTimeInMs: 100 });
    let read = 0;
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({
      async eachBatch({ batch: { messages, partition } }) {
        // The source passes each record's place on as headers.
        const places = messages.map(({ offset, timestamp }) => ({ topic, partition, offset, timestamp }));
        Buffer.concat([Buffer.from(JSON.stringify(places)), ...messages.map(({ value }) => value!)]);
        read += messages.length;
      },
    });
    const bare = await arrivalRate(COUNT, () => read).finally(() => consumer.disconnect());
    return { millrace: await backlogRate(source, { bootstrapServers, topics: topic }, COUNT), bare };
  }),
];
