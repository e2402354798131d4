import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { serveFiles } from '../../support/artifacts.ts';
import { startRabbit } from '../rigs/rabbit.ts';
import { springProbeJar } from '../rigs/spring.ts';
import { springScenarios } from './scenarios.ts';

const server = springScenarios('rabbit', startRabbit);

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
