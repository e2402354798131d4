import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import lookup from '../../apps/processors/lookup.ts';
import sink from '../../apps/sinks/jdbc.ts';
import source from '../../apps/sources/jdbc.ts';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';
import { startMariadb } from '../../test/services/rigs/mariadb.ts';
import { startPostgres } from '../../test/services/rigs/postgres.ts';
import { removeDirectory, temporaryDirectory } from '../../test/services/rigs/process.ts';
import { handlingRate, readingRate } from './support/stage.ts';
import { caseOn, linesOf, loopRate, orders, secondRate, toPage } from './support/timing.ts';

const COUNT = 100_000;
const COLUMNS = ['id', 'customer', 'region', 'amount', 'note'];
const TYPES = 'id bigint, customer text, region text, amount decimal(12,2), note text';

type Row = { id: number | string };
type Values = (string | number)[];

/** A database, through its driver alone. */
interface Bare {
  url: string;
  query(sql: string): Promise<unknown>;
  /** The rows of `orders` with these ids. */
  find(ids: number[]): Promise<Row[]>;
  insert(table: string, rows: Values[]): Promise<unknown>;
  stop(): Promise<void>;
}

async function postgres(): Promise<Bare> {
  const rig = await startPostgres();
  const client = new pg.Client(rig.url);
  await client.connect();
  const tuple = (row: Values, at: number) =>
    `(${row.map((_, place) => `$${at * row.length + place + 1}`).join()})`;
  return {
    url: rig.url,
    query: async (sql) => (await client.query(sql)).rows,
    find: async (ids) => (await client.query<Row>('select * from orders where id = any($1)', [ids])).rows,
    insert: (table, rows) =>
      client.query(`insert into ${table} values ${rows.map(tuple).join()}`, rows.flat()),
    stop: () => client.end().then(() => rig.stop()),
  };
}

async function mariadb(): Promise<Bare> {
  const rig = await startMariadb();
  const connection = await createConnection(rig.url);
  return {
    url: rig.url,
    query: async (sql) => (await connection.query(sql))[0],
    find: async (ids) => (await connection.query('select * from orders where id in (?)', [ids]))[0] as Row[],
    insert: (table, rows) => connection.query(`insert into ${table} values ?`, [rows]),
    stop: () => connection.end().then(() => rig.stop()),
  };
}

async function sqlite(): Promise<Bare> {
  const directory = temporaryDirectory('sqlite');
  const database = openDatabase(join(directory, 'bench.db'));
  const insert = database.transaction((table: string, rows: Values[]) => {
    const statement = database.prepare(`insert into ${table} values (?, ?, ?, ?, ?)`);
    for (const row of rows) statement.run(row);
  });
  return {
    url: `sqlite:${database.name}`,
    query: async (sql) => (sql.startsWith('select') ? database.prepare(sql).all() : database.exec(sql)),
    find: async (ids) =>
      database
        .prepare<[string], Row>('select * from orders where id in (select value from json_each(?))')
        .all(JSON.stringify(ids)),
    insert: async (table, rows) => insert(table, rows),
    async stop() {
      database.close();
      removeDirectory(directory);
    },
  };
}

async function fill(bare: Bare, table: string): Promise<number> {
  const rowOf = (payload: string) => {
    const order = JSON.parse(payload) as Record<string, string | number>;
    return COLUMNS.map((column) => order[column]!);
  };
  await bare.query(`create table ${table} (${TYPES})`);
  return loopRate(orders(COUNT), (page) => bare.insert(table, linesOf(page).map(rowOf)));
}

export const cases = Object.entries({ PostgreSQL: postgres, MariaDB: mariadb, SQLite: sqlite }).flatMap(
  ([name, start]) => [
    caseOn(`jdbc sink (${name})`, start, async (bare) => {
      await bare.query(`create table ours (${TYPES})`);
      const options = { url: bare.url, tableName: 'ours', columns: COLUMNS };
      return { millrace: await handlingRate(sink, options, orders(COUNT)), bare: await fill(bare, 'theirs') };
    }),
    caseOn(`lookup (${name})`, start, async (bare) => {
      await fill(bare, 'orders');
      await bare.query('create unique index by_id on orders (id)');
      const options = { url: bare.url, query: 'select * from orders where id = :key', key: 'payload.id' };
      const enrich = async (page: Buffer) => {
        const messages = linesOf(page).map((line) => JSON.parse(line) as { id: number });
        const rows = new Map(
          (await bare.find(messages.map(({ id }) => id))).map((row) => [Number(row.id), row]),
        );
        return toPage(
          messages.map((message) => JSON.stringify({ ...message, lookup: rows.get(message.id) })),
        );
      };
      return {
        millrace: await handlingRate(lookup, { ...options, missing: 'fail' }, orders(COUNT), COUNT),
        bare: await loopRate(orders(COUNT), enrich),
      };
    }),
    caseOn(`jdbc source (${name})`, start, async (bare) => {
      await fill(bare, 'orders');
      const query = 'select * from orders';
      const read = async () =>
        toPage(((await bare.query(query)) as object[]).map((row) => JSON.stringify(row)));
      return {
        millrace: await readingRate(source, { url: bare.url, query, watch: false }, COUNT),
        bare: await secondRate(COUNT, read),
      };
    }),
  ],
);
