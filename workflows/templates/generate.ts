import { parseWorkflow } from '../../dsl/workflow/parse.ts';
import type { Rules } from '../rules.ts';
import { dimensionWorkflow } from './dimension.ts';
import { factWorkflow } from './fact.ts';
import { inCell } from './parts.ts';
import { readModel, type TableRows } from './read.ts';
import { stagingWorkflow } from './staging.ts';
import { warehouseTable } from './warehouse.ts';

/** Each workflow's text by file name, in an order in which they can run. */
export async function generateWorkflows(path: string, rules: Rules): Promise<Map<string, string>> {
  const { staging, warehouse } = await readModel(path);
  const files = new Map<string, string>();
  const names = new Set<string>();
  function add(order: number, { name, row }: TableRows, text: string): void {
    inCell(row, 'target_table', () => parseWorkflow(text));
    if (names.has(name.toLowerCase()))
      throw row.mistake(
        'target_table',
        `A staging table is named ${name} too.`,
        'Rename one, since each names a workflow.',
      );
    names.add(name.toLowerCase());
    files.set(`${order}-${name}.sql`, text);
  }
  for (const table of staging) add(1, table, stagingWorkflow(table));
  const tables = warehouse.map((rows) => warehouseTable(rows, staging));
  for (const table of tables) if (table.isDimension) add(2, table, dimensionWorkflow(table, rules));
  for (const table of tables) if (!table.isDimension) add(3, table, factWorkflow(table, tables, rules));
  return files;
}
