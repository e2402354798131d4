import { createRequire } from 'node:module';
import { connect } from 'node:net';
import kafkajs from 'kafkajs';
import type { BareClient } from './client.ts';

const MEGABYTE = 1024 * 1024;
const COMMIT_INTERVAL_MS = 100;
const HEADERS = { contentType: 'application/json' };

/** kafkajs sets a 1 ms timer for ever on an idle connection, which would cost every contestant CPU. */
function stopIdleSpinning(): void {
  const { prototype } = createRequire(import.meta.url)('kafkajs/src/network/requestQueue/index.js');
  const schedule = prototype.scheduleCheckPendingRequests;
  prototype.scheduleCheckPendingRequests = function (this: { pending: unknown[] }) {
    if (this.pending.length > 0) schedule.call(this);
  };
}

export async function connectKafka(url: string): Promise<BareClient> {
  stopIdleSpinning();
  const kafka = new kafkajs.Kafka({
    brokers: [new URL(url).host],
    logLevel: kafkajs.logLevel.ERROR,
    socketFactory: ({ host, port, onConnect }) => connect({ host, port, noDelay: true }, onConnect),
  });
  const producer = kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  return {
    send: (topic, payloads) =>
      producer.send({
        topic,
        acks: -1,
        messages: payloads.map((value) => ({ value, partition: 0, headers: HEADERS })),
      }),
    async consume(topic, handle) {
      const admin = kafka.admin();
      const configEntries = [{ name: 'max.message.bytes', value: String(8 * MEGABYTE) }];
      await admin.createTopics({
        topics: [{ topic, numPartitions: 1, configEntries }],
        waitForLeaders: false,
      });
      await admin.disconnect();
      const consumer = kafka.consumer({
        groupId: topic,
        maxBytesPerPartition: 3 * MEGABYTE,
        maxWaitTimeInMs: 500,
      });
      await consumer.subscribe({ topic, fromBeginning: true });
      let [done, committed] = ['0', '0'];
      // A commit after each batch would hold up the next fetch.
      await consumer.run({
        autoCommit: false,
        eachBatch: async ({ batch }) => {
          await handle(
            batch.messages.map(({ value, key, headers }) => ({
              bytes: () => value!,
              key: key?.toString(),
              headers: { traceparent: headers?.traceparent?.toString() },
            })),
          );
          done = String(Number(batch.lastOffset()) + 1);
        },
      });
      setInterval(() => {
        if (done !== committed)
          void consumer.commitOffsets([{ topic, partition: 0, offset: (committed = done) }]);
      }, COMMIT_INTERVAL_MS);
    },
  };
}
