// A fact table stores, in place of each business key, the key of the dimension's row at the fact's time.
import { suggest } from '../../core/diagnostic.ts';
import { identifier } from '../../dsl/sql.ts';
import type { Rules } from '../rules.ts';
import {
  checkNames,
  createStep,
  databaseEndpoint,
  type Field,
  indented,
  type TableEndpoint,
  refuseFilled,
  ruleOptions,
  selectText,
  type StepText,
  temp,
  withSettings,
  workflowText,
} from './parts.ts';
import {
  DIM_KEY,
  firstTime,
  headerOf,
  namesOf,
  NOT_APPLICABLE_KEY,
  UNKNOWN_KEY,
  type WarehouseTable,
} from './warehouse.ts';

interface Lookup {
  field: Field;
  /** Names its step, and its temp table. */
  alias: string;
  endpoint: TableEndpoint;
  /** Absent for a dimension that is loaded outside this workbook. */
  dimension?: WarehouseTable;
  /** The dimension's column that the fact stores. */
  stored: string;
  /** One for each column of the business key: `on` names it in the dimension, and `name` in the incoming rows. */
  parts: { on: string; name: string; value: string }[];
}

function lookupOf(rows: Field[], at: number, fact: WarehouseTable, tables: WarehouseTable[]): Lookup {
  const [field] = rows as [Field];
  const { row } = field;
  const table = row.required('join_table');
  const dimensions = tables.filter(({ isDimension }) => isDimension);
  const dimension = dimensions.find(({ name }) => name.toLowerCase() === table.toLowerCase());
  if (!dimension && !row.text('join_table_column')) {
    const remedy = `${suggest(table, namesOf(dimensions))} For a table that is loaded elsewhere, fill in join_table_column.`;
    throw row.mistake('join_table', `The workbook has no dimension ${table}.`, remedy);
  }
  const parts = rows.map((part) => ({
    on: part.row.required('join_on'),
    name: `${field.name}_${part.row.required('join_on')}`,
    value: part.value,
  }));
  const keys = dimension && namesOf(dimension.keys);
  if (
    keys &&
    parts
      .map(({ on }) => on)
      .toSorted()
      .join() !== keys.toSorted().join()
  ) {
    throw row.mistake(
      'join_on',
      `The key of ${table} is ${keys.join(', ')}.`,
      'Join on it, with one row for each of its columns.',
    );
  }
  const { type, settings } = (dimension ?? fact).target;
  const connection = row.text('join_db_connection') ?? settings.connectionName;
  const endpoint = databaseEndpoint(
    row.choice('join_db_type', type),
    dimension?.name ?? table,
    connection,
    row.text('join_db') ?? settings.dbName,
  );
  const alias = `${table.replace(/\W/g, '_').toLowerCase()}_${at + 1}`;
  return { field, alias, endpoint, dimension, stored: row.text('join_table_column') ?? DIM_KEY, parts };
}

function lookupStep({ alias, endpoint, dimension, stored, parts }: Lookup): StepText {
  const keys = parts.map(({ on }) => identifier(on, endpoint.dialect));
  const list = [...new Set([stored, ...parts.map(({ on }) => on)])].map((name) => ({
    name,
    value: identifier(name, endpoint.dialect),
  }));
  if (dimension?.keepsHistory) {
    list.push(
      {
        name: 'valid_from',
        value: `lag(end_time) over (partition by ${keys.join(', ')} order by start_time)`,
      },
      { name: 'valid_to', value: 'end_time' },
    );
  }
  const comment = dimension?.keepsHistory
    ? 'The first version also stands for the time before it.'
    : 'Reads the keys of the dimension.';
  return { name: alias, comment, source: endpoint, target: temp(alias), sql: selectText(list, endpoint, []) };
}

