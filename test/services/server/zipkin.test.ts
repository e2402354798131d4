import { expect, onTestFinished, test } from 'vitest';
import { startTestServer } from '../../support/server.ts';
import { streamScene } from '../../support/streams.ts';
import { startZipkin } from '../rigs/zipkin.ts';

test('Zipkin shows a chain of spans, with the failure, and its outage does not hold the stream back', async () => {
  const zipkin = await startZipkin();
  onTestFinished(() => zipkin.stop());
  const server = await startTestServer({ zipkinEndpoint: `${zipkin.url}/` });
  const scene = streamScene(server);
  await scene.deploy('http | transform --expression=payload.substring(3) | log');
  const sender = 'cd'.repeat(8);
  const post = async (traceId: string, body: string) =>
    fetch(await scene.url(), {
      method: 'POST',
      body,
      headers: { traceparent: `00-${traceId}-${sender}-01` },
    });
  async function spansOf(traceId: string) {
    const response = await fetch(`${zipkin.url}/api/v2/trace/${traceId}`);
    const spans = response.ok ? await response.json() : [];
    return Object.fromEntries(spans.map((span) => [span.localEndpoint.serviceName.split('.')[1], span]));
  }
  const [good, bad] = ['ab'.repeat(16), 'ef'.repeat(16)];
  await post(good, 'long enough');
  await post(bad, 'x');

  await expect.poll(async () => Object.keys(await spansOf(good)).sort()).toEqual(['log', 'transform']);
  const { transform, log } = await spansOf(good);
  expect(transform).toMatchObject({
    parentId: sender,
    kind: 'CONSUMER',
    name: `process ${scene.name}.transform`,
  });
  expect(log.parentId).toBe(transform.id);
  await expect
    .poll(() => spansOf(bad))
    .toMatchObject({ transform: { tags: { error: expect.stringMatching(/./) } } });

  await zipkin.halt();
  await post(good, '---after the outage');
  const logs = async () =>
    Object.values(await server.client.streams.logs(scene.name, { label: 'log' })).join('');
  await expect.poll(logs).toMatch(/after the outage[^]*Cannot send spans to Zipkin/);
});
