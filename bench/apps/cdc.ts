import pg from 'pg';
import cdc from '../../apps/sources/cdc.ts';
import debezium from '../../apps/sources/debezium.ts';
import { startPostgres } from '../../test/services/rigs/postgres.ts';
import { propertiesFor } from '../peers/debezium/engine.ts';
import { backlogRate } from './support/stage.ts';
import { caseOn, secondRate, toPage } from './support/timing.ts';

const COUNT = 200_000;

async function start() {
  const rig = await startPostgres({ logsChanges: true });
  const client = new pg.Client(rig.url);
  await client.connect();
  await client.query(`create table orders (id int primary key, customer text, amount numeric(12,2), at timestamptz);
    insert into orders select i, md5(i::text), i / 100.0, now() - i * interval '1 second' from generate_series(1, ${COUNT}) i`);
  const read = async () =>
    toPage(
      (await client.query<object>('select * from orders')).rows.map((after) =>
        JSON.stringify({ op: 'r', after }),
      ),
    );
  return {
    url: rig.url,
    bare: () => secondRate(COUNT, read),
    stop: () => client.end().then(() => rig.stop()),
  };
}

export const cases = [
  caseOn('cdc', start, async ({ url, bare }) => ({
    millrace: await backlogRate(cdc, { url }, COUNT),
    bare: await bare(),
  })),
  caseOn('debezium', start, async ({ url, bare }) => {
    const properties = Object.entries(propertiesFor(url)).map(
      ([name, value]) => [`debezium.properties.${name}`, value] as const,
    );
    return {
      millrace: await backlogRate(debezium, Object.fromEntries(properties), COUNT),
      bare: await bare(),
    };
  }),
];
