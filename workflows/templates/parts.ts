// Helpers that turn the workbook's rows into the text of workflow steps.
import { DiagnosticError, suggest } from '../../core/diagnostic.ts';
import { listOf } from '../../dsl/workflow/keys.ts';
import {
  type Dialect,
  dialectOf,
  identifier,
  isCatalog,
  isDatabase,
  qualified,
  statementsOf,
} from '../../dsl/sql.ts';
import { exactInSqlite } from '../databases/sqlite.ts';
import { ruleKey, RULES_FILE, type Rules } from '../rules.ts';
import type { Row } from './read.ts';
import type { ColumnName } from './sheets.ts';

type Settings = Record<string, string | undefined>;

/** The source or the target of a step. */
export interface TableEndpoint {
  type: string;
  dialect: Dialect;
  /** How SQL names its table. */
  table: string;
  settings: Settings;
}

/** A column of a generated table, with the workbook row that describes it. */
export interface Field {
  row: Row;
  name: string;
  /** SQL that computes it, in the source's dialect. */
  value: string;
  type?: string;
  comment?: string;
}

export interface StepText {
  name: string;
  comment: string;
  source?: Pick<TableEndpoint, 'type' | 'settings'>;
  options?: Settings;
  target: Pick<TableEndpoint, 'type' | 'settings'>;
  writeMode?: string;
  sql: string;
}

export const LOAD_ID = 'load_id';
export const THIS_LOAD = `${LOAD_ID} = '\${DATA_RANGE_START}'`;

const lines = (settings: Settings, level: number) =>
  Object.entries(settings).flatMap(([key, value]) => (value ? `--${' '.repeat(level)}${key}=${value}` : []));

export const temp = (tableName: string) => ({ type: 'temp', settings: { tableName } });
export const withSettings = (endpoint: TableEndpoint, settings: Settings) => ({
  ...endpoint,
  settings: { ...endpoint.settings, ...settings },
});
export const indented = (items: string[], indent = '  ') => items.map((item) => indent + item).join(',\n');

export function workflowText(name: string, header: Settings, steps: StepText[]): string {
  const blocks = steps.map(({ source, options, target, ...step }) => [
    `-- step=${step.name}`,
    ...(source ? [`-- source=${source.type}`, ...lines(source.settings, 2)] : []),
    ...(options ? ['--  options', ...lines(options, 3)] : []),
    `-- target=${target.type}`,
    ...lines(target.settings, 2),
    ...lines({ writeMode: step.writeMode }, 1),
    `-- ${step.comment}`,
    `${step.sql};`,
  ]);
  return `${[[`-- workflow=${name}`, ...lines(header, 2)], ...blocks].map((block) => block.join('\n')).join('\n\n')}\n`;
}

export function databaseEndpoint(
  type: string,
  table: string,
  connectionName?: string,
  dbName?: string,
): TableEndpoint {
  const dialect = dialectOf(type);
  return {
    type,
    dialect,
    table: qualified(table, dialect),
    settings: { connectionName, dbName, tableName: table },
  };
}

export function endpointOf(row: Row, side: 'source' | 'target'): TableEndpoint {
  const [type, table, db] = [
    row.choice(`${side}_type`),
    row.required(`${side}_table`),
    row.text(`${side}_db`),
  ];
  if (isCatalog(type)) {
    refuseFilled(row, `${side}_connection`, "A table of Spark's catalog has no connection.");
    return databaseEndpoint(type, table, undefined, db);
  }
  if (isDatabase(type))
    return databaseEndpoint(
      type,
      table,
      db ? row.text(`${side}_connection`) : row.required(`${side}_connection`),
      db,
    );
  refuseFilled(row, 'source_connection', 'A file has no connection.');
  return { type, dialect: 'duckdb', table: 'source', settings: { filePath: db ? `${db}/${table}` : table } };
}

/** Refuses a cell that holds anything but "no", where it would have no effect. */
export function refuseFilled(row: Row, column: ColumnName, message: string): void {
  if (row.text(column) && !/^(n|no|false)$/i.test(row.text(column)!))
    throw row.mistake(column, message, 'Empty the cell.');
}

/** Runs `read` on a cell's content, and adds the cell's position to any error. */
export function inCell<Result>(row: Row, column: ColumnName, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof DiagnosticError ? row.mistake(column, error.message, error.remedy) : error;
  }
}

