// The task database, in which Spring Cloud Task and Spring Batch keep their records. It is apart from the server's
// own, since every task is given its password.
import { placeholder, SqlClient, type SqlValue } from '../../../connectors/sql/index.ts';
import { parseSqlUrl, type SqlServer } from '../../../connectors/sql/url.ts';
import type { Settings } from '../../settings.ts';

export const SET_UP_TASK_DATABASE =
  'Start the server with --task-database and a postgres://, mariadb:// or mysql:// URL.';

const SILENCE_MS = 20_000;

export type Product = 'postgresql' | 'mariadb' | 'mysql';
/** By column names in small letters. Every value is text. */
export type TextRow = Record<string, string | null>;

export const taskDatabaseOf = ({ taskDatabase }: Settings) =>
  taskDatabase === undefined ? undefined : (parseSqlUrl(taskDatabase) as SqlServer);

/** Takes statements with `?` for each value. */
export class TaskDatabase {
  readonly #client: SqlClient;

  private constructor(url: string) {
    this.#client = new SqlClient({ url, statementTimeout: SILENCE_MS });
  }

  /** Connects for the length of `work`. Resolves to undefined on a server without a task database. */
  static async use<Result>({ taskDatabase }: Settings, work: (database: TaskDatabase) => Promise<Result>) {
    if (taskDatabase === undefined) return undefined;
    const database = new TaskDatabase(taskDatabase);
    return work(database).finally(() => database.#client.close());
  }

  get isPostgres(): boolean {
    return this.#client.kind === 'postgres';
  }

  async product(): Promise<Product> {
    if (this.isPostgres) return 'postgresql';
    const [row] = await this.rows('select version() as version');
    return row?.version?.includes('MariaDB') ? 'mariadb' : 'mysql';
  }

  #statement(text: string, values: SqlValue[]) {
    let position = 0;
    return { sql: text.replaceAll('?', () => placeholder(this.#client.kind, ++position)), values };
  }

  async rows(sql: string, ...values: SqlValue[]): Promise<TextRow[]> {
    const { columns, rows } = await this.#client.query(this.#statement(sql, values));
    const text = (value: SqlValue | undefined) =>
      value instanceof Uint8Array ? Buffer.from(value).toString() : (value?.toString() ?? null);
    return rows.map((row) =>
      Object.fromEntries(columns.map(({ name }, at) => [name.toLowerCase(), text(row[at])])),
    );
  }

  /** Resolves to the number of rows changed. */
  run(sql: string, ...values: SqlValue[]): Promise<number> {
    return this.#client.run(values.length > 0 ? this.#statement(sql, values) : { sql });
  }
}

/** The placeholders of an `in` list, which may be empty. */
export const listOf = (values: readonly unknown[]) => `(${values.map(() => '?').join() || 'null'})`;

export const DRIVERS: Record<Product, string> = {
  postgresql: 'org.postgresql.Driver',
  mariadb: 'org.mariadb.jdbc.Driver',
  mysql: 'com.mysql.cj.jdbc.Driver',
};

const TLS_NAMES: Record<Product, Record<string, string>> = {
  postgresql: {},
  mariadb: { require: 'trust' },
  mysql: {
    disable: 'DISABLED',
    require: 'REQUIRED',
    'verify-ca': 'VERIFY_CA',
    'verify-full': 'VERIFY_IDENTITY',
  },
};

/** The URL as this driver takes it, without the account. */
export function jdbcUrl(server: SqlServer, driver: Product): string {
  const { host, port, database = '', tls, ca, schema, allowPublicKeyRetrieval } = server;
  const mode = tls === 'prefer' ? undefined : (TLS_NAMES[driver][tls] ?? tls);
  const caFile = ca?.includes('-----BEGIN') ? undefined : ca;
  const parameters = {
    postgresql: { sslmode: mode, sslrootcert: caFile, currentSchema: schema },
    mariadb: { sslMode: mode, serverSslCert: caFile, allowPublicKeyRetrieval },
    mysql: { sslMode: mode, allowPublicKeyRetrieval },
  }[driver];
  // MariaDB's driver does not decode percent signs.
  const encode = driver === 'mariadb' ? String : encodeURIComponent;
  const query = Object.entries(parameters).flatMap(([name, value]) =>
    value ? `${name}=${encode(value)}` : [],
  );
  const address = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  return `jdbc:${driver}://${address}/${encode(database)}${query.length > 0 ? '?' : ''}${query.join('&')}`;
}
