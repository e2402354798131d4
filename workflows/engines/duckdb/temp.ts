// Temp tables, behind the same interface as a database's, so that the write modes are written once.
import { identifier, literal, nested } from '../../../dsl/sql.ts';
import { nameList } from '../../columns.ts';
import type { DuckDb } from './duckdb.ts';
import type { TableStore } from '../../databases/database.ts';
import { storedInDuckDb } from './fit.ts';

export function tempTables(engine: DuckDb): TableStore {
  return {
    dialect: 'duckdb',
    rows: (query) => engine.rows(query),
    execute: (sql) => engine.run(sql),
    async describe(typed) {
      const name = identifier(typed);
      const found = await engine.count(
        `from duckdb_tables() where lower(table_name) = lower(${literal(typed)})`,
      );
      if (found === 0) return undefined;
      const columns = await engine.columnsOf(`from ${name}`);
      return { name, columns: columns.map((column) => ({ ...column, stored: storedInDuckDb(column.type) })) };
    },
    typeFor: ({ type }) => type,
    load: (table, columns, query) =>
      engine.run(`insert into ${table} (${nameList(columns)}) from ${nested(query)}`),
  };
}
