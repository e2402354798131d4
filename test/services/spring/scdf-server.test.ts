// The steps of the migration page, from a real SCDF server. MILLRACE_TEST_SCDF_BROKER=kafka runs them on Kafka.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { cliFor } from '../../support/cli.ts';
import { RECORDER, streamScene, useStreamServer } from '../../support/streams.ts';
import { startKafka } from '../rigs/kafka.ts';
import { run, temporaryDirectory } from '../rigs/process.ts';
import { startRabbit } from '../rigs/rabbit.ts';
import { startScdf } from '../rigs/scdf.ts';
import { springProbeJar } from '../rigs/spring.ts';

const binder = process.env.MILLRACE_TEST_SCDF_BROKER === 'kafka' ? 'kafka' : 'rabbit';
const directory = temporaryDirectory('takeover');
let [broker, scdf, jar] = [];

beforeAll(async () => {
  [broker, scdf, jar] = await Promise.all([
    binder === 'kafka' ? startKafka() : startRabbit(),
    startScdf({ 'maven.localRepository': directory }),
    // SCDF takes an app for started only once its port is open.
    springProbeJar(binder, { web: true }),
  ]);
});
afterAll(() => Promise.all([scdf?.stop(), broker?.stop()]));
const server = useStreamServer(() => ({ broker: broker.url }));
const cli = cliFor(() => server);

async function callScdf(method: string, path: string, form = {}, json?: object) {
  const response = await fetch(`${scdf.url}${path}?${new URLSearchParams(form)}`, {
    method,
    headers: { accept: 'application/json', 'content-type': 'application/json' },
    body: json && JSON.stringify(json),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

/** The probe stands in for Spring's published bridge, under its coordinates. */
function publishedBridge(): string {
  const artifact = `bridge-processor-${binder}`;
  const folder = join(directory, 'org/springframework/cloud/stream/app', artifact, '5.0.0');
  mkdirSync(folder, { recursive: true });
  symlinkSync(jar, join(folder, `${artifact}-5.0.0.jar`));
  return `maven://org.springframework.cloud.stream.app:${artifact}:5.0.0`;
}

const numbers = (from: number) => Array.from({ length: 20 }, (_, at) => `${at % 5}:${from + at}`);

test('an installation moves over, and its stream goes on from a backlog on each link', async () => {
  await callScdf('POST', '/apps/processor/bridge', { uri: publishedBridge() });
  const probe = join(directory, 'probe-1.0.0.jar');
  copyFileSync(jar, probe);
  await callScdf('POST', '/apps/processor/probe', { uri: pathToFileURL(probe).href });
  await callScdf('POST', '/apps/task/timestamp', { uri: 'maven://io.spring:timestamp-task:2.0.2' });
  await callScdf('POST', '/tasks/definitions', {
    name: 'twice',
    definition: 'a: timestamp && b: timestamp --format=yyyy',
  });
  const definition = ':placed > bridge | probe --probe.api-key=abc > :checked';
  await callScdf('POST', '/streams/definitions', { name: 'orders', definition });
  await callScdf(
    'POST',
    '/streams/deployments/orders',
    {},
    {
      ...(binder === 'kafka'
        ? {
            'app.*.spring.cloud.stream.kafka.binder.brokers': new URL(broker.url).host,
            'app.*.spring.cloud.stream.kafka.binder.autoAddPartitions': 'true',
          }
        : { 'app.*.spring.rabbitmq.addresses': broker.url }),
      'app.*.server.address': '127.0.0.1',
      'app.bridge.producer.partitionKeyExpression': "headers['customer']",
      'app.bridge.spring.cloud.stream.bindings.output.destination': 'routed',
      'app.probe.spring.cloud.stream.bindings.input.destination': 'routed',
      'app.probe.stamp': 'checked',
      'deployer.probe.count': '2',
      'deployer.*.local.javaOpts': '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC',
    },
  );

  await server.client.apps.register({
    ...RECORDER,
    uri: new URL('message-sink.mjs', import.meta.url).href,
    force: true,
  });
  const [sender, routed, reader] = [1, 2, 3].map(() => streamScene(server));
  await reader.deploy(`:checked > ${reader.recorder}`);
  const scdfStatus = async () => (await callScdf('GET', '/streams/definitions/orders')).status;
  await expect.poll(scdfStatus, { timeout: 300_000, interval: 1000 }).toBe('deployed');
  await routed.deploy(`:routed > ${routed.recorder}`);
  await sender.deploy('http | header-enricher --headers=customer=payload.substring(0,1) > :placed');
  await sender.post(...numbers(0));
  await reader.expectReceived(numbers(0));

  const [file, list] = [join(directory, 'pipelines.yaml'), join(directory, 'apps.properties')];
  const { code, stderr } = await cli.run(`import --from-scdf ${scdf.url} -o ${file} --apps ${list}`);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('twice: runs as it is') });
  expect(stderr).toContain('millrace secret set orders.probe.probe.api-key');
  expect(readFileSync(file, 'utf8')).not.toMatch(/management\.metrics|rabbitmq\.addresses|binder\.brokers/);
  await server.client.secrets.set('orders.probe.probe.api-key', 'abc');
  expect(await cli.ok(`app import ${list}`)).toContain('Registered 1 app.');
  await cli.ok(`apply -f ${file}`);
  expect(await cli.ok('task launch twice --wait')).toMatch(/ b: \d{4}\n/);

  await callScdf('POST', '/streams/deployments/scale/orders/probe/instances/0', {}, {});
  // SCDF answers before the processes have ended.
  await expect.poll(async () => (await run('ps', ['-eww', '-o', 'args'])).includes(probe)).toBe(false);
  await sender.post(...numbers(100));
  await routed.expectReceived(numbers(100));
  await callScdf('DELETE', '/streams/deployments/orders');
  await expect.poll(scdfStatus).toBe('undeployed');
  await sender.post(...numbers(200));
  expect(new Set(reader.texts())).toEqual(new Set(numbers(0)));

  writeFileSync(file, readFileSync(file, 'utf8').replace(/ *deploy: false\n/, ''));
  await cli.ok(`apply -f ${file} --timeout 300`);
  await reader.expectReceived([...numbers(100), ...numbers(200)]);
  const received = reader.received();
  expect(new Set(received.map(({ headers }) => headers.stamp))).toEqual(new Set(['checked']));
  const instanceOf = ({ headers }) => headers.partition ?? headers.instance;
  expect(new Set(received.map((each) => `${each.headers.customer} ${instanceOf(each)}`)).size).toBe(5);
  expect(new Set(received.map(instanceOf)).size).toBe(2);
}, 900_000);
