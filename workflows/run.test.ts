import { expect, test } from 'vitest';
import { workflowStreamContract } from '../test/contracts/workflow-stream.ts';
import { scratch } from '../test/support/cli.ts';
import { step, workspace } from '../test/support/workflows.ts';
import { previewWorkflow } from './run.ts';

const DAILY = 'daily period=1440 defaultStart=2025-03-01';
const out = (name: string | number, sql: string, more = '') =>
  step(name, `target=csv filePath=out.csv header=false writeMode=append${more}`, sql);
const raiseIf = (condition: string) =>
  step('guard', 'target=error', `select 'Not today.' where ${condition}`);
const lines = (text: string) => text.trim().split('\n');

test('windows catch up in order, stop at a failure, and continue without adding a row twice', async () => {
  const { write, runFile, read, jobs, job } = workspace();
  const file = write(DAILY, out(1, "select '${DAY}'"), raiseIf('${DAY} = ${bad}'));
  const run = (bad: string, more = {}) =>
    runFile(file, { until: '2025-03-04 12:00', variables: { bad }, ...more });
  await expect(run('2')).rejects.toThrow('Step guard of job 2 failed: Not today.');
  await expect(run('2')).rejects.toThrow('job 3');
  expect(await run('0')).toMatchObject({
    jobs: 2,
    rangeStart: '2025-03-02 00:00:00',
    rangeEnd: '2025-03-04 00:00:00',
  });
  expect((await job(4)).steps[0]).toMatchObject({ status: 'SKIPPED', note: 'Job 2 has done it.' });
  await run('0', { until: undefined, refreshRangeStart: '2025-03-01', refreshRangeEnd: '2025-03-02' });
  expect(await run('0')).toMatchObject({ jobs: 0 });
  await run('0', { until: '2025-03-09', latestOnly: true });
  expect(lines(read('out.csv'))).toEqual(['01', '02', '03', '01', '08']);
  expect((await jobs('daily')).map(({ status }) => status[0]).join('')).toBe('SFFSSSS');
});

test('an append that the on-error branch removed is done again, and no other', async () => {
  const { write, runFile, rows } = workspace();
  const db = 'sqlite connectionName=db';
  const appends = ['a', 'b'].map((table) =>
    step(table, `target=${db} tableName=${table} writeMode=append`, 'select ${JOB_ID} as job'),
  );
  const file = write(
    DAILY,
    ...appends,
    raiseIf('${JOB_ID} = 1'),
    step('undo', `target=${db} writeMode=execute onError=true`, 'delete from a'),
  );
  await expect(runFile(file)).rejects.toThrow('Not today.');
  await runFile(file, { once: true });
  expect(await rows(`source=${db}`, 'select a.job as a, b.job as b from a, b')).toEqual(['2,1']);
});

test('a load by id keeps the bound of a failed job whose rows stand', async () => {
  const { write, runFile, read, jobs } = workspace();
  const ids = 'from range(1, ${newest} + 1) t(id) where id > ${DATA_RANGE_START}';
  const file = write(
    'ids logDrivenType=auto_inc_id',
    step(1, 'target=variables', `select max(id) as upperbound ${ids}`),
    out(2, `${ids} and id <= \${upperBound}`),
    raiseIf('${newest} = 2'),
  );
  const run = (newest: string) => runFile(file, { variables: { newest } });
  await expect(run('2')).rejects.toThrow('Not today.');
  for (let times = 0; times < 3; times++) await run('4');
  expect(lines(read('out.csv'))).toEqual(['1', '2', '3', '4']);
  expect((await jobs('ids')).map(({ rangeStart, rangeEnd }) => `${rangeStart}-${rangeEnd}`)).toEqual([
    '0-2',
    '0-2',
    '2-4',
    '4-4',
  ]);
});

test('a workflow follows each job of its upstream once, and waits for what it depends on', async () => {
  const { write, runFile, read } = workspace();
  const nothing = step(1, 'target=do_nothing', 'select 1');
  const [daily, other] = [write(DAILY, nothing), write(DAILY.replace('daily', 'other'), nothing)];
  const follower = write('follower upstream=daily dependsOn=other', out(1, "select '${DAY}'"));
  await runFile(daily, { until: '2025-03-03' });
  expect(await runFile(follower)).toMatchObject({ jobs: 0 });
  await runFile(other, { once: true });
  expect(await runFile(follower)).toMatchObject({ jobs: 1 });
  await runFile(other, { once: true });
  await runFile(daily, { refreshRangeStart: '2025-03-01', refreshRangeEnd: '2025-03-02' });
  await runFile(follower);
  expect(lines(read('out.csv'))).toEqual(['01', '02', '01']);
});

test('a job is taken up without repeating a write, also when its upstream has no ranges', async () => {
  const { write, runFile, read } = workspace();
  await runFile(write('full', step(1, 'target=do_nothing', 'select 1')));
  const follower = write('follower upstream=full', out(1, 'select ${JOB_ID}'), raiseIf('${JOB_ID} = 2'));
  await expect(runFile(follower)).rejects.toThrow('Not today.');
  await runFile(follower);
  expect(lines(read('out.csv'))).toEqual(['2']);
});

test('half of a window does not pass for half of a longer one', async () => {
  const { write, runFile } = workspace();
  const steps = [out(1, 'select 1'), raiseIf('${JOB_ID} = 1')];
  await expect(runFile(write(DAILY, ...steps))).rejects.toThrow('Not today.');
  const longer = write(DAILY.replace('1440', '2880'), ...steps);
  await expect(runFile(longer, { once: true })).rejects.toThrow('Job 1 has written part of the window');
  await expect(runFile(longer, { once: true, latestOnly: true })).rejects.toThrow('different ranges');
});

