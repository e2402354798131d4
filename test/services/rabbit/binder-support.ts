import { connect, type Message, type Options } from 'amqplib';
import { onTestFinished } from 'vitest';
import { binderContract, type BinderFixture } from '../../contracts/binder.ts';
import { WITHOUT_REWIND } from '../../contracts/binder-rewind.ts';
import { openScene } from '../../contracts/binder-scene.ts';
import { type Proxy, startProxy } from '../rigs/proxy.ts';

/** A proxy in front of the broker, and the URL that leads through it. */
export async function proxied(url: string): Promise<{ proxy: Proxy; url: string }> {
  const address = new URL(url);
  const proxy = await startProxy({ host: address.hostname, port: Number(address.port) || 5672 });
  address.host = `127.0.0.1:${proxy.port}`;
  return { proxy, url: address.href };
}

/** The contract on classic and quorum queues. Its outage is the network's: binder-faults.test.ts crashes the broker. */
export function rabbitContracts(name: string, brokerUrl: () => string): void {
  async function start(replication?: number): Promise<BinderFixture> {
    const { proxy, url } = await proxied(brokerUrl());
    return {
      settings: { url, provision: true, replication },
      cutConnections: async () => proxy.cut(),
      async restart(whileDown) {
        proxy.refuse();
        await whileDown().finally(() => proxy.accept());
      },
      stop: () => proxy.stop(),
    };
  }

  binderContract(name, () => start(), WITHOUT_REWIND);
  binderContract(`${name} quorum`, () => start(3), WITHOUT_REWIND);
}

/** A scene of the contract, with a bare AMQP client as its neighbour. */
export async function sceneWithNeighbour(url: string) {
  const connection = await connect(url, { noDelay: true });
  connection.on('error', () => {});
  onTestFinished(() => connection.close().catch(() => {}));
  const bare = await connection.createConfirmChannel();
  const scene = await openScene({ settings: { url, provision: true } });
  const exchange = scene.link.destination;

  return {
    ...scene,
    bare,
    exchange,
    queue: `${exchange}.${scene.group.name}`,
    publish: async (content: string | Buffer, options?: Options.Publish) => {
      bare.publish(exchange, exchange, Buffer.from(content), options);
      await bare.waitForConfirms();
    },
    /** Fills with what arrives in the queue. */
    consume: async (queue: string) => {
      const messages: Message[] = [];
      await bare.consume(queue, (message) => message && messages.push(message), { noAck: true });
      return messages;
    },
    depth: async (queue: string) => (await bare.checkQueue(queue)).messageCount,
    /** Runs a request that may close its channel, and gives the broker's reply code, or 200. */
    replyTo: async (request: (channel: typeof bare) => Promise<unknown>) => {
      const channel = await connection.createConfirmChannel();
      channel.on('error', () => {});
      return request(channel).then(
        () => 200,
        (error) => error.code,
      );
    },
  };
}

export const bodies = (messages: Message[]) => messages.map(({ content }) => content.toString());
