// Spark's executors read and write databases over JDBC. Times cross as text, since JDBC would move them through the
// zone of the JVM.
import type { SqlServer } from '../../../connectors/sql/url.ts';
import { identifier, literal, nested, piecesOf } from '../../../dsl/sql.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { ANY_NUMBER, type Column, MAX_DECIMAL_DIGITS, nameList, TIMESTAMPTZ } from '../../columns.ts';
import { addressOf } from '../../connections.ts';
import { type Pair, type TableColumn, wholeTable, withReceipt } from '../../databases/database.ts';
import { openDatabase } from '../../databases/open.ts';
import { type TableRows, writeTable } from '../../databases/write.ts';
import { anyNull } from '../../keys.ts';
import type { EngineContext, Write } from '../engine.ts';
import type { Drafts } from './drafts.ts';
import { jdbcOptions } from './jdbc-options.ts';
import { defined, type Spark } from './spark.ts';
import { asText, exactCast, hasMorePlaces, isNested, quoted, select, unlessBad } from './sql.ts';

/** From Spark's types to those in which databases are described. The others differ only in their letter case. */
const TYPES: Record<string, string> = {
  string: 'VARCHAR',
  int: 'INTEGER',
  binary: 'BLOB',
  timestamp_ntz: 'TIMESTAMP',
  timestamp: TIMESTAMPTZ,
};
const SHARED_TYPES = /^(BOOLEAN|TINYINT|SMALLINT|BIGINT|FLOAT|DOUBLE|DATE|DECIMAL\(\d+,\d+\))$/;
/** Spark's own choice for a decimal of any scale. */
const OPEN_SCALE = 18;
const MAX_DRAFT_ATTEMPTS = 3;

const describedType = (type: string) =>
  TYPES[type] ??
  (SHARED_TYPES.test(type.toUpperCase()) ? type.toUpperCase() : isNested(type) ? 'JSON' : 'VARCHAR');

function sparkTypeOf({ type, stored }: TableColumn): string {
  if (type === 'UBIGINT') return 'decimal(20,0)';
  if (type === ANY_NUMBER)
    return `decimal(${MAX_DECIMAL_DIGITS},${Math.max(0, Math.min(stored.scale ?? OPEN_SCALE, OPEN_SCALE))})`;
  return (
    Object.keys(TYPES).find((name) => TYPES[name] === type) ??
    (SHARED_TYPES.test(type) ? type.toLowerCase() : 'string')
  );
}

function serverOf(spark: Spark, endpoint: Endpoint, { project }: EngineContext): SqlServer {
  const server = addressOf(endpoint, project.connections) as SqlServer;
  spark.client.addSecret(server.password);
  return server;
}

/** To JDBC, a question mark is a parameter. PostgreSQL's driver takes two for the operator. */
const withOperators = (query: string) =>
  piecesOf(query, 'postgres')
    .map(({ kind, start, end }) => query.slice(start, end).replaceAll('?', kind === 'code' ? '??' : '?'))
    .join('');

export async function readDatabase(
  spark: Spark,
  source: Endpoint,
  sql: string,
  context: EngineContext,
): Promise<string> {
  const server = serverOf(spark, source, context);
  const isMysql = server.kind === 'mysql';
  const database = await context.database(source, true);
  const query = sql || (await wholeTable(database, source.settings.tableName!));
  const columns = await database.columnsOf(query);
  const texts = columns.filter(
    ({ type, stored }) => type === ANY_NUMBER || /^(time|timestamp|instant)$/.test(stored.kind),
  );
  spark.hasInferredDecimals ||= texts.some(({ type }) => type === ANY_NUMBER);
  const zone = literal(server.timeZone ?? context.project.workflow.timeZone, 'postgres');
  const rows = await spark.load('jdbc', {
    ...jdbcOptions(server),
    dbtable: `${nested(isMysql ? query : withOperators(query))} q`,
    customSchema: texts.map((column) => `${quoted(column)} string`).join(', ') || undefined,
    // The database may compare by other rules, such as without regard to letter case.
    pushDownPredicate: 'false',
    sessionInitStatement: isMysql
      ? 'set session transaction read only'
      : `set transaction read only; set standard_conforming_strings = on; set time zone ${zone}`,
  });
  const list = columns.map((column) => {
    const name = quoted(column);
    if (!texts.includes(column)) return name;
    if (isMysql && column.type === TIMESTAMPTZ) return `(${name} || 'Z')::timestamp as ${name}`;
    return `${exactCast({ name: column.name, type: 'string' }, sparkTypeOf(column))} as ${name}`;
  });
  return select(list, rows);
}