test('steps can be left out, and a dry run touches nothing', async () => {
  const { write, runFile, read, jobs, logUrl } = workspace();
  const file = write(
    DAILY,
    step('set', 'target=variables', "select '${DAY}' as d"),
    ...['a', 'b', 'c'].map((name) => out(name, `select '${name}\${d}'`)),
  );
  const { text } = await previewWorkflow({ file, logUrl, until: '2025-03-03' } as never);
  expect(text).toMatch(/^daily would run 2 jobs.*select '01' as d.*select 'a\$\{d\}'/s);
  expect(await jobs('daily')).toEqual([]);
  await runFile(file, { until: '2025-03-03', fromStep: 'b', excludeSteps: ['c'] });
  expect(lines(read('out.csv'))).toEqual(['b01', 'a02', 'b02']);
  await expect(runFile(file, { fromStep: 'sett' })).rejects.toMatchObject({ remedy: 'Did you mean set?' });
});

test('loops, conditions, an early end and the on-error branch', async () => {
  const { run, read, printed } = workspace();
  const onError = out('report', "select '${ERROR_STEP}: ${ERROR_MESSAGE}'", ' onError=true');
  await run(
    step('names', 'target=temp tableName=names', "from (values ('a'), ('o''b')) t(name)"),
    out('loop', "select upper('${name}') as name", ' loopOver=names'),
    out('no', "select 'no'", ' when=(select count(*) from names) > 2'),
    step('yes', 'source=temp tableName=names target=console when=exists (from names)'),
    out('empty', 'from names where false', ' skipFollowStepWhenEmpty=true'),
    out('after', "select 'after'"),
    onError,
  );
  await expect(run(onError, raiseIf('true'), out('after', "select 'after'"))).rejects.toThrow('Not today.');
  expect(lines(read('out.csv'))).toEqual(['A', "O'B", 'guard: Not today.']);
  expect(printed).toEqual(["name\na\no'b"]);
});

test('every row passes, or is stored with its reasons', async () => {
  const { run, read, job, rejected } = workspace({
    'quality-check.yaml':
      '- dataCheckType: positive\n  rule: $column <= 0\n  errorType: error\n- dataCheckType: short\n  rule: UDR.rules.ts#isLong\n  errorType: warn\n',
    'rules.ts': 'export const isLong = (value: string | null) => (value?.length ?? 0) > 4;',
  });
  const options =
    'sortColumn=n topN=1 column.name.qualityCheckRules=power null check, empty check, duplicated check, short column.n.qualityCheckRules=positive column.dim.qualityCheckRules=mismatch dim check';
  const rows =
    "from (values (1, 'old', 1, 1), (1, 'twice', 2, -1), (2, 'twice', 1, 1), (3, 'NULL', 0, 1), (4, ' ', 1, 1), (5, null, 1, 1)) t(id, name, n, dim)";
  await run(
    step(1, `source=temp options ${options} target=csv filePath=out.csv header=false writeMode=append`, rows),
  );
  expect(lines(read('out.csv'))).toEqual(['1,twice,2,-1', '2,twice,1,1']);
  const { steps, findings } = await job(1);
  expect(steps).toMatchObject([{ sourceCount: 6, rejectedCount: 4, targetCount: 2 }]);
  expect(findings.map(({ rule, level, count, ids }) => `${rule} ${level} ${count} ${ids.join()}`)).toEqual([
    'power null check error 2 3',
    'empty check error 1 4',
    'duplicated check warn 2 1',
    'short warn 2 1',
    'positive error 1 3',
    'mismatch dim check warn 1 1',
    'superseded warn 1 1',
  ]);
  expect((await rejected(1)).map(({ id, reasons }) => `${id} ${reasons}`)).toEqual([
    '1 id: superseded',
    '3 name: power null check; n: positive',
    '4 name: empty check',
    '5 name: power null check',
  ]);
});

test('a transformer reads and writes exact values', async () => {
  const { run, read, path } = workspace({
    'own.ts': `import { appendFileSync } from 'node:fs';
      import type { WorkflowReader, WorkflowWriter } from 'millrace';
      export const numbers: WorkflowReader = async function* ({ args }) { yield { n: BigInt(args.from), code: '01' }; yield [{ n: 1 }]; };
      export const save: WorkflowWriter = async (batches, { args }) => {
        for await (const rows of batches) for (const { n, code } of rows) appendFileSync(args.to, \`\${typeof n} \${n} \${code}\\n\`);
      };
      export const lazy = () => {};`,
  });
  const source = 'source=transformation className=own.ts methodName=numbers args from=9007199254740993';
  await run(
    step(
      1,
      `${source} target=transformation className=own.ts methodName=save args to=${path('out')}`,
      'select n + 2 as n, code from source',
    ),
  );
  expect(lines(read('out'))).toEqual(['bigint 9007199254740995 01', 'bigint 3 null']);
  await expect(
    run(step(1, 'target=transformation className=own.ts methodName=lazy', 'select 1')),
  ).rejects.toThrow('took 0 of 1 rows');
});

test("SQLite's text is read as its declared type only where nothing is lost", async () => {
  const { run, rows } = workspace();
  const create = `create table t (total decimal_text(18,1), day date, at timestamp);
    insert into t values ('19.99', '2026-01-31 08:00', '2026-01-31T08:00:00+02:00')`;
  await run(step(1, 'target=sqlite connectionName=db writeMode=execute', create));
  expect(await rows('source=sqlite connectionName=db tableName=t')).toEqual([
    '19.99,2026-01-31 08:00,2026-01-31 06:00:00+00',
  ]);
});

workflowStreamContract('the embedded broker', () => `embedded:${scratch()}`);
