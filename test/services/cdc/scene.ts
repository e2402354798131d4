// A database to capture and an empty one beside it, with a random workload. The contract runs on these.
import { hash } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { SqlClient } from '../../../connectors/sql/index.ts';
import type { Random } from '../../faults/soak/random.ts';
import type { DatabaseRig } from '../rigs/database.ts';

export interface Scene {
  url: string;
  /** The sink that writes the replica, as in a definition. */
  sink: string;
  /** Creates tables with every type of column, and gives each this many rows. */
  fill: (rows: number, random: Random) => Promise<void>;
  /** One random transaction. It may fail. */
  change: (random: Random) => Promise<unknown>;
  /** Changes the tables' columns, empties one and adds another. */
  upheavals: (() => Promise<unknown>)[];
  /** Every row of every table, as the database itself spells it. */
  contents: (side: 'source' | 'replica') => Promise<Record<string, string[]>>;
  /** A table of `{id, n}` with the ids from 1. */
  counters: (name: string, rows: number) => Promise<void>;
  /** Adds one to `n` in a range of ids, in one transaction. */
  increment: (name: string, from: number, to: number) => Promise<unknown>;
}

export interface Dialect {
  /** Each type, with literals of it. */
  types: [type: string, ...literals: string[]][];
  prepare?: string;
  textKey: string;
  /** After the columns of the partitioned table. */
  partitions: string;
  identifyRows?: string;
  /** Gives a value's exact text. */
  spell: (column: string) => string;
  schema: string;
}

export async function sqlClient(url: string) {
  const client = new SqlClient({ url });
  onTestFinished(() => client.close());
  return {
    run: (sql: string) => client.script(sql),
    rows: async (sql: string) => (await client.query({ sql })).rows,
    client,
  };
}

export async function sqlScene(rig: DatabaseRig, dialect: Dialect) {
  const [url, replicaUrl] = [await rig.createDatabase(), await rig.createDatabase()];
  const [source, replica, reader] = [await sqlClient(url), await sqlClient(replicaUrl), await sqlClient(url)];
  const { types, spell } = dialect;
  const columns = types.map(([type], at) => `c${at} ${type}`).join(', ');
  const names = types.map((_, at) => `c${at}`).join();
  const literal = (at: number, random: Random) => random.pick([...types[at].slice(1), 'null']);
  const values = (random: Random) => types.map((_, at) => literal(at, random)).join();
  const word = (random: Random) => `'${random.pick(['a', 'B', 'é', "it''s", 'z z', '10', '9'])}'`;
  let size = 0;
  // Neighbouring ids are the same double.
  const id = (random: Random) => 2n ** 60n + BigInt(random.between(0, 2 * size));

  const statements: ((random: Random) => string)[] = [
    (random) => `insert into wide (id, ${names}) values (${id(random)}, ${values(random)})`,
    (random, at = random.between(0, types.length - 1), from = id(random)) =>
      `update wide set c${at} = ${literal(at, random)} where id between ${from} and ${from + 3n}`,
    (random, at = random.between(0, types.length - 1), key = id(random)) =>
      `insert into wide (id, ${names}) values (${key}, ${values(random)}); update wide set c${at} = ${literal(at, random)} where id = ${key}`,
    (random) => `update wide set id = ${id(random)} where id = ${id(random)}`,
    (random) => `delete from wide where id = ${id(random)}`,
    (random) => `insert into pairs (a, b, n) values (${word(random)}, ${random.between(0, size)}, 0)`,
    (random) => `update pairs set n = n + 1 where b = ${random.between(0, size)}`,
    (random) => `update pairs set a = ${word(random)} where b = ${random.between(0, size)}`,
    (random) => `delete from pairs where b = ${random.between(0, size)}`,
    (random) => `insert into bare (n, ${names}) values (${random.between(0, 20)}, ${values(random)})`,
    (random) => `insert into bare (n) values (${random.between(0, 20)}), (1), (1)`,
    (random) => `update bare set n = ${random.between(0, 20)} where n = ${random.between(0, 20)}`,
    (random) => `delete from bare where n = ${random.between(0, 60)}`,
    (random) =>
      `update parts set id = ${random.between(0, 2 * size)}, n = n + 1 where id = ${random.between(0, 2 * size)}`,
  ];
  const series = (count: number, row: (at: number) => string) =>
    Array.from({ length: count }, (_, at) => `(${row(at)})`).join();

  async function counters(name: string, rows: number) {
    await reader.run(
      `create table ${name} (id int primary key, n int); insert into ${name} values ${series(rows, (at) => `${at + 1}, 0`)}`,
    );
  }

  const scene: Scene = {
    url,
    sink: `jdbc --url='${replicaUrl}' --initialize=true`,
    async fill(rows, random) {
      size = rows;
      await source.run(`${dialect.prepare ?? ''}
        create table wide (id bigint primary key, ${columns});
        create table pairs (b int, a ${dialect.textKey}, n int, spare int default 7, primary key (a, b));
        create table bare (n int, ${columns}); ${dialect.identifyRows ?? ''}
        create table parts (id int primary key, n int) ${dialect.partitions};
        insert into wide values ${series(rows, (at) => `${2n ** 60n + BigInt(2 * at)}, ${values(random)}`)};
        insert into pairs (a, b, n) values ${series(rows, (at) => `${word(random)}, ${at}, 0`)};
        insert into bare values ${series(40, (at) => `${at % 20}, ${values(random)}`)};
        insert into parts values ${series(rows, (at) => `${2 * at}, 0`)}`);
    },
    change(random) {
      const some = Array.from({ length: random.between(1, 4) }, () => random.pick(statements)(random));
      const isUndone = random.fraction() < 0.1;
      return source.client.transaction(async () => {
        for (const sql of some.flatMap((each) => each.split(/; (?=update)/)))
          await source.client.run({ sql });
        if (isUndone) throw new Error('Rolled back on purpose.');
      });
    },
    upheavals: [
      () => reader.run("alter table pairs add column added varchar(9) default 'filled'"),
      () => reader.run('truncate table bare'),
      () => reader.run('alter table pairs drop column spare'),
      () => counters('later', 30),
    ],
    async contents(side) {
      const described = await reader.rows(
        `select table_name, column_name from information_schema.columns where table_schema = ${dialect.schema}
          and table_name in ('wide', 'pairs', 'bare', 'parts', 'later') order by 1, 2`,
      );
      const contents = {};
      for (const table of new Set(described.map(([name]) => String(name)))) {
        const own = described.filter(([name]) => String(name) === table).map(([, name]) => String(name));
        const rows = await (side === 'source' ? reader : replica).rows(
          `select ${own.map(spell).join()} from ${table}`,
        );
        const shown = (value) =>
          value?.length > 300
            ? hash('sha1', value)
            : value === null
              ? 'NULL'
              : JSON.stringify(value.toString(Buffer.isBuffer(value) ? 'latin1' : undefined));
        contents[table] = rows
          .map((row) => row.map((value, at) => `${own[at]}=${shown(value)}`).join(' '))
          .sort();
      }
      return contents;
    },
    counters,
    increment: (name, from, to) =>
      source.client.run({ sql: `update ${name} set n = n + 1 where id between ${from} and ${to}` }),
  };
  return { ...scene, source, replica, replicaUrl, dialect };
}
