import type { Socket } from 'node:net';
import { connectAsync, type IClientOptions } from 'mqtt';
import sink from '../../apps/sinks/mqtt.ts';
import source from '../../apps/sources/mqtt.ts';
import { MQTT_LOGIN, startMosquitto } from '../../test/services/rigs/mosquitto.ts';
import { backlogRate, handlingRate, withStage } from './support/stage.ts';
import { arrivalRate, caseOn, orders, rateOf, until } from './support/timing.ts';

const COUNT = 20_000;
/** The most that Mosquitto allows a publisher to leave unconfirmed. */
const WINDOW = 20;
const topic = 'orders';
const brokerAt = (port: number) => ({ url: `tcp://127.0.0.1:${port}`, ...MQTT_LOGIN });

async function publishRate(port: number, payloads: string[]): Promise<number> {
  const client = await connectAsync(brokerAt(port).url, { ...MQTT_LOGIN, protocolVersion: 5 });
  (client.stream as Socket).setNoDelay(true);
  const queue = payloads.values();
  const publish = async () => {
    for (const payload of queue) await client.publishAsync(topic, payload, { qos: 1 });
  };
  return rateOf(COUNT, () => Promise.all(Array.from({ length: WINDOW }, publish))).finally(() =>
    client.endAsync(),
  );
}

export const cases = [
  caseOn('mqtt sink', startMosquitto, async ({ port }) => ({
    bare: await publishRate(port, orders(COUNT)),
    millrace: await handlingRate(sink, { ...brokerAt(port), topic }, orders(COUNT)),
  })),
  caseOn('mqtt source', startMosquitto, async ({ port }) => {
    const options = { ...brokerAt(port), topics: topic };
    const properties = { sessionExpiryInterval: 600, receiveMaximum: 4096 };
    const session: IClientOptions = {
      ...MQTT_LOGIN,
      protocolVersion: 5,
      clientId: 'bare',
      clean: false,
      properties,
    };
    await withStage(source, options, ({ log }) => until(() => log.join().includes('Subscribed')));
    const client = await connectAsync(options.url, session);
    await client.subscribeAsync(topic, { qos: 1 });
    await client.endAsync();
    await publishRate(port, orders(COUNT));

    const millrace = await backlogRate(source, options, COUNT);
    let read = 0;
    client.on('message', () => read++).reconnect();
    return { millrace, bare: await arrivalRate(COUNT, () => read).finally(() => client.endAsync()) };
  }),
];
