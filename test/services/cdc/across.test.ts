// Replicas in another kind of database. Each value has a row of its own, and must arrive unchanged or be refused by name.
/* oxlint-disable vitest/no-conditional-expect -- How a value is compared depends on its column. */
import { BSON, MongoClient } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import jdbc from '../../../apps/sinks/jdbc.ts';
import { SqlClient } from '../../../connectors/sql/index.ts';
import { Decimal, parseJson, VERBATIM } from '../../../core/json/index.ts';
import { runApp } from '../../../runtime/testing.ts';
import { scratchDirectory } from '../../support/apps.ts';
import { startMariadb, startMysql } from '../rigs/mariadb.ts';
import { startMongodb } from '../rigs/mongodb.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { capturing, untilEvents } from './contract.ts';
import { BSON_VALUES, MARIADB, MYSQL, POSTGRES } from './dialects.ts';
import { sqlClient } from './scene.ts';

const STARTS = { postgres: startPostgres, mysql: startMysql, mariadb: startMariadb, mongodb: startMongodb };
const rigs = {};
beforeAll(async () => {
  await Promise.all(
    Object.entries(STARTS).map(async ([name, start]) => (rigs[name] = await start({ logsChanges: true }))),
  );
  // A zone other than UTC must not move an instant.
  const client = new SqlClient({ url: rigs.mariadb.url });
  await client.script("set global time_zone = '+05:30'").finally(() => client.close());
});
afterAll(() => Promise.all(Object.values(rigs).map((rig) => rig.stop())));

