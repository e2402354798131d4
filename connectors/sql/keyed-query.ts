// Answers a query that was written for one key for many keys at once. The database still compares each key itself,
// so collations, functions, aggregates and limits mean what they would for that key alone.
import { PermanentError } from '../../core/errors.ts';
import { invalidOption } from '../../core/invalid-option.ts';
import { statementsOf } from '../../dsl/sql.ts';
import type { SqlClient } from './client.ts';
import type { Column, Row, SqlValue, Statement } from './connection.ts';
import { arrayLiteral } from './fit.ts';
import { refuseRepeatedColumns, rowWriter } from './json.ts';
import { type NamedStatement, namedStatement } from './parameters.ts';

/** SQLite allows 500 parts in a union. A power of two, since the number of keys is rounded up to one. */
const MAX_UNION_KEYS = 256;
const WHOLE = /^[-+]?\d{1,35}$/;
const DECIMAL = /^[-+]?\d{1,35}(\.\d{1,30})?$/;
const NUMBER = /^[-+]?\d+(\.\d+)?(e[-+]?\d{1,3})?$/i;
const UUID = /^\{?[\da-f]{8}(-?[\da-f]{4}){6}}?$/i;
/** The column that is compared with a parameter, which stands as a NUL. */
// oxlint-disable-next-line no-control-regex
const COMPARED =
  /(?:([\p{L}\d_$]+)`?\s*(?:=|<=>|\bin\s*\()\s*)?\0(?:\s*=\s*(?:`?[\p{L}\d_$]+`?\.)*`?([\p{L}\d_$]+))?/giu;

const isWholeOf = (bits: number) => (key: string) =>
  WHOLE.test(key) && BigInt.asIntN(bits, BigInt(key)) === BigInt(key);

/** PostgreSQL would refuse the whole statement for one key that its type cannot hold. Such a key has no row. */
const POSTGRES_HOLDS: Partial<Record<string, (key: string) => boolean>> = {
  smallint: isWholeOf(16),
  integer: isWholeOf(32),
  bigint: isWholeOf(64),
  numeric: (key) => NUMBER.test(key),
  uuid: (key) => UUID.test(key),
};

/** What a query gives for one key. */
export interface KeyedRows {
  /** The first row, as a JSON object. */
  json: string;
  count: number;
}

/** Makes the statement for some keys. Its last column is the number of each row's key, from 1. */
type Batch = (keys: SqlValue[]) => Statement;

async function postgresBatch(client: SqlClient, query: NamedStatement): Promise<Batch> {
  const { rows } = await client.transaction(async () => {
    await client.script(`prepare millrace_lookup as ${query.bind(() => [null]).sql}`);
    const types = await client.query({
      sql: `select format_type(type, -1) from pg_prepared_statements, unnest(parameter_types::oid[])
        with ordinality as each (type, number) where name = 'millrace_lookup' order by number`,
    });
    await client.script('deallocate millrace_lookup');
    return types;
  });
  const types = rows.map(([type]) => String(type));
  const elements = types.map((type) => type.replace(/\[]$/, ''));
  const names = types.map((_, at) => `millrace_key_${at}`);
  // A list is wanted in `= any(:keys)`.
  const inner = query.replace((at) => (types[at] === elements[at] ? names[at]! : `array[${names[at]}]`));
  const sql = `select found.*, millrace_number
    from unnest(${elements.map((type, at) => `$${at + 1}::${type}[]`).join()})
      with ordinality as millrace_keys (${names.join()}, millrace_number),
    lateral (${inner}) as found`;
  const holders = elements.map((type) => POSTGRES_HOLDS[type] ?? ((key: string) => !key.includes('\0')));
  return (keys) => ({
    sql,
    values: holders.map((holds) =>
      arrayLiteral(keys.map((key) => (typeof key === 'string' && holds(key) ? key : null))),
    ),
  });
}

/** For each place of the parameter, whether it is compared with a column of numbers. */
async function numericPlaces(client: SqlClient, query: NamedStatement): Promise<boolean[]> {
  const text = query.replace(() => '\0');
  const words = [...new Set(text.match(/[\p{L}\d_$]+/gu))];
  const { rows } = await client.query(
    namedStatement(
      'mysql',
      `select lower(column_name) from information_schema.columns
      where (table_schema = database() or table_schema in (:words)) and table_name in (:words)
      group by 1 having count(numeric_precision) = count(*)`,
    ).bind(() => words),
  );
  const numeric = new Set(rows.map(([name]) => String(name)));
  return [...text.matchAll(COMPARED)].map(([, left, right]) =>
    numeric.has((left ?? right ?? '').toLowerCase()),
  );
}

