// What capture from PostgreSQL and from MySQL have in common.
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { UnavailableError } from '../../core/errors.ts';
import { untilAborted } from '../../core/retry.ts';
import { type Connection, dropWhenSilent, queryAll, type Row, type SqlValue } from '../sql/connection.ts';
import { isSqlOutage } from '../sql/errors.ts';
import { describeSqlAddress, parseSqlUrl, type SqlServer } from '../sql/url.ts';
import type { CapturedRow, CapturedTable, CaptureSettings, Change } from './database.ts';
import { PushQueue } from './queue.ts';

const SILENCE_MS = 300_000;

/** Times are read in UTC, so that an event does not depend on the server's zone. */
export const serverOf = (settings: CaptureSettings): SqlServer => ({
  ...(parseSqlUrl(settings.url, settings) as SqlServer),
  timeZone: 'UTC',
});

/** Any error but a `DiagnosticError` shows in the status, and the source starts again from its position. */
export function explainSqlError(cause: unknown, server: SqlServer): Error {
  if (cause instanceof DiagnosticError) return cause;
  const message = `Cannot read ${describeSqlAddress(server)}: ${describeError(cause)}`;
  return isSqlOutage(cause) ? new UnavailableError(message, { cause }) : new Error(message, { cause });
}

/** A connection for the catalog and the copy. It is never reopened. */
export class Session<Driver extends Connection = Connection> {
  readonly connection: Driver;
  readonly server: SqlServer;
  /** A driver does not fail every call that the end of its connection interrupts. */
  readonly #closed = new AbortController();

  private constructor(connection: Driver, server: SqlServer) {
    this.connection = connection;
    this.server = server;
    connection.socket!.once('close', () =>
      this.#closed.abort(new UnavailableError('The connection was lost.')),
    );
  }

  static async open<Driver extends Connection>(
    server: SqlServer,
    connect: (to: SqlServer) => Promise<Driver>,
  ) {
    try {
      return new Session(await connect(server), server);
    } catch (error) {
      if (isSqlOutage(error)) throw explainSqlError(error, server);
      throw new DiagnosticError({
        code: 'database-refused',
        message: `${describeSqlAddress(server)} refused: ${describeError(error).replace(/\.$/, '')}.`,
        remedy: 'Check the URL and the account.',
      });
    }
  }

  async use<T>(work: (connection: Driver) => Promise<T>): Promise<T> {
    const stopWatching = dropWhenSilent(this.connection.socket!, SILENCE_MS);
    try {
      this.#closed.signal.throwIfAborted();
      return await untilAborted(work(this.connection), this.#closed.signal);
    } catch (error) {
      throw explainSqlError(error, this.server);
    } finally {
      stopWatching();
    }
  }

  close(): Promise<void> {
    this.#closed.abort(new UnavailableError('The connection was closed.'));
    return this.connection.close();
  }

  rows<Found = Row>(sql: string, ...values: SqlValue[]): Promise<Found[]> {
    return this.use(async (connection) => (await queryAll(connection, { sql, values })).rows as Found[]);
  }

  async text(sql: string, ...values: SqlValue[]): Promise<string> {
    return String((await this.rows(sql, ...values))[0]?.[0] ?? '');
  }

  async run(sql: string): Promise<void> {
    await this.use((connection) => connection.run({ sql }));
  }

  /** Reads a result of any size, only as fast as its pages are taken, and then commits. */
  async *pages(sql: string, shape: RowShape): AsyncIterable<CapturedRow[]> {
    const queue = new PushQueue<CapturedRow>();
    queue.source = this.connection.socket;
    const row = (values: Row) => {
      const captured = shape.row(values);
      queue.push(captured, captured.json.length);
    };
    untilAborted(this.connection.read({ sql }, { columns() {}, row }, Infinity), this.#closed.signal).then(
      () => queue.end(),
      (error: unknown) => queue.end(explainSqlError(error, this.server)),
    );
    for (let page; (page = await queue.take(SILENCE_MS));) {
      if (page.length === 0) throw new UnavailableError(`No answer in ${SILENCE_MS} ms`);
      yield page;
    }
    await this.run('commit');
  }
}

export interface ShapeColumn {
  name: string;
  type: string;
  /** Writes a value other than null, as the copy or the log gives it. */
  json: (value: never) => string;
}

/** In the order of the columns. Undefined is a value that the log does not have. */
export type Values = readonly unknown[];

/** Reading a character makes V8 join a text's pieces. A chunk of rows in pieces would keep the collector busy. */
const flattened = (text: string) => (text.charCodeAt(0), text);

/** Writes the rows of one table as JSON. */
export class RowShape {
  readonly table: CapturedTable;
  readonly columns: ShapeColumn[];
  /** The indexes in `columns` of the key. */
  readonly keys: number[];
  readonly #all: number[];
  readonly #names: string[];

  constructor(table: Omit<CapturedTable, 'columns'>, columns: ShapeColumn[]) {
    this.table = { ...table, columns: columns.map(({ name, type }) => [name, type]) };
    this.columns = columns;
    this.keys = table.key.map((key) => columns.findIndex(({ name }) => name === key));
    this.#all = columns.map((_, at) => at);
    this.#names = columns.map(({ name }) => `${JSON.stringify(name)}:`);
  }

  json(values: Values, places = this.#all): string {
    let text = '';
    for (const at of places) {
      const value = values[at];
      if (value === undefined) continue;
      const json = value === null ? 'null' : this.columns[at]!.json(value as never);
      text += (text ? ',' : '{') + this.#names[at]! + json;
    }
    return text ? flattened(`${text}}`) : '{}';
  }

  key(values: Values): string | undefined {
    return this.keys.length > 0 ? this.json(values, this.keys) : undefined;
  }

  row(values: Values): CapturedRow {
    return { key: this.key(values), json: this.json(values) };
  }

  /** An insert has no `before`, and a delete no `after`. */
  change(
    op: Change['op'],
    before: Values | undefined,
    after: Values | undefined,
    { time, transaction, place }: Pick<Change, 'time' | 'transaction' | 'place'>,
  ): Change {
    const [oldKey, newKey] = [before && this.key(before), after && this.key(after)];
    return {
      op,
      table: this.table,
      key: newKey ?? oldKey,
      before: before && this.json(before),
      after: after && this.json(after),
      oldKey: newKey !== undefined && newKey !== oldKey ? oldKey : undefined,
      complete: undefined,
      time,
      transaction,
      place,
    };
  }
}