/** What the databases spell differently: the digits of a number, the order of fields, and the layout of a time. */
function canonical(value) {
  if (Buffer.isBuffer(value)) return value.toString('base64');
  if (typeof value === 'boolean') return String(Number(value));
  if (Array.isArray(value)) return value.map(canonical);
  if (typeof value === 'object' && value !== null && !(value instanceof Decimal))
    return Object.entries(value)
      .map(([name, item]) => [name, canonical(item)])
      .toSorted(([one], [other]) => (one < other ? -1 : 1));
  const text = String(value);
  const [, sign, whole, fraction = '', exponent = 0] =
    /^(-?)(\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/.exec(text) ?? [];
  if (whole) {
    const digits = (whole + fraction).replace(/0+$/, '');
    return /[1-9]/.test(digits) && !/^1$/.test(text)
      ? `${sign}${BigInt(digits)}e${Number(exponent) + whole.length - digits.length}`
      : text.at(-1);
  }
  if (!/^-?[\d-]*[T ]?\d+:\d\d:\d\d/.test(text)) return text;
  return text
    .replace(/(\d)T(\d)/, '$1 $2')
    .replace(/(Z|\+00(:00)?)$/, '')
    .replace(/(\.\d*[1-9])0+$|\.0+$/, '$1');
}

/** Sends the events to a new replica, and gives the labels of those that were refused. */
async function replicate(target: string, messages, labelOf, sameValue) {
  const url =
    target === 'sqlite' ? `sqlite:${scratchDirectory()}/replica.db` : await rigs[target].createDatabase();
  const send = (some) =>
    runApp(
      jdbc,
      { url, initialize: true },
      some.map((each) => ({ payload: each.text(), headers: each.headers })),
    );
  const copied = messages.filter((message) => message.json().op === 'r');
  const { deadLetters } = await send(copied);
  const { client, rows } = await sqlClient(url);
  if (target === 'postgres') await client.script("set timezone = 'UTC'; set intervalstyle = 'postgres'");
  if (target === 'mariadb') await client.run({ sql: "set time_zone = '+00:00'" });
  // The driver would make objects of shapes.
  const selected = target === 'mariadb' ? await rows('show columns from wide') : [['*']];
  const list = selected
    .map((row) => row.map(String))
    .map(([name, type]) => (type === 'geometry' ? `cast(${name} as binary) ${name}` : name));
  const stored = await client.query({ sql: `select ${list.join()} from wide` });
  const names = stored.columns.map(({ name }) => name);
  const refused = [];
  for (const message of copied) {
    const { after } = message.json(VERBATIM);
    const [name, id] = [Object.keys(after).find((each) => each[0] === 'c' && after[each] !== null), after.n];
    const row = stored.rows.find((each) => Number(each[names.indexOf('n')]) === id);
    const letter = deadLetters.find((each) => each.message.text() === message.text());
    if (letter) refused.push(labelOf(id));
    if (letter) expect.soft(letter.error, labelOf(id)).toMatch(/\bc\d+\b|out of range/);
    else if (name)
      sameValue(row[names.indexOf(name)], after[name], stored.columns[names.indexOf(name)].type, id);
  }
  expect(stored.rows).toHaveLength(copied.length - refused.length);
  await send(messages.slice(copied.length));
  expect.soft(await rows('select n from wide'), 'The deletes find their rows').toEqual([]);
  return refused;
}

const PAST_MYSQL = [
  "real '3.4028235e38'",
  "real '-Infinity'",
  "double precision 'NaN'",
  "date '0044-03-15 BC'",
  "date 'infinity'",
  "date '12026-01-01'",
  "timestamp '-infinity'",
  "timestamp '0001-01-01 00:00:00 BC'",
  "timestamptz(3) '0044-03-15 12:00:00+00 BC'",
];
const ZERO_DATE = "datetime '0000-00-00 00:00:00'";
const ANCIENT = '{"$date":{"$numberLong":"-100000000000000"}}';
const PAST_DECIMAL = ['1e+300', '{"$numberDouble":"NaN"}'];
const REFUSED = {
  'postgres to mysql': [...PAST_MYSQL, `jsonb '{"n": [1e400, null]}'`],
  'postgres to mariadb': PAST_MYSQL,
  'postgres to sqlite': ["double precision 'NaN'"],
  'mariadb to postgres': [ZERO_DATE],
  'mariadb to mysql': [ZERO_DATE],
  'mongodb to postgres': [ANCIENT],
  'mongodb to mysql': [...PAST_DECIMAL, ANCIENT],
  'mongodb to mariadb': [...PAST_DECIMAL, ANCIENT],
  'mongodb to sqlite': [ANCIENT],
};

test.each([
  ['postgres', POSTGRES, ['mysql', 'mariadb', 'sqlite']],
  ['mysql', MYSQL, ['postgres', 'mariadb', 'sqlite']],
  ['mariadb', MARIADB, ['postgres', 'mysql', 'sqlite']],
])('every type of %s arrives unchanged, or is refused', async (from, { types, prepare = '' }, targets) => {
  const url = await rigs[from].createDatabase();
  const source = await sqlClient(url);
  const values = types.flatMap(([type, ...literals], at) =>
    literals.map((literal) => ({ type, literal, at })),
  );
  await source.run(`${prepare} create table wide (n int, ${types.map(([type], at) => `c${at} ${type}`).join()});
    ${from === 'postgres' ? 'alter table wide replica identity full;' : ''}
    ${values.map(({ literal, at }, n) => `insert into wide (n, c${at}) values (${n}, ${literal})`).join(';')}`);
  const app = await capturing(url);
  await untilEvents(app, values.length);
  await source.run('delete from wide');
  await untilEvents(app, 2 * values.length);

  const labelOf = (n: number) => `${values[n].type} ${values[n].literal}`;
  for (const target of targets) {
    const refused = await replicate(target, app.outputs, labelOf, (found, sent, { kind }, n) => {
      const label = `${labelOf(n)} in ${target}`;
      const isList = Array.isArray(sent);
      if (kind === 'text' && !isList) return expect.soft(found, label).toBe(String(sent));
      if (kind === 'float') {
        const round = /^(real|float)/.test(values[n].type) ? Math.fround : Number;
        return expect.soft(round(Number(found)) + 0, label).toBe(round(Number(String(sent))) + 0);
      }
      if (kind === 'bits') found = BigInt(`0x${found.toString('hex')}`);
      if (kind === 'json' || isList) found = parseJson(found);
      if (kind === 'json' && !values[n].type.endsWith('[]')) sent = parseJson(sent);
      expect.soft(canonical(found), label).toEqual(canonical(sent));
    });
    expect.soft(refused, target).toEqual(REFUSED[`${from} to ${target}`] ?? []);
  }
});

async function capturedDocuments(name: string, documents: object[]) {
  const client = await MongoClient.connect(rigs.mongodb.uri);
  onTestFinished(() => client.close());
  const collection = client.db(name).collection('wide');
  await collection.insertMany(documents);
  const app = await capturing(`${rigs.mongodb.uri}/${name}`);
  await untilEvents(app, documents.length);
  await collection.deleteMany();
  await untilEvents(app, 2 * documents.length);
  return app.outputs;
}

test('every type of MongoDB arrives unchanged, or is refused', async () => {
  const values = [...BSON_VALUES, new Date('1950-06-01T10:00:00.5Z')];
  const events = await capturedDocuments(
    'types',
    values.map((value, n) => ({ n, [`c${n}`]: value })),
  );
  const labelOf = (n: number) => BSON.EJSON.stringify(values[n]);
  for (const target of ['postgres', 'mysql', 'mariadb', 'sqlite']) {
    const refused = await replicate(target, events, labelOf, (found, sent, { kind }, n) => {
      const value = values[n];
      const isScalar =
        typeof value !== 'object' || /Int32|Double|Long|Decimal|ObjectId/.test(value._bsontype);
      const [one, other] =
        value instanceof Date
          ? [found, value.toISOString()]
          : isScalar
            ? [found, typeof value === 'boolean' ? value : String(value as number)]
            : [parseJson(found), sent];
      expect.soft(canonical(one), `${labelOf(n)} in ${target}`).toEqual(canonical(other));
      if (isScalar && !/string|boolean/.test(typeof value) && value._bsontype !== 'ObjectId')
        expect.soft(kind).toBe('decimal');
    });
    expect.soft(refused, target).toEqual(REFUSED[`mongodb to ${target}`] ?? []);
  }
});

test('a field whose type varies is refused where its column would change it', async () => {
  const events = await capturedDocuments('mixed', [
    { _id: 'a', count: 7, flag: true, note: 'x' },
    { _id: 'b', count: '007' },
    { _id: 'c', flag: 1 },
    { _id: 'd', note: { deep: 1.5 } },
    { _id: 'e', note: 'y', Note: 'z' },
    { _id: new BSON.ObjectId('65a1b2c3d4e5f60718293a4b') },
  ]);
  const url = `sqlite:${scratchDirectory()}/replica.db`;
  const copied = events.slice(0, 6).map((each) => ({ payload: each.text(), headers: each.headers }));
  await runApp(jdbc, { url, initialize: true }, copied.slice(0, 1));
  const numbered = { ...copied[0], payload: copied[0].payload.replace('"a"', '5') };
  const { deadLetters } = await runApp(jdbc, { url, initialize: true }, [...copied, numbered]);
  expect(deadLetters.map(({ error }) => error)).toEqual([
    expect.stringContaining('cannot hold "007", which is no number'),
    expect.stringContaining('cannot hold 1, which is no boolean'),
    expect.stringContaining('Both "note" and "Note" would go to the column "note"'),
    expect.stringContaining('Give all ids one type'),
  ]);
  expect((await (await sqlClient(url)).rows('select _id, note from wide order by 1')).map(String)).toEqual([
    '65a1b2c3d4e5f60718293a4b,',
    'a,x',
    'd,{"deep":1.5}',
  ]);
});