function joinOf({ alias, parts, dimension }: Lookup): string {
  const conditions = parts.map(({ on, name }) => `${alias}.${identifier(on)} = f.${identifier(name)}`);
  if (dimension?.keepsHistory) {
    conditions.push(
      `coalesce(f.event_time::timestamp >= ${alias}.valid_from::timestamp, ${alias}.valid_from is null)`,
    );
    conditions.push(`coalesce(f.event_time::timestamp < ${alias}.valid_to::timestamp, true)`);
  }
  return `\nleft join ${identifier(alias)} on ${conditions.join('\n  and ')}`;
}

function keyOf({ field, alias, stored, parts }: Lookup): string {
  const isAbsent = parts.map(({ name }) => `f.${identifier(name)} is null`).join(' and ');
  const key = (value: number) => (/char|text/i.test(field.type ?? '') ? `'${value}'` : value);
  return `case when ${isAbsent} then ${key(NOT_APPLICABLE_KEY)} else coalesce(${alias}.${identifier(stored)}, ${key(UNKNOWN_KEY)}) end as ${identifier(field.name)}`;
}

export function factWorkflow(table: WarehouseTable, tables: WarehouseTable[], rules: Rules): string {
  const { name, source, target, fields, keys, createTime, updateTime } = table;
  const joined = fields.filter(({ row }) => row.text('join_table'));
  const plain = fields.filter((field) => !joined.includes(field));
  for (const { row } of joined) {
    for (const flag of ['logic_primary_column', 'business_create_time', 'business_update_time'] as const) {
      refuseFilled(
        row,
        flag,
        'A key that is looked up cannot be this. Store the value itself in another column too.',
      );
    }
  }
  const lookups = [...new Set(namesOf(joined))].map((column, at) =>
    lookupOf(
      joined.filter((field) => field.name === column),
      at,
      table,
      tables,
    ),
  );
  const stored = fields.filter(
    (field) => plain.includes(field) || lookups.some((lookup) => lookup.field === field),
  );
  const needsTime = lookups.some(({ dimension }) => dimension?.keepsHistory);
  const extra = [
    ...lookups.flatMap(({ parts }) => parts),
    ...(needsTime ? [{ name: 'event_time', value: firstTime(createTime, updateTime) }] : []),
  ];
  checkNames(stored, namesOf(extra));

  const idColumn = namesOf(keys).join(', ');
  const primaryKey = `primary key (${keys.map((key) => identifier(key.name, target.dialect)).join(', ')})`;
  const keyRules = ruleOptions(joined, [], rules);
  const list = stored.map((field) => {
    const lookup = lookups.find((candidate) => candidate.field === field);
    return lookup ? keyOf(lookup) : `f.${identifier(field.name)}`;
  });
  return workflowText(
    name,
    headerOf(
      table,
      lookups.flatMap(({ dimension }) => dimension?.name ?? []),
    ),
    [
      createStep(
        target,
        stored.map((field) => ({ ...field, type: field.type ?? 'bigint' })),
        target.dialect === 'spark' ? [] : [primaryKey],
      ),
      {
        name: 'incoming',
        comment: 'Reads and checks the new rows.',
        source,
        options: {
          idColumn,
          sortColumn: (updateTime ?? keys[0]!).name,
          ...ruleOptions(plain, namesOf(keys), rules),
        },
        target: temp('incoming'),
        sql: selectText([...plain, ...extra], source, table.conditions),
      },
      ...lookups.map(lookupStep),
      {
        name: 'merge',
        comment: `A key is ${UNKNOWN_KEY} for a value that its dimension lacks, and ${NOT_APPLICABLE_KEY} where there is no value.`,
        ...(Object.keys(keyRules).length > 0 && {
          source: temp('incoming'),
          options: { idColumn, ...keyRules },
        }),
        target: withSettings(target, { primaryKeys: idColumn, versionColumn: updateTime?.name }),
        writeMode: 'upsert',
        sql: `select\n${indented(list)}\nfrom incoming f${lookups.map(joinOf).join('')}`,
      },
    ],
  );
}