/** SQL for the value that is sent. It fails the query where the table would round or cut it. */
function valueFor({ from, to }: Pair, isMysql: boolean): string {
  const { kind, scale, length } = to.stored;
  if (kind === 'array' && /^array<(string|int|bigint|boolean)>$/.test(from.type)) return quoted(from);
  // As in DuckDB, MySQL is given an instant in UTC.
  const isInstant = kind === 'instant' || (isMysql && kind === 'timestamp' && from.type === 'timestamp');
  let value = exactCast(from, isInstant ? 'timestamp' : to.type === ANY_NUMBER ? 'string' : sparkTypeOf(to));
  if (isInstant)
    value = `timestampadd(microsecond, unix_micros(${value}), timestamp_ntz '1970-01-01')::string || '${isMysql ? '' : '+00'}'`;
  else if (kind === 'timestamp' || kind === 'date') value = `(${value})::string`;
  if (kind === 'text' && length !== undefined)
    return unlessBad(from, `length(${value}) > ${length}`, 'which is too long for its column.', value);
  if (scale === undefined || (to.type !== ANY_NUMBER && !/^(time|timestamp|instant)$/.test(kind)))
    return value;
  return unlessBad(
    from,
    hasMorePlaces(asText(from), Math.max(0, scale)),
    'which has more places than its column.',
    value,
  );
}

/** Spark commits each partition on its own. So it fills a draft table, and one transaction moves the rows from there. */
export async function writeDatabase(
  spark: Spark,
  write: Write,
  context: EngineContext,
  drafts: Drafts,
): Promise<number> {
  const { target, mode } = write;
  const server = serverOf(spark, target, context);
  const options = defined({
    ...jdbcOptions(server),
    fetchsize: undefined,
    batchsize: target.settings.batchSize,
  });
  const database = await context.database(target);
  const { dialect } = database;
  const kept = await spark.keep(write.query);
  const [given, total] = [await spark.columnsOf(kept), await spark.count(kept)];
  const hasRow = async (query: string) => (await database.rows(`${query} limit 1`)).length > 0;

  const rows: TableRows = {
    hasInferredDecimals: spark.hasInferredDecimals,
    isRemote: true,
    columns: async () => given.map(({ name, type }): Column => ({ name, type: describedType(type) })),
    keep: async () => {},
    async fit(table, pairs) {
      const draft = table.name.replace(/("([^"]|"")*"|`([^`]|``)*`)$/, identifier(drafts.name, dialect));
      const names = nameList(
        pairs.map(({ to }) => to),
        dialect,
      );
      const list = pairs.map(({ from, to }) => {
        const pair = { from: given.find(({ name }) => name === from.name)!, to };
        return `${valueFor(pair, dialect === 'mysql')} as ${quoted(to)}`;
      });
      const drop = `drop table if exists ${draft}`;
      drafts.dropLater(async () => {
        // A stop has closed the job's connection.
        const open = context.signal.aborted ? await openDatabase(server) : database;
        await open.execute(drop).finally(() => open !== database && open.close());
      });
      // A task that is lost between its commit and its report is run again, and adds its rows twice.
      for (let attempt = 1, found = -1; found !== total; attempt++) {
        if (attempt > MAX_DRAFT_ATTEMPTS)
          throw new Error(`Spark wrote ${found} rows for ${total}. Turn spark.speculation off.`);
        await database.execute(drop);
        await database.execute(
          `create ${dialect === 'postgres' ? 'unlogged' : ''} table ${draft} as select ${names} from ${table.name} limit 0`,
        );
        if (total > 0)
          await spark.write('writeOperation', select(list, kept), {
            source: 'jdbc',
            mode: 'SAVE_MODE_APPEND',
            options: { ...options, dbtable: draft },
          });
        found = Number((await database.rows(`select count(*) from ${draft}`))[0]![0]);
      }
      return {
        hasNull: (keys) => hasRow(`select 1 from ${draft} where ${anyNull(keys, dialect)}`),
        load: (into) => database.execute(`insert into ${into} (${names}) select ${names} from ${draft}`),
      };
    },
  };
  return writeTable(database, rows, {
    mode,
    settings: target.settings,
    beforeCommit: withReceipt(write.beforeCommit, database, target),
  });
}
