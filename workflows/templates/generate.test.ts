import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { describeError } from '../../core/diagnostic.ts';
import { scratch } from '../../test/support/cli.ts';
import { generatedStarContract, starModel } from '../../test/contracts/workflow-star.ts';
import { workspace } from '../../test/support/workflows.ts';
import { readRules } from '../rules.ts';
import { generateWorkflows } from './generate.ts';
import { templateBytes } from './template.ts';

test("the example's workflows are what its workbook generates", async () => {
  const example = 'examples/warehouse';
  const kept = readdirSync(example).filter((name) => name.endsWith('.sql'));
  const expected = new Map(kept.map((name) => [name, readFileSync(`${example}/${name}`, 'utf8')]));
  expect(await generateWorkflows(`${example}/model.xlsx`, readRules(example))).toEqual(expected);
});

generatedStarContract('sqlite', async () => `sqlite:${scratch()}/dw.db`);

test.each([
  [
    'ods_etl_config',
    0,
    { source_type: 'cvs' },
    /sheet ods_etl_config, row 2, column B \(source_type\).*Did you mean csv\?/,
  ],
  [
    'ods_etl_config',
    1,
    { default_start: '01/02/2025' },
    /row 3, column N \(default_start\): "01\/02\/2025" is not an id/,
  ],
  [
    'ods_config',
    1,
    { is_nullable: 'maybe' },
    /sheet ods_config, row 3, column I \(is_nullable\).*Write Y or N/,
  ],
  [
    'ods_config',
    1,
    { extra_column_expression: '1; drop table t' },
    /row 3, column E .*not one SQL expression/,
  ],
  ['dwd_config', 1, { source_column: 'cod' }, /sheet dwd_config, row 3, column C .*Did you mean code\?/],
  ['dwd_config', 1, { quality_check_rules: 'nul check' }, /row 3, column T .*Did you mean null check\?/],
  ['dwd_config', 5, { join_table: 'dim_shp' }, /row 7, column M .*Did you mean dim_shop\?/],
  ['dwd_config', 5, { create_dim_mode: 'once' }, /row 7, column P .*never adds to a dimension/],
])('a mistake in %s names its cell', async (sheet, row, change, message) => {
  const model = starModel('sqlite');
  Object.assign(model[sheet][row], change);
  const directory = scratch();
  writeFileSync(`${directory}/model.xlsx`, await templateBytes(model));
  expect(
    await generateWorkflows(`${directory}/model.xlsx`, readRules(directory)).catch(describeError),
  ).toMatch(message);
});

test("a dimension's columns are not taken for those that work out its history", async () => {
  const model = starModel('sqlite');
  for (const target_column of ['first_key', 'kept_key', 'run_no', 'is_change'])
    model.dwd_config.splice(3, 0, { ...model.dwd_config[2], target_column });
  const { path, directory, runFile, rows } = workspace(
    {
      'model.xlsx': Buffer.from(await templateBytes(model)),
      'shops.csv': 'land,code,boss,since\npt,a,ana,2025-01-01\npt,a,rui,2025-01-02\n',
    },
    { connections: { db: `sqlite:${scratch()}/dw.db` } },
  );
  for (const [name, text] of await generateWorkflows(path('model.xlsx'), readRules(directory))) {
    writeFileSync(path(name), text);
    if (name.includes('shop')) await runFile(path(name));
  }
  const versions = 'select dim_key, first_key from dim_shop where dim_key > 0 order by start_time';
  expect(await rows('source=sqlite connectionName=db', versions)).toEqual(['1,ANA', '2,RUI']);
});
