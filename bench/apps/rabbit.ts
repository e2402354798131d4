import { type ConfirmChannel, connect } from 'amqplib';
import sink from '../../apps/sinks/rabbit.ts';
import source from '../../apps/sources/rabbit.ts';
import { startRabbit } from '../../test/services/rigs/rabbit.ts';
import { backlogRate, handlingRate } from './support/stage.ts';
import { arrivalRate, batchesOf, caseOn, orders, rateOf, type Rates } from './support/timing.ts';

const COUNT = 20_000;
const QUEUE = 'orders';

async function fill(channel: ConfirmChannel, payloads: string[]): Promise<void> {
  for (const batch of batchesOf(payloads, 5000)) {
    for (const payload of batch) channel.sendToQueue(QUEUE, Buffer.from(payload), { persistent: true });
    await channel.waitForConfirms();
  }
}

const onQueue = (
  app: string,
  measure: (channel: ConfirmChannel, addresses: string, payloads: string[]) => Promise<Rates>,
) =>
  caseOn(app, startRabbit, async ({ url }) => {
    const connection = await connect(url);
    const channel = await connection.createConfirmChannel();
    await channel.assertQueue(QUEUE);
    return measure(channel, url, orders(COUNT)).finally(() => connection.close());
  });

export const cases = [
  onQueue('rabbit sink', async (channel, addresses, payloads) => ({
    bare: await rateOf(COUNT, () => fill(channel, payloads)),
    millrace: await handlingRate(sink, { addresses, routingKey: QUEUE }, payloads),
  })),
  onQueue('rabbit source', async (channel, addresses, payloads) => {
    await fill(channel, payloads);
    const millrace = await backlogRate(source, { addresses, queues: QUEUE }, COUNT);
    await fill(channel, payloads);
    let read = 0;
    await channel.prefetch(2048);
    await channel.consume(QUEUE, (message) => ++read % 500 === 0 && channel.ack(message!, true));
    return { millrace, bare: await arrivalRate(COUNT, () => read) };
  }),
];
