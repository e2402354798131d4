// What a real Spring Cloud Stream app must do beside Millrace's own, on either broker.
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { cliFor } from '../../support/cli.ts';
import { RECORDER, streamScene, useStreamServer } from '../../support/streams.ts';
import { springProbeJar } from '../rigs/spring.ts';

/** These tests start many JVMs and give each a few messages. */
const QUICK_START = { 'deployer.probe.local.javaOpts': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' };

const TYPED = String.raw`myText='grüß' \n myInt=7 \n myLong=5000000000L \n myDouble=1.5 \n myBoolean=true \n myList={1,2}`;
const KEYS = ['a', 'b', 'c', 'order-17', 'customer/4711', 'polygenelubricants', 'zzzzzzzzzz', 'Zürich', '😀'];

export function springScenarios(
  binder: 'kafka' | 'rabbit',
  start: () => Promise<{ url: string; stop(): Promise<void> }>,
) {
  let broker: Awaited<ReturnType<typeof start>>;
  let uri: string;
  beforeAll(async () => {
    uri = pathToFileURL(await springProbeJar(binder)).href;
    broker = await start();
  });
  afterAll(() => broker?.stop());
  const server = useStreamServer(() => ({ broker: broker.url }));
  beforeAll(async () => {
    const { apps } = server.client;
    await apps.register({ type: 'processor', name: 'probe', uri });
    await apps.register({ type: 'sink', name: 'probe', uri });
    await apps.register({ ...RECORDER, uri: new URL('message-sink.mjs', import.meta.url).href, force: true });
  });

  async function deploy(definition: (recorder: string) => string, properties = {}) {
    const stream = streamScene(server);
    const { name } = stream;
    await server.client.streams.create({ name, definition: definition(stream.recorder) });
    await server.client.streams.deploy(name, properties);
    const logs = async (label: string) =>
      Object.values(await server.client.streams.logs(name, { label, lines: 500 })).join('');
    await expect.poll(async () => (await stream.info()).settled, { timeout: 150_000 }).toBe(true);
    expect(await stream.info()).toEqual(expect.objectContaining({ status: 'deployed' }));
    return { ...stream, logs };
  }

  test('a Spring processor keeps payloads and typed headers, and its failures become dead letters', async () => {
    const stream = await deploy(
      () => `http | header-enricher --headers="${TYPED}" | probe --stamp=checked --fail-on=poison | log`,
      { ...QUICK_START, 'app.probe.consumer.maxAttempts': '1', 'app.probe.logging.level.root': 'warn' },
    );
    expect(await stream.logs('probe')).toContain('ACCEPTING_TRAFFIC');
    const tap = await deploy((recorder) => `:${stream.name}.probe > ${recorder}`);
    const bodies = new Map([
      ['application/json', Buffer.from('{ "id": 12345678901234567890, "city": "Zürich" }')],
      ['text/plain', Buffer.from('plain "text"')],
      ['application/octet-stream', Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))],
    ]);
    await stream.post('poison');
    for (const [type, body] of bodies) {
      await fetch(await stream.url(), { method: 'POST', body, headers: { 'content-type': type } });
    }

    await expect.poll(tap.texts).toEqual([...bodies.values()].map((body) => body.toString('latin1')));
    await expect.poll(() => stream.logs('log')).toContain('{ "id": 12345678901234567890, "city": "Zürich" }');
    expect(tap.received().map(({ headers }) => headers.contentType)).toEqual([...bodies.keys()]);
    for (const { headers } of tap.received()) {
      expect(headers).toMatchObject({
        seen: 'myBoolean:Boolean myDouble:Double myInt:Integer myList:ArrayList myLong:Long myText:String',
        stamp: 'checked',
        myText: 'grüß',
        myInt: 7,
        myLong: 5e9,
        myDouble: 1.5,
        myBoolean: true,
        myList: [1, 2],
        javaLong: 5e9,
        javaDouble: 0.25,
        javaBoolean: false,
        javaList: ['a', 'b'],
      });
    }

    const cli = cliFor(() => server);
    await expect.poll(() => cli.ok(`dlq list ${stream.name}`)).toContain('The probe refuses poison');
    expect((await server.client.deadLetters.list(stream.name)).letters).toMatchObject([
      { label: 'probe', payload: 'poison', attempts: 1, headers: { myInt: 7 } },
    ]);
    await server.client.streams.update(stream.name, { updateProperties: { 'app.probe.fail-on': 'nothing' } });
    await expect.poll(stream.info).toMatchObject({ settled: true, version: 2, status: 'deployed' });
    expect(await server.client.deadLetters.replay(stream.name)).toBe(1);
    await tap.expectReceived(['poison']);
  }, 300_000);

  test('a Spring sink taps a running packed link', async () => {
    const stream = await deploy((recorder) => `http | ${recorder}`);
    const wire = async () => (await stream.info()).links[0].wire;
    expect(await wire()).toBe('packed');
    const traffic = await stream.traffic((count) => `before ${count}`);
    await traffic.flows();

    const tap = await deploy(() => `:${stream.name}.http > probe`, QUICK_START);
    const sent = await traffic.stop();
    expect(await wire()).toBe('plain');
    await stream.post('after 1', 'after 2');
    await stream.expectReceived([...sent, 'after 1', 'after 2']);
    await expect.poll(() => tap.logs('probe')).toContain('probe received after 2');
    const tapped = (await tap.logs('probe')).match(/(?<=probe received ).*/g)!;
    expect(tapped.filter((text) => !/^(before|after) \d+$/.test(text))).toEqual([]);
    expect(tapped).toContain('after 1');
  }, 300_000);

  test('a Spring app takes the place of a built-in one and gives it back, and nothing is lost', async () => {
    const named = `out-${binder}`;
    const around = (app: string) => `http | probe: ${app} > :${named}`;
    const stream = await deploy(() => around('bridge'), QUICK_START);
    const traffic = await stream.traffic();
    async function change(app: string) {
      await server.client.streams.update(stream.name, { definition: around(app) });
      await expect.poll(stream.info, { timeout: 150_000 }).toMatchObject({ settled: true });
      expect((await stream.info()).failure).toBeUndefined();
    }
    await traffic.flows();
    await change('probe --stamp=spring --fail-on=poison --consumer.maxAttempts=1');
    await stream.post('poison');
    await expect.poll(async () => (await server.client.deadLetters.list(stream.name)).total).toBe(1);
    await change('bridge');
    await traffic.flows();
    const sent = await traffic.stop();

    const reader = await deploy((recorder) => `:${named} > ${recorder}`);
    await reader.expectReceived(sent);
    expect(new Set(reader.received().map(({ headers }) => headers.stamp))).toEqual(
      new Set([undefined, 'spring']),
    );
  }, 400_000);

  test('Millrace and Spring put each key in the same partition', async () => {
    const stream = await deploy(
      (recorder) => `http | header-enricher --headers=myKey=payload | probe | ${recorder}`,
      {
        ...QUICK_START,
        'app.header-enricher.producer.partitionKeyExpression': "headers['myKey']",
        'app.probe.producer.partitionKeyExpression': "headers['myKey']",
        'deployer.probe.count': '3',
        'deployer.recorder.count': '3',
      },
    );
    await stream.post(...KEYS);
    await expect.poll(() => new Set(stream.texts()).size).toBe(KEYS.length);
    const received = stream.received();
    const ours = received.map(({ headers }) => [headers.myKey, headers.partition ?? headers.instance]);
    const springs = received.map(({ headers, index }) => [headers.myKey, index]);
    expect(ours).toEqual(springs);
    expect(new Set(received.map(({ index }) => index))).toEqual(new Set([0, 1, 2]));
  }, 300_000);

  return server;
}
