// A dimension gives each business key, or each version of one, a `dim_key` that never changes.
import { identifier } from '../../dsl/workflow/sql.ts';
import type { Rules } from '../rules.ts';
import {
  checkNames,
  createStep,
  type Field,
  indented,
  refuseFilled,
  ruleOptions,
  selectText,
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
const sameKey = (keys: string[]) => keys.map((key) => `e.${key} = i.${key}`).join(' and ');
const keyOrNext = (key: string, order: string[]) =>
  `coalesce(${key}, (select coalesce(max(${DIM_KEY}), 0) from existing)\n      + row_number() over (partition by ${key} is null order by ${order.join(', ')})) as ${DIM_KEY}`;

function latestValues({ fields, keys }: WarehouseTable): string {
  const list = [
    keyOrNext(
      `e.${DIM_KEY}`,
      quoted(keys).map((key) => `i.${key}`),
    ),
    ...[...quoted(fields), 'updated_time'].map((name) => `i.${name}`),
  ];
  return `with wanted as (
  select
${indented(list, '    ')}
  from incoming i
  left join existing e on ${sameKey(quoted(keys))}
  where e.${DIM_KEY} is null or i.updated_time >= e.updated_time
)`;
}

function versions({ fields, keys, createTime, updateTime }: WarehouseTable): string {
  const values = fields.filter((field) => !keys.includes(field));
  const isIgnored = (field: Field) =>
    field.row.flag('ignore_changing_column') || field === createTime || field === updateTime;
  const [key, tracked, ignored] = [
    quoted(keys),
    quoted(values.filter((field) => !isIgnored(field))),
    quoted(values.filter(isIgnored)),
  ];
  const timeline = [
    `e.${DIM_KEY}`,
    ...key.map((name) => `coalesce(e.${name}, i.${name}) as ${name}`),
    ...tracked.map((name) => `if(i.updated_time is null, e.${name}, i.${name}) as ${name}`),
    ...ignored.map(
      (name) =>
        `if(e.${DIM_KEY} is null or i.updated_time >= e.updated_time, i.${name}, e.${name}) as ${name}`,
    ),
    'coalesce(e.start_time, i.updated_time) as start_time',
    'greatest(e.updated_time, i.updated_time) as updated_time',
  ];
  const opens = [
    `${DIM_KEY} is not null`,
    'lag(start_time) over history is null',
    ...tracked.map((name) => `${name} is distinct from lag(${name}) over history`),
  ];
  const marked = [
    [DIM_KEY, ...key, ...tracked, 'start_time'].join(', '),
    ...[...ignored, 'updated_time'].map((name) => `last_value(timeline.${name}) over everything as ${name}`),
    `${opens.join('\n      or ')} as opens_version`,
  ];
  const wanted = [
    keyOrNext(`marked.${DIM_KEY}`, ['start_time', ...key]),
    [...quoted(fields), 'updated_time', 'start_time'].join(', '),
    'lead(start_time) over history as end_time',
    'lead(start_time) over history is null as is_latest',
  ];
  const history = `history as (partition by ${key.join(', ')} order by start_time)`;
  return `with seen as (
  -- The latest version still held at its updated_time, so it resumes there after a change that arrives late.
  select * from incoming
  union all
  select e.* from existing e
  anti join incoming i on ${sameKey(key)} and e.updated_time = i.updated_time
  where e.end_time is null and e.updated_time > e.start_time
), timeline as (
  -- The versions so far, with the incoming rows among them by time.
  select
${indented(timeline, '    ')}
  from existing e
  full join seen i on ${sameKey(key)} and e.start_time = i.updated_time
), marked as (
  -- A row opens a version if it differs from the one before. Ignored columns take the latest value.
  select
${indented(marked, '    ')}
  from timeline
  window ${history},
    everything as (partition by ${key.join(', ')} order by timeline.updated_time, start_time
      rows between unbounded preceding and unbounded following)
), wanted as (
  select
${indented(wanted, '    ')}
  from marked
  where opens_version
  window ${history}
)`;
}

export function dimensionWorkflow(table: WarehouseTable, rules: Rules): string {
  const { name, source, target, fields, keys, keepsHistory, createTime, updateTime } = table;
  checkNames(fields, [DIM_KEY, 'updated_time', ...(keepsHistory ? HISTORY : [])]);
  for (const { row } of fields) refuseFilled(row, 'join_table', 'Only a fact looks values up.');
  const time = target.dialect === 'mysql' ? 'datetime(6)' : 'timestamp';
  const own = [
    `${DIM_KEY} bigint primary key`,
    `updated_time ${time}`,
    ...(keepsHistory ? [`start_time ${time}`, `end_time ${time}`, 'is_latest boolean'] : []),
  ];
  const seeds = `;
-- Facts point to ${UNKNOWN_KEY} for a value that is unknown here, and to ${NOT_APPLICABLE_KEY} when they have none.
insert into ${target.table} (${DIM_KEY})
select seed from (select ${UNKNOWN_KEY} as seed union all select ${NOT_APPLICABLE_KEY}) seeds
where seed not in (select ${DIM_KEY} from ${target.table})`;
  const identity = [...namesOf(keys), ...(keepsHistory ? ['updated_time'] : [])];
  // The time of a load is no reason to write a row again.
  const compared = [
    ...quoted(fields),
    ...((updateTime ?? createTime) ? ['updated_time'] : []),
    ...(keepsHistory ? ['end_time'] : []),
  ];
  const unchanged = [
    `w.${DIM_KEY} = e.${DIM_KEY}`,
    ...compared.map((column) => `w.${column} is not distinct from e.${column}`),
  ];
  return workflowText(name, headerOf(table), [
    createStep(target, fields, own, seeds),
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
      name: 'merge',
      comment: 'Writes the rows that are new or have changed.',
      target: withSettings(target, { primaryKeys: DIM_KEY }),
      writeMode: 'upsert',
      sql: `${keepsHistory ? versions(table) : latestValues(table)}\nselect w.* from wanted w\nanti join existing e on ${unchanged.join('\n  and ')}`,
    },
  ]);
}
