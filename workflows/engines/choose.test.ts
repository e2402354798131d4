import { expect, test } from 'vitest';
import { bindSql } from '../../dsl/workflow/variables.ts';
import { step, workspace } from '../../test/support/workflows.ts';
import { previewWorkflow } from '../run.ts';
import { parseSparkUrl } from './spark/connect/url.ts';

test.each([
  ['duckdb', 'target=delta tableName=t writeMode=append', 'DuckDB cannot reach a delta table'],
  [
    'sc://localhost',
    'target=sqlite connectionName=db tableName=t writeMode=append',
    '"sqlite" needs the rows in this process',
  ],
  ['sc://localhost', 'source=stream destination=a target=console', '"stream" needs the rows'],
  ['sc://localhost', 'source=csv filePath=a locale=de target=console', 'locale is not supported on Spark'],
  ['spark', 'target=console', 'neither duckdb nor'],
  ['sc://localhost/;use_sll=true', 'target=console', '"use_sll"'],
  ['sc://example.com/;token=hidden;use_ssl=false', 'target=console', 'unencrypted'],
  ['sc://localhost/;token=hidden%0A', 'target=console', 'printable ASCII'],
  ['sc://localhost/;ui=https://me:hidden@host', 'target=console', 'has a login'],
  ['sc://localhost/;ui=https://host/%1b[2J', 'target=console', 'no web address'],
])('%s refuses %s before anything runs', async (engine, settings, message) => {
  const { write, logUrl } = workspace();
  const error = await previewWorkflow({
    file: write('w', step(1, settings, 'select 1')),
    logUrl,
    engine,
  } as never).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(JSON.stringify(error)).not.toContain('hidden');
});

test('a token turns TLS on, except on loopback', () => {
  expect(parseSparkUrl('sc://example.com/;token=a%3Bb')).toMatchObject({
    usesTls: true,
    token: 'a;b',
    port: 15002,
  });
  expect(parseSparkUrl('sc://localhost:1/;token=a').usesTls).toBe(false);
});

test("a variable follows Spark's rules of quoting", () => {
  const bind = (sql: string, value = "a'\\\n") => bindSql(sql, 'spark', () => value);
  expect(bind("select 'x\\'${v}', r'\\', ${v} -- \\\n ${v}")).toBe(
    "select 'x\\'a\\'\\\\\\n', r'\\', 'a\\'\\\\\\n' -- \\\n ${v}",
  );
  expect(() => bind("select r'${v}'")).toThrow('raw text');
  expect(() => bind('select "${v}"')).toThrow('double quotes');
  expect(() => bind('select * from ${v}', 'csv./etc/hosts')).toThrow('name of a table');
});
