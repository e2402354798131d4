// Messages that resemble earlier ones, and must not be skipped as their repeats.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/cli.ts';
import { streamScene, useStreamServer } from '../support/streams.ts';

const server = useStreamServer();
const linesOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : []);
const post = (url, body, headers) =>
  fetch(url, { method: 'POST', body, headers: { 'content-type': 'application/json', ...headers } });

test('a stream that is created again reads what its predecessor has read', async () => {
  const directory = scratch();
  const { streams } = server.client;
  // An idle group makes the broker keep the messages.
  const [sender, idle, reader] = [streamScene(server), streamScene(server), streamScene(server)];
  await idle.deploy(':orders > log');
  await streams.undeploy(idle.name);
  await reader.deploy(`:orders > file --directory=${directory} --name=first`);
  await sender.deploy('http > :orders');
  await sender.post('1', '2');
  await expect.poll(() => linesOf(join(directory, 'first'))).toEqual(['1', '2']);

  await streams.destroy(reader.name, { removeData: true });
  await reader.deploy(`:orders > file --directory=${directory} --name=second`);
  await expect.poll(() => linesOf(join(directory, 'second'))).toEqual(['1', '2']);
}, 120_000);

test('requests with one Idempotency-Key but another body or header stay apart, also when split and joined', async () => {
  const out = join(scratch(), 'out');
  const stream = streamScene(server);
  await stream.deploy(
    `http --mapped-request-headers=tenant | splitter --expression=payload.items | filter --expression=payload.n!=0 | aggregator --group-timeout=1s | file --path=${out}`,
  );
  const url = await stream.url();
  for (const [tenant, last] of [
    ['a', 2],
    ['a', 2],
    ['a', 4],
    ['b', 2],
  ])
    await post(url, `{"items":[{"n":1},{"n":${last}},{"n":0}]}`, { 'idempotency-key': 'k', tenant });
  await expect.poll(() => linesOf(out).sort()).toEqual([2, 2, 4].map((last) => `[{"n":1},{"n":${last}}]`));
  expect((await stream.stage('http')).counters.sent).toBe(3);
}, 120_000);

test('a file that is sent again after a reset has new ids', async () => {
  const [directory, out] = [scratch({ 'in.txt': 'a\nb\n' }), join(scratch(), 'out')];
  const [sender, receiver] = [streamScene(server), streamScene(server)];
  const { streams, state } = server.client;
  await receiver.deploy(`http | file --path=${out}`);
  await sender.deploy(
    `file --directory=${directory} --mode=lines | http-request --url=${await receiver.url()} --http-method=POST | log`,
  );
  await expect.poll(() => linesOf(out)).toHaveLength(2);
  await streams.undeploy(sender.name);
  await state.reset(sender.name, 'file');
  await streams.deploy(sender.name);
  await expect.poll(() => linesOf(out).sort()).toEqual(['a', 'a', 'b', 'b']);
}, 120_000);

test('two stages and a tap that make the same request for one message each reach the endpoint', async () => {
  const [sender, tap, receiver] = [streamScene(server), streamScene(server), streamScene(server)];
  await receiver.deploy(`http | ${receiver.recorder}`);
  const request = `http-request --url=${await receiver.url()} --http-method=POST --body=same`;
  await tap.deploy(`:${sender.name}.http > ${request} | log`);
  await sender.deploy(`http | ${request} | again: ${request} | log`);
  await sender.post('1');
  await expect.poll(receiver.texts).toEqual(['same', 'same', 'same']);
}, 120_000);
