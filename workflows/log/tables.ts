// The log's tables, in SQLite, PostgreSQL or MySQL, and how records become their rows.
import { type Dialect, literal } from '../../dsl/sql.ts';
import type { WorkflowDatabase } from '../databases/database.ts';
import { problem } from '../problem.ts';
import type { Cluster, Finding, Job, Rejected, StepRecord } from './records.ts';

const VERSION = 1;

type Kind = 'id' | 'name' | 'text' | 'number' | 'flag' | 'json';

export class LogTable<Item> {
  readonly name: string;
  readonly #fields: [keyof Item & string, column: string, Kind][];

  /** Each field with its kind, and its column if that is not its name in snake case. */
  constructor(name: string, fields: Record<keyof Item, Kind | [Kind, string]>) {
    this.name = name;
    this.#fields = Object.entries<Kind | [Kind, string]>(fields).map(([field, given]) => {
      const [kind, column] =
        typeof given === 'string' ? [given, field.replace(/[A-Z]/g, '_$&').toLowerCase()] : given;
      return [field as keyof Item & string, column, kind];
    });
  }

  create(dialect: Dialect, key: string): string {
    const isMysql = dialect === 'mysql';
    const id = isMysql
      ? 'bigint auto_increment primary key'
      : dialect === 'postgres'
        ? 'bigserial primary key'
        : 'integer primary key autoincrement';
    const text = isMysql ? 'longtext' : 'text';
    const types: Record<Kind, string> = {
      id,
      name: 'varchar(191)',
      text,
      json: text,
      number: 'bigint',
      flag: 'integer',
    };
    const columns = this.#fields.map(([, column, kind]) => `${column} ${types[kind]}`);
    return `create table if not exists ${this.name} (${columns.join(', ')}, unique (${key}))${isMysql ? ' character set utf8mb4 collate utf8mb4_bin' : ''}`;
  }

  /** The columns and literals of the fields that are given. */
  cells(item: Partial<Item>, dialect: Dialect): [string, string][] {
    return this.#fields.flatMap(([field, column, kind]): [string, string][] => {
      const value = item[field];
      if (value === undefined) return [];
      if (value !== null && (kind === 'number' || kind === 'flag' || kind === 'id'))
        return [[column, String(Number(value))]];
      const text = kind === 'json' ? JSON.stringify(value) : (value as string | null);
      return [[column, literal(text && text.replaceAll('\0', '\ufffd'), dialect)]];
    });
  }

  async insert(database: WorkflowDatabase, item: Partial<Item>): Promise<void> {
    const cells = this.cells(item, database.dialect);
    await database.execute(
      `insert into ${this.name} (${cells.map(([column]) => column).join()}) values (${cells.map(([, value]) => value).join()})`,
    );
  }

  async update(database: WorkflowDatabase, where: Partial<Item>, changes: Partial<Item>): Promise<void> {
    const settings = this.cells(changes, database.dialect).map((cell) => cell.join(' = '));
    await database.execute(
      `update ${this.name} set ${settings.join()} where ${this.where(where, database.dialect)}`,
    );
  }

  where(item: Partial<Item>, dialect: Dialect): string {
    const conditions = this.cells(item, dialect).map((cell) =>
      cell.join(cell[1] === 'null' ? ' is ' : ' = '),
    );
    return ['true', ...conditions].join(' and ');
  }

  /** `rest` follows the conditions. */
  async select(database: WorkflowDatabase, where: Partial<Item>, rest: string): Promise<Item[]> {
    const list = this.#fields.map(([, column]) => column).join();
    const rows = await database.rows(
      `select ${list} from ${this.name} where ${this.where(where, database.dialect)} ${rest}`,
    );
    const parse = {
      id: Number,
      number: Number,
      name: String,
      text: String,
      json: JSON.parse,
      flag: (text: string) => text === '1',
    };
    return rows.map(
      (row) =>
        Object.fromEntries(
          this.#fields.map(([field, , kind], at) => [field, row[at] === null ? null : parse[kind](row[at]!)]),
        ) as Item,
    );
  }

  async count(database: WorkflowDatabase, where: Partial<Item>, rest = ''): Promise<number> {
    return Number(
      (
        await database.rows(
          `select count(*) from ${this.name} where ${this.where(where, database.dialect)} ${rest}`,
        )
      )[0]![0],
    );
  }
}

type InJob<Item> = Item & { jobId: number; position: number };

export const JOBS = new LogTable<Job>('workflow_job_log', {
  jobId: 'id',
  workflow: ['name', 'workflow_name'],
  name: ['text', 'job_name'],
  status: 'name',
  rangeStart: ['name', 'data_range_start'],
  rangeEnd: ['name', 'data_range_end'],
  refresh: ['flag', 'is_refresh'],
  startTime: 'name',
  endTime: 'name',
  error: 'text',
  loadType: 'name',
  logDrivenType: 'name',
  project: ['text', 'project_name'],
  file: 'text',
  executionId: 'number',
  upstreamJobId: 'number',
});

export const STEPS = new LogTable<InJob<StepRecord>>('workflow_step_log', {
  jobId: 'number',
  position: ['number', 'step_no'],
  step: ['name', 'step_id'],
  status: 'name',
  source: ['name', 'source_type'],
  target: ['name', 'target_type'],
  sourceCount: 'number',
  targetCount: 'number',
  rejectedCount: 'number',
  startTime: 'name',
  endTime: 'name',
  note: 'text',
  error: 'text',
  receipt: 'text',
});

export const FINDINGS = new LogTable<InJob<Finding>>('workflow_quality_log', {
  jobId: 'number',
  position: ['number', 'finding_no'],
  step: ['name', 'step_id'],
  column: ['text', 'column_name'],
  rule: ['text', 'data_check_type'],
  level: ['name', 'error_type'],
  count: ['number', 'row_count'],
  ids: 'json',
});

export const REJECTED = new LogTable<InJob<Rejected>>('workflow_rejected_rows', {
  jobId: 'number',
  position: ['number', 'row_no'],
  step: ['name', 'step_id'],
  id: ['text', 'row_id'],
  reasons: 'text',
  row: ['text', 'row_json'],
});

/** The first job on a cluster creates it, so older releases can still share a log. */
export const CLUSTERS = new LogTable<Cluster & { jobId: number }>('workflow_cluster_log', {
  jobId: 'number',
  address: 'text',
  uiUrl: 'text',
  session: ['text', 'session_id'],
});

async function versionOf(database: WorkflowDatabase): Promise<number> {
  if (!(await database.describe('workflow_log_version'))) return 0;
  return Number((await database.rows('select max(version) from workflow_log_version'))[0]![0]);
}

/** Whether the tables exist. Throws if a newer release wrote them. */
export async function checkVersion(database: WorkflowDatabase): Promise<boolean> {
  const version = await versionOf(database);
  if (version <= VERSION) return version === VERSION;
  throw problem('newer-log', 'The workflow log was written by a newer Millrace.', 'Upgrade this one.');
}

export async function createTables(database: WorkflowDatabase): Promise<void> {
  const { dialect } = database;
  if (dialect === 'sqlite') await database.rows('pragma journal_mode = wal');
  await database.execute(
    [
      JOBS.create(dialect, 'workflow_name, job_id'),
      STEPS.create(dialect, 'job_id, step_no'),
      FINDINGS.create(dialect, 'job_id, step_id, finding_no'),
      REJECTED.create(dialect, 'job_id, step_id, row_no'),
      'create table if not exists workflow_log_version (version integer)',
      `insert into workflow_log_version values (${VERSION})`,
    ].join(';'),
  );
}
