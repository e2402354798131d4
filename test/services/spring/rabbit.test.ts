import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { serveFiles } from '../../support/artifacts.ts';
import { scratchDirectory } from '../../support/apps.ts';
import { startTestServer } from '../../support/server.ts';
import { streamScene } from '../../support/streams.ts';
import { mavenDownload } from '../rigs/maven.ts';
import { startRabbit } from '../rigs/rabbit.ts';
import { springProbeJar } from '../rigs/spring.ts';
import { springScenarios } from './scenarios.ts';

const OLD = '1.3.0.RELEASE';

let brokerUrl: string;
const server = springScenarios('rabbit', async () => {
  const broker = await startRabbit();
  brokerUrl = broker.url;
  return broker;
});

test('a jar that was built for Kafka fails, and says so', async () => {
  const { apps, streams } = server.client;
  await apps.register({
    type: 'sink',
    name: 'other',
    uri: pathToFileURL(await springProbeJar('kafka')).href,
  });
  // Should it look for Kafka after all, then not for one that happens to run on this machine.
  const decoy = new URL((await serveFiles({})).url).host;
  const definition = `:anywhere > other --spring.cloud.stream.kafka.binder.brokers=${decoy}`;
  await streams.create({ name: 'mismatch', definition, deploy: true });
  await expect
    .poll(() => streams.info('mismatch'))
    .toMatchObject({
      status: 'failed',
      statusDescription: expect.stringContaining('has no rabbit binder'),
    });
});

test("Spring's published apps come from a Maven repository, by a list, and run beside a built-in one", async () => {
  const group = 'org.springframework.cloud.stream.app';
  const files = {};
  const lines = [];
  for (const [key, artifact] of [
    ['source.time', 'time-source-rabbit'],
    ['sink.log', 'log-sink-rabbit'],
  ]) {
    const path = `/${group.replaceAll('.', '/')}/${artifact}/${OLD}/${artifact}-${OLD}`;
    files[`${path}.jar`] = readFileSync(await mavenDownload(`${group}:${artifact}:${OLD}`));
    files[`${path}-metadata.jar`] = readFileSync(
      await mavenDownload(`${group}:${artifact}:${OLD}`, 'metadata'),
    );
    lines.push(
      `${key}=maven://${group}:${artifact}:${OLD}`,
      `${key}.metadata=maven://${group}:${artifact}:jar:metadata:${OLD}`,
    );
  }
  const repository = await serveFiles(files);
  const own = await startTestServer({
    broker: brokerUrl,
    mavenRepository: repository.url,
    mavenLocalRepository: scratchDirectory(),
  });
  await own.client.apps.import({ apps: lines.join('\n') });
  const { options } = await own.client.apps.get({ type: 'source', name: 'time', version: OLD });
  expect(options.map(({ id }) => id)).toContain('trigger.date-format');
  expect(repository.requests.map(({ path }) => path)).not.toContainEqual(
    expect.stringMatching(/RELEASE\.jar$/),
  );

  const stream = streamScene(own);
  await own.client.streams.create({ name: stream.name, definition: 'time | transform | log' });
  await own.client.streams.deploy(stream.name, {
    'version.time': OLD,
    'version.log': OLD,
    'app.time.date-format': "'second' s",
    'app.transform.expression': 'payload.toUpperCase()',
    'app.transform.producer.partitionKeyExpression': 'payload',
    'deployer.log.count': '2',
    'deployer.*.local.javaOpts': '-XX:TieredStopAtLevel=1 --add-opens=java.base/java.lang=ALL-UNNAMED',
  });
  const logs = async () =>
    Object.values(await own.client.streams.logs(stream.name, { label: 'log' })).join('');
  // A reader's thread is named after the queue of its partition.
  const partitions = async () => new Set((await logs()).match(/(?<=-)\d(?=-1\] log-sink +: SECOND \d+)/g));
  await expect.poll(partitions, { timeout: 200_000, interval: 500 }).toEqual(new Set(['0', '1']));
  await stream.running();
}, 600_000);
