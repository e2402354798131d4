// Applies a step's rules. Every row is either passed on, or stored with the reason why it was not.
import { type Dialect, identifier, literal, nested, piecesOf } from '../dsl/sql.ts';
import type { Quality } from '../dsl/workflow/step.ts';
import type { QualityRule } from '../sdk/workflow.ts';
import { type Column, findColumn, nameList } from './columns.ts';
import type { Engine } from './engines/engine.ts';
import type { Finding } from './log/records.ts';
import { type Rule, ruleKey, type Rules } from './rules.ts';
import type { UserModules } from './user-modules.ts';

export interface Checked {
  /** The rows that pass. */
  query: string;
  total: number;
  findings: Omit<Finding, 'step'>[];
  rejectedCount: number;
  /** Each row's id, reasons and JSON. */
  rejected: string;
  /** How many of them the log gets from an engine that is not local. */
  sampleSize: number;
}

interface Checker {
  engine: Engine;
  rules: Rules;
  modules: UserModules;
  bind(sql: string): string;
}

const ROW = 'millrace_row';
const SUPERSEDED = { rule: 'superseded', level: 'warn', flag: 'millrace_superseded' } as const;

function withColumn(rule: string, column: string, dialect: Dialect): string {
  const pieces = piecesOf(rule, dialect).map(({ kind, start, end }) =>
    kind === 'code'
      ? rule.slice(start, end).replace(/\$column\b/g, () => identifier(column, dialect))
      : rule.slice(start, end),
  );
  return pieces.join('');
}

async function byUserCode(
  { rule, directory }: Rule,
  column: Column,
  rows: string,
  { engine, modules }: Checker,
) {
  const [file = '', name] = rule.slice('UDR.'.length).split('#');
  const isBad = await modules.function<QualityRule>(directory, file, name);
  return `${ROW} in (${await engine.local!.findBadRows(rows, column.name, ROW, isBad)})`;
}

export async function checkQuality(query: string, quality: Quality, checker: Checker): Promise<Checked> {
  const { engine } = checker;
  const { dialect } = engine;
  const quoted = ({ name }: Column) => identifier(name, dialect);
  const columns = await engine.columnsOf(query);
  const find = (name: string) => findColumn(columns, name, 'the rows, which the options of the source name');
  const idColumns = quality.idColumns.map(find);
  const rows = await engine.keep(`select ${engine.rowNumber} as ${ROW}, * from ${nested(query)}`);

  const checks: (Pick<Finding, 'column' | 'rule' | 'level'> & { flag: string })[] = [];
  const flags = ['*'];
  for (const [at, check] of quality.checks.entries()) {
    const [rule, column] = [checker.rules.get(ruleKey(check.rule))!, find(check.column)];
    const isCode = rule.rule.startsWith('UDR.');
    const condition = isCode
      ? await byUserCode(rule, column, rows, checker)
      : checker.bind(withColumn(rule.rule, column.name, dialect));
    flags.push(`coalesce(${nested(condition)}, false) as millrace_bad${at}`);
    checks.push({ column: column.name, rule: rule.name, level: rule.level, flag: `millrace_bad${at}` });
  }
  const rejecting = checks.filter(({ level }) => level === 'error');
  const anyOf = (some: typeof checks) => `(${['false', ...some.map(({ flag }) => flag)].join(' or ')})`;
  let flagged = `select ${flags.join(', ')} from ${nested(rows)}`;
  if (quality.sortColumns.length > 0) {
    const order = quality.sortColumns.map(
      (name) => `${quoted(find(name))} ${quality.desc ? 'desc' : 'asc'} nulls last`,
    );
    const rank = `row_number() over (partition by ${nameList(idColumns, dialect)}, ${anyOf(rejecting)} order by ${order.join(', ')}, ${ROW} desc)`;
    const hasId = idColumns.map((column) => `${quoted(column)} is not null`).join(' and ');
    flagged = `select *, ${hasId} and not ${anyOf(rejecting)} and ${rank} > 1 as ${SUPERSEDED.flag} from ${nested(flagged)}`;
    const superseded = { ...SUPERSEDED, column: idColumns.map(({ name }) => name).join(', ') };
    checks.push(superseded);
    rejecting.push(superseded);
  }
  flagged = `from ${nested(await engine.keep(flagged))}`;

  const id = `nullif(concat_ws(',', ${idColumns.map((column) => `${quoted(column)}::string`).join(', ')}), '')`;
  const counts = ['true', anyOf(rejecting), ...checks.map(({ flag }) => flag)].map(
    (flag) => `count(*) filter (where ${flag})`,
  );
  const [total = 0, rejectedCount = 0, ...found] = (
    await engine.rows(`select ${counts.join(', ')} ${flagged}`)
  )[0]!.map(Number);
  const findings: Checked['findings'] = [];
  for (const [at, { flag, ...check }] of checks.entries()) {
    if (!found[at]) continue;
    const ids = await engine.rows(
      `select ${id} ${flagged} where ${flag} order by ${ROW} limit ${quality.topN}`,
    );
    findings.push({ ...check, count: found[at], ids: ids.flat() });
  }
  const reasons = rejecting.map(
    ({ flag, column, rule }) => `case when ${flag} then ${literal(`${column}: ${rule}`, dialect)} end`,
  );
  const json = engine.asJson(columns);
  return {
    query: `select ${nameList(columns, dialect)} ${flagged} where not ${anyOf(rejecting)} order by ${ROW}`,
    total,
    findings,
    rejectedCount,
    sampleSize: quality.topN,
    rejected: `select ${id} as row_id, concat_ws('; ', ${['null', ...reasons].join(', ')}) as reasons, ${json} as row_json, ${ROW} as row_no ${flagged} where ${anyOf(rejecting)}`,
  };
}
