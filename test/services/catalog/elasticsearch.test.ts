import { afterAll, beforeAll, expect, test } from 'vitest';
import sink from '../../../apps/sinks/elasticsearch.ts';
import { runApp } from '../../../runtime/testing.ts';
import { started } from '../../support/apps.ts';
import { ROW_CHANGES, rowChange } from '../cdc/row-changes.ts';
import { startElasticsearch } from '../rigs/elasticsearch.ts';
import { exampleOptions, expectHeldBack, faultyNetwork, reasons } from './storage-support.ts';
import { events } from './sql-contract.ts';

let rig;
beforeAll(async () => void (rig = await startElasticsearch()));
afterAll(() => rig?.stop());

async function countOf(index: string): Promise<number> {
  await rig.request('POST', `${index}/_refresh`);
  return (await rig.request('GET', `${index}/_count`)).count;
}

test('documents are indexed by id, and a bad one is dead-lettered alone', async () => {
  const mappings = { properties: { n: { type: 'long' } } };
  await rig.request('PUT', 'orders', { mappings });
  const bad = [
    '{"id":"b","n":"many"}',
    '{"n":1}',
    '{"id":"c"}\n{"delete":{"_index":"orders","_id":"a"}}',
    `{"id":"${'x'.repeat(600)}"}`,
    `{"id":"huge","text":"${'x'.repeat(9_000_000)}"}`,
    { payload: '{"id":"d"}', headers: { INDEX_NAME: 'Not Legal' } },
  ];
  const good = [
    '{"id":"a","n":1}',
    '{\r\n "id": "a",\r\n "n": 2\r\n}',
    { payload: '{}', headers: { INDEX_ID: 'e"\n' } },
  ];
  const { deadLetters } = await runApp(sink, exampleOptions(sink, rig.options), [...bad, ...good]);
  expect(reasons(deadLetters)).toHaveLength(bad.length);
  expect((await rig.request('GET', 'orders/_doc/a'))._source).toEqual({ id: 'a', n: 2 });
  expect(await countOf('orders')).toBe(2);
});

test('with create, a repeat is skipped, and a different document with the same id is dead-lettered', async () => {
  const options = { ...rig.options, index: 'created', id: 'payload.id', action: 'create', routing: 'r' };
  const [first, other] = ['{"id":"a","n":9007199254740992}', '{"id":"a","n":9007199254740993}'];
  await runApp(sink, options, [first]);
  const { deadLetters } = await runApp(sink, options, [first, other, '{"id":"b"}', '{"id":"b"}']);
  expect(deadLetters.map(({ message }) => message.text())).toEqual([other]);
  expect(await countOf('created')).toBe(2);
});

test('while one index is blocked the stream waits, and the rest of the batch is not indexed twice', async () => {
  await rig.request('PUT', 'blocked', { settings: { 'index.blocks.write': true } });
  const { uris, username, password } = rig.options;
  const app = await started(sink, {
    'spring.elasticsearch.uris': uris.replace('//', `//${username}:${password}@`),
    index: 'open',
  });
  await app.send([...events(5), { payload: '{}', headers: { INDEX_NAME: 'blocked' } }]);
  await expectHeldBack(app);
  await rig.request('PUT', 'blocked/_settings', { 'index.blocks.write': false });
  await app.finish();
  expect([await countOf('open'), await countOf('blocked')]).toEqual([5, 1]);
});

test('a wrong password holds the stream back', async () => {
  const app = await started(sink, { ...rig.options, password: 'wrong', index: 'orders' });
  await app.send(events(1));
  await expectHeldBack(app);
  expect(app.status().waitingFor).toContain('401');
});

test('an outage loses nothing, and ends when any node is back', async () => {
  const [first, second] = [await faultyNetwork(rig.port), await faultyNetwork(rig.port)];
  const uris = [first, second].map(({ port }) => `127.0.0.1:${port}`).join();
  const app = await started(sink, {
    ...rig.options,
    uris,
    index: 'outage',
    id: 'payload.id',
    batchSize: 200,
  });
  await app.send(events(100));
  await expect.poll(() => countOf('outage')).toBe(100);
  for (const network of [first, second]) network.refuse();
  await app.send(events(500, 100));
  await expectHeldBack(app);
  second.accept();
  await app.finish();
  expect(await countOf('outage')).toBe(600);
});

test("a table's changes are applied to the index of its name, and a newer version is kept", async () => {
  const options = { ...rig.options, index: 'copy-{table}', applyTruncations: true };
  const stored = async () => {
    await rig.request('POST', 'copy-orders/_refresh');
    return (await rig.request('GET', 'copy-orders/_search?sort=id')).hits.hits.map(({ _id, _source }) => [
      _id,
      _source,
    ]);
  };
  for (const batch of [ROW_CHANGES.slice(0, 1), ROW_CHANGES.slice(1, 2), ROW_CHANGES.slice(2)])
    expect(reasons((await runApp(sink, options, batch)).deadLetters)).toEqual([]);
  const kept = [['2', { id: 2, version: 10, body: 'kept' }]];
  expect(await stored()).toEqual(kept);
  await runApp(sink, { ...options, versionColumn: 'version' }, [
    rowChange('u', { id: 2, version: 9, body: 'stale' }),
  ]);
  const shared = await runApp(sink, { ...options, applyTruncations: false }, [
    rowChange('t', undefined, 'b'),
  ]);
  expect(reasons(shared.deadLetters)).toEqual([expect.stringContaining('b.orders was truncated')]);
  expect(await stored()).toEqual(kept);
});