/** MariaDB and SQLite have no lateral join, so the query is repeated for each key. */
async function unionBatch(client: SqlClient, query: NamedStatement): Promise<Batch> {
  // MySQL compares text with a number as doubles, by which "7abc" is 7 and long ids equal their neighbours.
  const isNumeric = client.kind === 'mysql' ? await numericPlaces(client, query) : [];
  const places: number[] = [];
  const inner = query.replace((at) => (places.push(at), isNumeric[at] ? 'cast(? as decimal(65,30))' : '?'));
  const texts = new Map<number, string>();
  const unionOf = (length: number) =>
    Array.from(
      { length },
      (_, at) => `select found.*, ${at + 1} as millrace_number from (${inner}) as found`,
    ).join(' union all ');
  return (keys) => {
    // Few lengths mean few prepared statements.
    const length = 2 ** Math.ceil(Math.log2(keys.length));
    if (!texts.has(length)) texts.set(length, unionOf(length));
    const values: SqlValue[] = [];
    for (let number = 0; number < length; number++) {
      const key = keys[number] ?? null;
      for (const at of places) values.push(isNumeric[at] && !DECIMAL.test(String(key)) ? null : key);
    }
    return { sql: texts.get(length)!, values };
  };
}

/**
 * A query with one parameter, as in `where id = :key` or `where id in (:keys)`. Make one call at a time.
 *
 * @example
 * ```ts
 * import { KeyedQuery, SqlClient } from 'millrace/connectors/sql';
 *
 * const client = new SqlClient({ url: 'postgres://localhost/shop' });
 * const customers = new KeyedQuery(client, 'select name from customers where id = :key');
 * const [first, second] = await customers.find(['7', '8']);
 * ```
 */
export class KeyedQuery {
  readonly #client: SqlClient;
  readonly #query: NamedStatement;
  #batch: Batch | undefined;
  /** The writer of rows, and the columns of the result for which it was made. */
  #writer: { signature: string; write: (row: Row) => string } | undefined;

  constructor(client: SqlClient, sql: string) {
    const [statement, ...more] = statementsOf(sql, client.kind);
    this.#client = client;
    this.#query = namedStatement(client.kind, sql.slice(statement?.start, statement?.end));
    const { names, keywords } = this.#query;
    const example = 'Write it like: select * from customers where id = :key';
    if (more.length > 0 || !/^[\s(]*(select|with)\b/i.test(keywords))
      invalidOption('The query must be one SELECT.', example);
    if (names.length === 0) invalidOption('The query has no :key outside its quotes.', example);
    if (names.length > 1)
      invalidOption(`The query has the parameters :${names.join(' and :')}, but there is one key.`, example);
  }

  /** Throws if the database refuses the query. */
  async check(): Promise<void> {
    await this.#describe();
    await this.#read([null], [undefined], [0]);
  }

  /** For each key, its rows, or undefined if it has none. */
  async find(keys: string[]): Promise<(KeyedRows | undefined)[]> {
    const found: (KeyedRows | undefined)[] = keys.map(() => undefined);
    const all = [...keys.keys()];
    await this.#read(keys, found, all);
    if (this.#client.kind !== 'sqlite') return found;
    // A column without a type, such as one that a view computes, tells 7 from '7'.
    const numbers = all.filter(
      (at) => !found[at] && isWholeOf(64)(keys[at]!) && String(BigInt(keys[at]!)) === keys[at],
    );
    await this.#read(
      numbers.map((at) => BigInt(keys[at]!)),
      found,
      numbers,
    );
    return found;
  }

  /** A union loses some of the columns' types, so they are taken from the query itself. */
  async #describe(): Promise<Column[]> {
    const { columns } = await this.#client.query(
      this.#query.bind(() => [null]),
      1,
    );
    refuseRepeatedColumns(columns);
    return columns;
  }

  /** Puts the rows of each key into `found`, at that key's place. */
  async #read(keys: SqlValue[], found: (KeyedRows | undefined)[], places: number[]): Promise<void> {
    const client = this.#client;
    const isPostgres = client.kind === 'postgres';
    const size = isPostgres ? keys.length : MAX_UNION_KEYS;
    try {
      this.#batch ??= await (isPostgres ? postgresBatch : unionBatch)(client, this.#query);
      for (let first = 0; first < keys.length; first += size) {
        const part = keys.slice(first, first + size);
        const rows = new Map<number, { row: Row; count: number }>();
        let signature = '';
        await client.read(this.#batch(part), {
          columns: (columns) => (signature = columns.map(({ name, type }) => `${name} ${type.name}`).join()),
          row(row) {
            const number = Number(row.at(-1)) - 1;
            const known = rows.get(number);
            if (known) known.count++;
            else if (number < part.length) rows.set(number, { row, count: 1 });
          },
        });
        if (this.#writer?.signature !== signature)
          this.#writer = { signature, write: rowWriter(await this.#describe()) };
        for (const [number, { row, count }] of rows)
          found[places[first + number]!] = { json: this.#writer.write(row), count };
      }
    } catch (error) {
      // The table may have been altered.
      if (!(error instanceof PermanentError)) this.#batch = undefined;
      throw error;
    }
  }
}
