import { connect } from 'amqplib';
import type { BareClient } from './client.ts';

const PREFETCH = 500;
const PROPERTIES = { persistent: true, contentType: 'application/json' };

export async function connectRabbit(url: string): Promise<BareClient> {
  const open = () => connect(url, { noDelay: true });
  const writer = await (await open()).createConfirmChannel();
  const publish = (queue: string, payload: Buffer) =>
    new Promise<void>((resolve, reject) => {
      writer.sendToQueue(queue, payload, PROPERTIES, (error) => (error ? reject(error) : resolve()));
    });
  return {
    send: (queue, payloads) => Promise.all(payloads.map((payload) => publish(queue, payload))),
    async consume(queue, handle) {
      const reader = await (await open()).createChannel();
      await reader.assertQueue(queue, { durable: true });
      await reader.prefetch(PREFETCH);
      await reader.consume(queue, async (message) => {
        await handle([{ bytes: () => message!.content, headers: message!.properties.headers }]);
        reader.ack(message!);
      });
    },
  };
}
