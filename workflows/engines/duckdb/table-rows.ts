// Hands a DuckDB query's rows to the write modes for tables.
import { nested } from '../../../dsl/sql.ts';
import type { TableStore } from '../../databases/database.ts';
import type { TableRows } from '../../databases/write.ts';
import { anyNull } from '../../keys.ts';
import type { DuckDb } from './duckdb.ts';
import { fitRows, widenTempColumns } from './fit.ts';

/** `timeZone` is the one that the workflow's header names, if any. */
export function tableRows(engine: DuckDb, given: string, store: TableStore, timeZone?: string): TableRows {
  const { dialect } = store;
  const zones = { workflow: timeZone, connection: store.timeZone };
  let rows = given;
  return {
    hasInferredDecimals: engine.hasInferredDecimals,
    columns: () => engine.columnsOf(rows),
    keep: async () => void (rows = await engine.keep(rows)),
    async fit(table, pairs) {
      if (dialect === 'duckdb') await widenTempColumns(engine, table.name, pairs);
      const { query, columns } = await fitRows(engine, rows, pairs, { dialect, zones });
      return {
        hasNull: async (keys) =>
          (await engine.count(`from ${nested(query)} where ${anyNull(keys)} limit 1`)) > 0,
        load: (into, batchSize) => store.load(into, columns, query, engine, batchSize),
      };
    },
  };
}
