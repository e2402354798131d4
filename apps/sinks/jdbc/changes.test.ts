import { expect, onTestFinished, test } from 'vitest';
import { SqlClient } from '../../../connectors/sql/index.ts';
import { runApp } from '../../../runtime/testing.ts';
import { ROW_CHANGES, rowChange } from '../../../test/services/cdc/row-changes.ts';
import { scratchDirectory, started } from '../../../test/support/apps.ts';
import sink from '../jdbc.ts';
import { typeForDeclared } from './column-types.ts';

function database() {
  const url = `sqlite:${scratchDirectory()}/replica.db`;
  const client = new SqlClient({ url }, { createFile: true });
  onTestFinished(() => client.close());
  const rows = async (sql: string) => (await client.query({ sql })).rows.map(String);
  return { options: { url, initialize: true }, client, rows };
}

test('a batch of changes leaves their end result, and other messages in it go to the table of payloads', async () => {
  const { options, rows } = database();
  const { deadLetters } = await runApp(sink, options, [
    ...ROW_CHANGES.slice(0, 4),
    'plain',
    ...ROW_CHANGES.slice(4),
  ]);
  expect(deadLetters).toEqual([]);
  expect([await rows('select * from orders'), await rows('select * from messages')]).toEqual([
    ['2,10,kept'],
    ['plain'],
  ]);
});

test('tables of one name in two schemas hold the stream back, unless --table-name keeps them apart', async () => {
  const { options, rows } = database();
  const both = ['a', 'b`c'].map((schema) => rowChange('c', { id: 1, version: 1, body: schema }, schema));
  const app = await started(sink, options);
  await app.send(both);
  await expect.poll(() => app.status().waitingFor).toContain('Both a.orders and b`c.orders');
  await runApp(sink, { ...options, tableName: '{schema}_{table}' }, both);
  expect(await rows('select body from a_orders union all select body from "b`c_orders"')).toEqual([
    'a',
    'b`c',
  ]);
});

test("another sender's envelopes are applied on request, and Debezium's placeholder is no value", async () => {
  const { options, rows } = database();
  const envelope = (op: string, after: object) => ({
    payload: { schema: {}, payload: { op, after, source: { table: 't' } } },
    key: '{"id":1}',
  });
  const given = { ...options, applyChanges: true };
  await runApp(sink, given, [envelope('c', { id: 1, n: 1, body: 'long', later: null })]);
  const { deadLetters } = await runApp(sink, given, [
    envelope('u', { id: 1, n: 2, body: '__debezium_unavailable_value', later: 'x' }),
    '{}',
  ]);
  expect(deadLetters.map(({ error }) => error)).toEqual([expect.stringContaining('no change event')]);
  expect(await rows('select * from t')).toEqual(['1,2,long,x']);
});

test('--version-column also guards rows that --columns makes', async () => {
  const { options, client, rows } = database();
  await client.script('create table t (id integer primary key, version integer, body text)');
  const given = {
    ...options,
    tableName: 't',
    columns: 'id,version,body',
    keyColumns: 'id',
    versionColumn: 'version',
  };
  await runApp(sink, given, ['{"id":1,"version":10,"body":"new"}', '{"id":1,"version":9,"body":"old"}']);
  expect(await rows('select * from t')).toEqual(['1,10,new']);
});

test.each([
  ['numeric(12,2)', 'postgresql', 'mysql', 'decimal(12,2)'],
  ['numeric', 'postgresql', 'mysql', 'longtext'],
  ['timestamp(3) with time zone[]', 'postgresql', 'postgres', 'timestamptz(3)[]'],
  ['bigint unsigned', 'mysql', 'postgres', 'numeric(20)'],
  ['integer); drop table t; --', 'postgresql', 'postgres', 'text'],
  ['interval ); drop table t', 'postgresql', 'postgres', 'interval'],
])('%s of %s becomes, in %s, %s', (declared, connector, kind, wanted) => {
  expect(typeForDeclared(declared, connector, kind)).toBe(wanted);
});

test.each([
  [{ tableName: 'orders' }, 1],
  [{ tableName: '{table}' }, 1],
  [{ tableName: 'orders', applyTruncations: true }, 0],
])('a truncation leaves a target that tables may share, unless it is allowed: %j', async (given, left) => {
  const { options, rows } = database();
  const changes = [rowChange('c', { id: 1, version: 1, body: 'a' }, 'a'), rowChange('t', undefined, 'b')];
  const { deadLetters } = await runApp(sink, { ...options, ...given }, changes);
  expect(await rows('select * from orders')).toHaveLength(left);
  expect(deadLetters.map(({ error }) => error)).toEqual(
    Array(left).fill(expect.stringMatching(/b.orders was truncated.*--apply-truncations/)),
  );
});
