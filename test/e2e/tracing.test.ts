import { expect, test } from 'vitest';
import { startTestServer } from '../support/server.ts';
import { streamScene } from '../support/streams.ts';
import { serveHttp } from '../support/tasks.ts';

test('a sampled trace passes through the stages, which export a chain of spans', async () => {
  const collector = await serveHttp();
  const scene = streamScene(await startTestServer({ otlpEndpoint: collector.url }));
  await scene.deploy('http | transform --expression=payload.toUpperCase() | log');
  const [traceId, sender] = ['ab'.repeat(16), 'cd'.repeat(8)];
  for (const sampled of ['00', '01']) {
    const headers = { traceparent: `00-${traceId}-${sender}-${sampled}` };
    await fetch(await scene.url(), { method: 'POST', body: 'x', headers });
  }

  const spans = () =>
    collector.requests.flatMap(({ body }) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
  await expect.poll(spans).toHaveLength(2);
  const spanOf = (label: string) => spans().find(({ name }) => name === `process ${scene.name}.${label}`);
  expect(spanOf('transform')).toMatchObject({ traceId, parentSpanId: sender });
  expect(spanOf('log')).toMatchObject({ traceId, parentSpanId: spanOf('transform').spanId });
  expect(collector.requests[0].url).toBe('/v1/traces');
});
