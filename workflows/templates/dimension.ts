// A dimension gives each business key, or each version of one, a `dim_key` that never changes.
import { identifier } from '../../dsl/sql.ts';
import type { Rules } from '../rules.ts';
import {
  checkNames,
  createStep,
  databaseEndpoint,
  type Field,
  formatOf,
  indented,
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

const HISTORY = ['start_time', 'end_time', 'is_latest'];

const quoted = (fields: Field[]) => fields.map(({ name }) => identifier(name));
const sameKey = (keys: string[], left: string, right = 'e') =>
  keys.map((key) => `${left}.${key} = ${right}.${key}`).join(' and ');
/** SQL that keeps a row's dim_key, or numbers a new row after the highest one. */
const keyOrNext = (key: string, order: string[]) =>
  `coalesce(${key}, (select coalesce(max(${DIM_KEY}), 0) from existing)\n      + row_number() over (partition by ${key} is null order by ${order.join(', ')})) as ${DIM_KEY}`;

/** SQL for the rows that a dimension without history should have. */
function latestValues({ fields, keys }: WarehouseTable): string {
  const list = [
    keyOrNext(
      `e.${DIM_KEY}`,
      quoted(keys).map((key) => `i.${key}`),
    ),
    ...[...quoted(fields), 'updated_time'].map((name) => `i.${name}`),
  ];
  return `select
${indented(list)}
from incoming i
left join existing e on ${sameKey(quoted(keys), 'i')}
where e.${DIM_KEY} is null or i.updated_time >= e.updated_time`;
}

/**
 * Rebuilds the history from every time at which a key was seen, so the order of arrival does not matter. At a time
 * that no incoming row has, the key had the values of the stored version that covers that time.
 */
function versions({ fields, keys, createTime, updateTime }: WarehouseTable): string {
  const values = fields.filter((field) => !keys.includes(field));
  const isIgnored = (field: Field) =>
    field.row.flag('ignore_changing_column') || field === createTime || field === updateTime;
  const [key, tracked, ignored] = [
    quoted(keys),
    quoted(values.filter((field) => !isIgnored(field))),
    quoted(values.filter(isIgnored)),
  ];
  const keyList = key.join(', ');
  const times = [
    `select ${keyList}, updated_time as start_time, false as millrace_is_stored from incoming`,
    `select ${keyList}, start_time, true from existing`,
    `select ${keyList}, updated_time, false from existing`,
    ...((updateTime ?? createTime)
      ? [`select ${keyList}, seen.updated_time, false from seen join existing using (${DIM_KEY})`]
      : []),
  ];
  const timeline = [
    ...[...key, 'start_time'].map((name) => `t.${name}`),
    `if(e.start_time = t.start_time, e.${DIM_KEY}, null) as ${DIM_KEY}`,
    ...[...tracked, ...ignored].map((name) => `if(i.updated_time is null, e.${name}, i.${name}) as ${name}`),
  ];
  const differs = [
    'lag(start_time) over history is null',
    ...tracked.map((name) => `${name} is distinct from lag(${name}) over history`),
  ];
  const compared = [
    [DIM_KEY, ...key, ...tracked, 'start_time'].join(', '),
    ...ignored.map((name) => `last_value(timeline.${name}) over everything as ${name}`),
    'max(start_time) over everything as updated_time',
    `${differs.join('\n      or ')} as millrace_is_change`,
  ];
  const wanted = [
    keyOrNext('millrace_kept_key', ['start_time', ...key]),
    [...quoted(fields), 'updated_time', 'start_time'].join(', '),
    'lead(start_time) over history as end_time',
    'lead(start_time) over history is null as is_latest',
  ];
  const history = `history as (partition by ${keyList} order by start_time)`;
  return `with times as (
  ${times.join('\n  union all ')}
), covered as (
  -- Each time once, with the start of the stored version that covers it.
  select distinct ${keyList}, start_time, max(if(millrace_is_stored, start_time, null)) over history as millrace_covered_from
  from times
  window ${history}
), timeline as (
  -- The values at each time: those of the incoming row, or else of the version that covers the time.
  select
${indented(timeline, '    ')}
  from covered t
  left join existing e on ${sameKey(key, 't')} and t.millrace_covered_from = e.start_time
  left join incoming i on ${sameKey(key, 't', 'i')} and t.start_time = i.updated_time
), compared as (
  -- Ignored columns take their latest value.
  select
${indented(compared, '    ')}
  from timeline
  window ${history},
    everything as (partition by ${keyList} order by start_time rows between unbounded preceding and unbounded following)
), runs as (
  select *, sum(if(millrace_is_change, 1, 0)) over history as millrace_run_no
  from compared
  window ${history}
), keyed as (
  -- A run of equal values is one version, which keeps the ${DIM_KEY} of a stored version that starts in it.
  -- If a correction has put several in one run, all stay, since facts may point to them.
  select *, if(millrace_is_change, millrace_first_key, ${DIM_KEY}) as millrace_kept_key
  from (
    select *, min_by(${DIM_KEY}, if(${DIM_KEY} is null, null, start_time)) over (partition by ${keyList}, millrace_run_no) as millrace_first_key
    from runs
  ) with_first
  where millrace_is_change or ${DIM_KEY} <> millrace_first_key
)
select
${indented(wanted)}
from keyed
window ${history}`;
}

/** A change that arrives late ends when the key was next seen with other values, so those times are kept in a table. */
function seenSteps({ target, keys }: WarehouseTable, time: string) {
  const { connectionName, dbName, tableName } = target.settings;
  const seen = databaseEndpoint(target.type, `${tableName}_seen`, connectionName, dbName);
  const keyList = quoted(keys).join(', ');
  const isSpark = target.dialect === 'spark';
  const members = `from ${target.table} where ${DIM_KEY} > 0`;
  // Delta takes no subquery in a delete.
  const forget = isSpark
    ? `merge into ${seen.table} using (select count(*) as members ${members}) d on members = 0 when matched then delete`
    : `delete from ${seen.table} where not exists (select 1 ${members})`;
  const create = `;
-- Each time at which a key was seen, under the lowest ${DIM_KEY} of that key.
create table if not exists ${seen.table} (${DIM_KEY} bigint, updated_time ${time}${isSpark ? '' : `, primary key (updated_time, ${DIM_KEY})`})${formatOf(target)};
${forget}`;
  const read: StepText[] = [
    {
      name: 'earliest',
      comment: 'Finds how far back the new rows reach.',
      target: { type: 'variables', settings: {} },
      sql: "select coalesce(min(updated_time)::string, '9999-12-31 00:00:00') as earliest from incoming",
    },
    {
      name: 'seen',
      comment: 'Reads when the keys were seen after that.',
      source: seen,
      target: temp('seen'),
      sql: `select * from ${seen.table} where updated_time > '\${earliest}'`,
    },
  ];
  const write: StepText = {
    name: 'remember',
    comment: 'Stores when the keys were seen, for changes that arrive late.',
    target: withSettings(seen, { primaryKeys: `updated_time, ${DIM_KEY}` }),
    writeMode: 'upsert',
    sql: `select min(${DIM_KEY}) as ${DIM_KEY}, t.updated_time
from (
  select ${keyList}, updated_time from incoming
  union select ${keyList}, updated_time from existing semi join incoming using (${keyList})
) t
join wanted using (${keyList})
group by ${keyList}, t.updated_time`,
  };
  return { create, read, write };
}

export function dimensionWorkflow(table: WarehouseTable, rules: Rules): string {
  const { name, source, target, fields, keys, keepsHistory, createTime, updateTime } = table;
  checkNames(fields, [DIM_KEY, 'updated_time', ...(keepsHistory ? HISTORY : [])]);
  for (const { row } of fields) refuseFilled(row, 'join_table', 'Only a fact looks values up.');
  const time = target.dialect === 'mysql' ? 'datetime(6)' : 'timestamp';
  const own = [
    `${DIM_KEY} bigint${target.dialect === 'spark' ? '' : ' primary key'}`,
    `updated_time ${time}`,
    ...(keepsHistory ? [`start_time ${time}`, `end_time ${time}`, 'is_latest boolean'] : []),
  ];
  const seeds = `;
-- Facts point to ${UNKNOWN_KEY} for a value that is unknown here, and to ${NOT_APPLICABLE_KEY} when they have none.
insert into ${target.table} (${DIM_KEY})
select seed from (select ${UNKNOWN_KEY} as seed union all select ${NOT_APPLICABLE_KEY}) seeds
where seed not in (select ${DIM_KEY} from ${target.table})`;
  const identity = [...namesOf(keys), ...(keepsHistory ? ['updated_time'] : [])];
  // Without a business time, updated_time is the time of the load, and would make every row look changed.
  const compared = [
    ...quoted(fields),
    ...((updateTime ?? createTime) ? ['updated_time'] : []),
    ...(keepsHistory ? ['start_time', 'end_time'] : []),
  ];
  const unchanged = [
    `w.${DIM_KEY} = e.${DIM_KEY}`,
    ...compared.map((column) => `w.${column} is not distinct from e.${column}`),
  ];
  // Changes that are dated by their load cannot arrive late.
  const seen = keepsHistory && (updateTime ?? createTime) ? seenSteps(table, time) : undefined;
  return workflowText(name, headerOf(table), [
    createStep(target, fields, own, seeds + (seen?.create ?? '')),
    {
      name: 'existing',
      comment: 'Reads the dimension as it is.',
      source: target,
      target: temp('existing'),
      sql: `select * from ${target.table} where ${DIM_KEY} > 0`,
    },
    {
      name: 'shape',
      comment: "Gives the incoming rows the dimension's types.",
      target: temp('incoming'),
      sql: 'select * from existing limit 0',
    },
    {
      name: 'incoming',
      comment: 'Reads and checks the new rows.',
      source,
      options: {
        idColumn: identity.join(', '),
        sortColumn: 'updated_time',
        ...ruleOptions(fields, [...namesOf(keys), 'updated_time'], rules),
      },
      target: temp('incoming'),
      writeMode: 'append',
      sql: selectText(
        [...fields, { name: 'updated_time', value: firstTime(updateTime, createTime) }],
        source,
        table.conditions,
      ),
    },
    {
      name: 'widen',
      comment: 'Gives the stored rows the decimal places of the new ones, so that none is rounded.',
      target: temp('existing'),
      writeMode: 'append',
      sql: 'select * from incoming limit 0',
    },
    ...(seen?.read ?? []),
    {
      name: 'wanted',
      comment: 'Works out the rows that the dimension should have.',
      target: temp('wanted'),
      sql: keepsHistory ? versions(table) : latestValues(table),
    },
    {
      name: 'merge',
      comment: 'Writes the rows that are new or have changed.',
      target: withSettings(target, { primaryKeys: DIM_KEY }),
      writeMode: 'upsert',
      sql: `select w.* from wanted w\nanti join existing e on ${unchanged.join('\n  and ')}`,
    },
    ...(seen ? [seen.write] : []),
  ]);
}
