// What a workflow may expect of every engine. The SQL here is understood by all of them.
import { describe, expect, test } from 'vitest';
import { step, workspace } from '../support/workflows.ts';

export interface EngineFixture {
  /** The option of a run, or undefined for the default engine. */
  engine?: string;
  /** The URL of an empty database that the engine can reach. */
  database: string;
}

export const show = (name: string | number, sql: string, more = '') =>
  step(name, `target=console${more}`, sql);
export const values = (rows: string, columns: string) => `select * from (values ${rows}) t(${columns})`;

export function engineWorkspace({ engine, database }: EngineFixture, files = {}) {
  const space = workspace(files, { engine, connections: { db: database } });
  /** The rows that the console has shown since the last call, with `|` between their values. */
  const shown = () =>
    space.printed.splice(0).flatMap((text) =>
      text
        .split('\n')
        .slice(1)
        .map((line) => line.replace(/ {2,}/g, '|')),
    );
  return { ...space, shown, db: `${database.split(':')[0]} connectionName=db` };
}

export function workflowEngineContract(name: string, fixture: () => Promise<EngineFixture>) {
  const start = async (files = {}) => engineWorkspace(await fixture(), files);

  describe(`the engine contract on ${name}`, () => {
    test('variables, loops, conditions, an early end and the on-error branch', async () => {
      const { run, shown } = await start();
      const onError = show('report', "select '${ERROR_STEP}: ${ERROR_MESSAGE}' as line", ' onError=true');
      await run(
        step('names', 'target=temp tableName=names', values("('a', 1), ('b', 2)", 'name, n')),
        step('set', 'target=variables', "select 19.90 as price, date '2024-02-29' as day, null as nothing"),
        show('vars', "select '${price} ${day} ${nothing}' as line"),
        show('loop', 'select upper(${name}) as name, ${n} / 4 as n', ' loopOver=names'),
        show('sorted', 'select name from names order by n desc'),
        show('no', "select 'no'", ' when=(select count(*) from names) > 2'),
        show('empty', 'select * from names where false', ' skipFollowStepWhenEmpty=true'),
        show('after', "select 'after'"),
        onError,
      );
      await expect(run(onError, step('guard', 'target=error', "select 'Not today.' as why"))).rejects.toThrow(
        'Not today.',
      );
      expect(shown()).toEqual(['19.90 2024-02-29 null', 'A|0.25', 'B|0.5', 'b', 'a', 'guard: Not today.']);
    });

    test("a variable's value stays a value, and a name stays a name", async () => {
      const { runFile, write, shown } = await start();
      const value = '\\\'; drop table t; -- $$ " ` /* ${env:HOME} \\u0041 é\\';
      const sql = "select '${v}' as quoted, ${v} as bare, 1-${n} as \"the `difference\" /* it's */ from ${t}";
      await runFile(write('w', step(1, 'target=temp tableName=o` "d', 'select 1 as id'), show(2, sql)), {
        variables: { v: value, n: '-1', t: 'o` "d' },
      });
      expect(shown()).toEqual([`${value}|${value}|2`]);
    });

    test('every row passes, or is logged with its reasons', async () => {
      const { run, shown, job, rejected } = await start({
        'quality-check.yaml': '- dataCheckType: positive\n  rule: $column <= 0\n  errorType: error\n',
      });
      const options =
        'sortColumn=n column.name.qualityCheckRules=power null check, empty check, duplicated check column.n.qualityCheckRules=positive column.dim.qualityCheckRules=mismatch dim check';
      const rows = values(
        "(1, 'old', 1.0, 1), (1, 'twice', 2, -1), (2, 'twice', 1, 1), (3, 'NULL', 0, 1), (4, ' ', 1, 1), (5, null, 1, 1)",
        'id, name, n, dim',
      );
      await run(step(1, `source=temp options ${options} target=console`, rows));
      expect(shown()).toEqual(['1|twice|2.0|-1', '2|twice|1.0|1']);
      const { steps, findings } = await job(1);
      expect(steps).toMatchObject([{ sourceCount: 6, rejectedCount: 4, targetCount: 2 }]);
      expect(
        findings.map(({ rule, level, count, ids }) => `${rule} ${level} ${count} ${ids.join()}`),
      ).toEqual([
        'power null check error 2 3,5',
        'empty check error 1 4',
        'duplicated check warn 2 1,2',
        'positive error 1 3',
        'mismatch dim check warn 1 1',
        'superseded warn 1 1',
      ]);
      expect((await rejected(1)).map(({ id, reasons, row }) => `${id} ${reasons} ${row}`)).toEqual([
        '1 id: superseded {"id":1,"name":"old","n":1.0,"dim":1}',
        '3 name: power null check; n: positive {"id":3,"name":"NULL","n":0.0,"dim":1}',
        '4 name: empty check {"id":4,"name":" ","n":1.0,"dim":1}',
        '5 name: power null check {"id":5,"name":null,"n":1.0,"dim":1}',
      ]);
    });

    test.each(['temp', 'database'])('every write mode of a %s table', async (kind) => {
      const { run, shown, job, db } = await start();
      const table = `${kind === 'temp' ? kind : db} tableName=t`;
      await run(...writeModeSteps(table));
      expect(shown()).toEqual(WRITE_MODE_ROWS);
      expect((await job(1)).steps.map(({ targetCount }) => targetCount)).toEqual(WRITE_MODE_COUNTS);
    });

    test('a temp table gains decimal places, and refuses what it cannot hold', async () => {
      const { run, shown } = await start();
      const add = (at: number, sql: string) => step(at, 'target=temp tableName=t writeMode=append', sql);
      const steps = [
        add(1, "select 20 as total, date '2026-01-31' as day"),
        add(2, 'select 19.99 as total'),
        show(3, 'select * from t'),
        add(4, "select timestamp '2026-01-31 08:00:00' as day"),
      ];
      await expect(run(...steps)).rejects.toThrow(/Step 4 .*day.*2026-01-31 08:00/);
      expect(shown()).toEqual(['20.00|2026-01-31', '19.99|NULL']);
    });

    test('a write that fails leaves a database as it was', async () => {
      const { run, shown, db } = await start();
      const into = (mode: string, sql: string) =>
        step(1, `target=${db} tableName=t primaryKeys=id writeMode=${mode}`, sql);
      await run(into('append', "select 1 as id, date '2026-01-31' as v"));
      const failures = [
        ['overwrite', 'select 2 as id union all select 2.5', '2.5'],
        ['upsert', values('(1), (1)', 'id'), 'Several rows have the key (id) = (1)'],
        ['upsert', values('(1), (null)', 'id'), 'NULL in its key'],
      ] as const;
      for (const [mode, sql, message] of failures)
        await expect(run(into(mode, sql))).rejects.toThrow(message);
      await run(step(1, `source=${db} tableName=t target=console`));
      expect(shown()).toEqual(['1|2026-01-31']);
    });

    test.each(['csv', 'json', 'parquet'])(
      'a %s file is written, added to, replaced and read',
      async (format) => {
        const { run, shown } = await start();
        const file = `${format} filePath=out/rows`;
        const into = (at: number, mode: string, sql: string) =>
          step(at, `target=${file} writeMode=${mode}`, sql);
        const read = (at: number) =>
          step(
            at,
            `source=${file} target=console`,
            'select id + 1 as id, code, total * 2 as total, length(note) as size from source order by 1',
          );
        const columns = 'id, code, total, note';
        const failing =
          "select id, code, total, note::int as note from (values (1, '1', 1, 'x')) t(id, code, total, note)";
        await run(
          into(1, 'overwrite', values("(0, 'old', 0, 'old')", columns)),
          into(
            2,
            'overwrite',
            values(`(9007199254740993, '007', 19.99, 'a,"b' || chr(10)), (1, '010', 0.05, '')`, columns),
          ),
          into(3, 'append', values("(null::string, 2, '020', 0.15)", 'note, id, code, total')),
        );
        await expect(run(into(1, 'overwrite', failing))).rejects.toThrow('Step 1');
        await run(read(1));
        expect(shown()).toEqual(['2|010|0.10|0', '3|020|0.30|NULL', '9007199254740994|007|39.98|5']);
      },
    );

    test('a failed range is resumed without adding a row twice', async () => {
      const { write, runFile, run, shown, db } = await start();
      const targets = [`${db} tableName=t`, 'parquet filePath=days'];
      const file = write(
        'daily period=1440 defaultStart=2025-03-01',
        ...targets.map((target, at) =>
          step(at, `target=${target} writeMode=append`, 'select ${JOB_ID} as job'),
        ),
        step('guard', 'target=error', "select 'Not today.' where ${JOB_ID} = 1"),
      );
      await expect(runFile(file, { until: '2025-03-03' })).rejects.toThrow('Not today.');
      expect(await runFile(file, { until: '2025-03-03' })).toMatchObject({ jobs: 2, rowsWritten: 2 });
      await run(...targets.map((source, at) => step(at, `source=${source} target=console`)));
      expect(shown().toSorted()).toEqual(['1', '1', '3', '3']);
    });

    test('a timeout ends a query', async () => {
      const { write, runFile, jobs } = await start();
      const endless = show(1, 'select max(hash(a.n, b.n)) from range(10000000) a(n), range(10000000) b(n)');
      await expect(runFile(write('slow timeout=2s', endless))).rejects.toThrow('timeout');
      expect(await jobs('slow')).toMatchObject([{ status: 'FAILURE' }]);
    });
  });
}

/** Writes a table in every mode, and shows its rows. */
export function writeModeSteps(table: string): string[] {
  const into = (mode: string, sql: string, more = '', name = mode) =>
    step(name, `target=${table}${more} writeMode=${mode}`, sql);
  return [
    into('append', values("(9, 'old')", 'id, v')),
    into('overwrite', values("('a', 1), ('b', 2), ('c', 3), ('d', 4)", 'v, ID')),
    into('upsert', values("(2, 'c'), (3, 'a'), (5, 'e')", 'id, v'), ' primaryKeys=id versionColumn=v'),
    into('delete', values('(1), (1), (77)', 'id'), ' primaryKeys=id'),
    into('overwrite', values("(7, 'g')", 'id, v'), ' replaceWhere=id % 4 = 0', 'part'),
    into('append', 'select 8 as id', '', 'some'),
    step(
      'read',
      `source=${table} target=console`,
      `select id, v from ${/tableName=(\S+)/.exec(table)![1]} order by id`,
    ),
  ];
}
export const WRITE_MODE_ROWS = ['2|c', '3|c', '5|e', '7|g', '8|NULL'];
export const WRITE_MODE_COUNTS = [1, 4, 2, 1, 1, 1, 5];
