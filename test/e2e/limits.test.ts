import { expect, test } from 'vitest';
import { form, refusal } from '../support/server.ts';
import { streamScene, useStreamServer } from '../support/streams.ts';

const MIB = 1024 ** 2;
const server = useStreamServer();
const create = (definition: string, name = 'large') =>
  server.fetch('/streams/definitions', form({ name, definition }));
const logging = (length: number) => `time | log --name=${'x'.repeat(length - 18)}`;

test('the API takes input up to its limits, and names the one that is passed', async () => {
  expect((await create(logging(262_144), 'n'.repeat(255))).status).toBe(201);
  for (const [response, status, words] of [
    [() => create(logging(262_145)), 400, '262144'],
    [() => create(logging(3 * MIB)), 400, '262144'],
    [() => create(logging(4 * MIB)), 413, '4 MiB'],
    [() => create('time | log', 'n'.repeat(256)), 400, '255'],
    [() => create(`time | log --expression=${'('.repeat(9000)}`), 400, '100 levels'],
  ] as const) {
    const error = await refusal(response());
    expect([error.status, `${error.message} ${error.remedy}`]).toEqual([
      status,
      expect.stringContaining(words),
    ]);
  }
  expect((await server.fetch(`/about?x=${'x'.repeat(127 * 1024)}`)).status).toBe(200);
  expect((await server.fetch(`/about?x=${'x'.repeat(129 * 1024)}`)).status).toBe(431);
});

test('a stream takes the largest option and request, and one slow match fails alone', async () => {
  const scene = streamScene(server);
  const expression = `"payload matches '(a|aa)*b' ? 0 : payload.length()"`;
  await scene.deploy(`http | transform --expression=${expression} | ${scene.recorder}`, {
    'app.http.allowed-origins': 'x'.repeat(MIB),
  });
  await scene.post('x'.repeat(8 * MIB), 'a'.repeat(100), 'last');
  const url = await scene.url();
  expect((await fetch(url, { method: 'POST', body: 'x'.repeat(8 * MIB + 1) })).status).toBe(413);
  expect((await fetch(url, { headers: { large: 'x'.repeat(17 * 1024) } })).status).toBe(431);
  await scene.expectReceived([String(8 * MIB), '4']);
  const letters = () => server.client.deadLetters.list(scene.name).then(JSON.stringify);
  await expect.poll(letters).toContain('takes more than 1 s');
});