export function expressionOf(row: Row, column: ColumnName, dialect: Dialect): string | undefined {
  const code = row.code(column);
  if (!code) return undefined;
  const [first, second] = inCell(row, column, () => statementsOf(code, dialect));
  if (!first || second) throw row.mistake(column, 'It is not one SQL expression.', 'Remove the semicolon.');
  return `(${code.slice(first.start, first.end)})`;
}

export function fieldOf(
  row: Row,
  dialect: Dialect,
  typeColumn: ColumnName,
  commentColumn: ColumnName,
): Field {
  const expression = expressionOf(row, 'extra_column_expression', dialect);
  const name = row.text('target_column') ?? row.required(expression ? 'target_column' : 'source_column');
  if (/[,=]|\$\{/.test(name))
    throw row.mistake(
      'target_column',
      `"${name}" cannot name a column.`,
      'Leave out commas, "=" and variables.',
    );
  const type = row.text(typeColumn);
  if (type && !/^[a-z][\w ]*(\(\d+(, ?\d+)?\)[\w ]*)?$/i.test(type))
    throw row.mistake(typeColumn, `"${type}" is not a type.`, 'Write one such as bigint or decimal(10,2).');
  return {
    row,
    name,
    value: expression ?? identifier(row.required('source_column'), dialect),
    type,
    comment: row.text(commentColumn),
  };
}

export function checkNames(fields: Field[], reserved: string[]): void {
  const taken = new Set(reserved);
  for (const { row, name } of fields) {
    if (taken.has(name.toLowerCase()))
      throw row.mistake(
        'target_column',
        `The table already has a column ${name}.`,
        'Give this one another name.',
      );
    taken.add(name.toLowerCase());
  }
}

/** The one field that has the flag, if any has. */
export function flagged(fields: Field[], column: ColumnName): Field | undefined {
  const [first, second] = fields.filter(({ row }) => row.flag(column));
  if (second)
    throw second.row.mistake(column, `${first!.name} is marked too.`, 'Mark one column of a table.');
  return first;
}

export function selectText(
  fields: Pick<Field, 'name' | 'value'>[],
  { table, dialect }: TableEndpoint,
  conditions: (string | false | undefined)[],
): string {
  const list = fields.map(({ name, value }) =>
    value === identifier(name, dialect) ? value : `${value} as ${identifier(name, dialect)}`,
  );
  const where = conditions.filter(Boolean).join('\n  and ');
  return `select\n${indented(list)}\nfrom ${table}${where && `\nwhere ${where}`}`;
}

/** Follows the columns of a new table. */
export const formatOf = ({ type, dialect }: TableEndpoint) => (dialect === 'spark' ? ` using ${type}` : '');

/** `own` are further lines of the table's definition, and `more` is SQL that runs after it is created. */
export function createStep(target: TableEndpoint, fields: Field[], own: string[], more = ''): StepText {
  const stored = (type = '') => (target.dialect === 'sqlite' ? exactInSqlite(type) : type);
  const columns = fields.map(
    ({ name, type, comment }) =>
      `${identifier(name, target.dialect)} ${stored(type)}${comment ? ` /* ${comment.replace(/\*\/|\/\*/g, ' ')} */` : ''}`,
  );
  const sql = `create table if not exists ${target.table} (\n${indented([...columns, ...own])}\n)${formatOf(target)}${more}`;
  return { name: 'create', comment: 'Makes the table on the first run.', target, writeMode: 'execute', sql };
}

/** `required` are the columns that get a null check in any case. */
export function ruleOptions(
  fields: Pick<Field, 'row' | 'name'>[],
  required: string[],
  rules: Rules,
): Settings {
  const byColumn = new Map(required.map((name) => [name, new Set(['null check'])]));
  for (const { row, name } of fields) {
    for (const rule of listOf(row.code('quality_check_rules')?.replace(/[;\n]/g, ',')).map(ruleKey)) {
      if (!rules.has(rule))
        throw row.mistake(
          'quality_check_rules',
          `There is no rule "${rule}".`,
          `${suggest(rule, [...rules.keys()])} Define others in ${RULES_FILE}.`,
        );
      byColumn.set(name, (byColumn.get(name) ?? new Set<string>()).add(rule));
    }
  }
  return Object.fromEntries(
    [...byColumn].map(([name, names]) => [`column.${name}.qualityCheckRules`, [...names].join(', ')]),
  );
}
