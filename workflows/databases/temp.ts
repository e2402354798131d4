// Temp tables, behind the same interface as a database's, so that the write modes are written once.
import { identifier, literal } from '../../dsl/workflow/sql.ts';
import { nameList } from '../columns.ts';
import { type Engine, nested } from '../engine.ts';
import type { TableStore } from './write.ts';

export function tempTables(engine: Engine): TableStore {
  return {
    dialect: 'duckdb',
    rows: (query) => engine.rows(query),
    execute: (sql) => engine.run(sql),
    async describe(typed) {
      const name = identifier(typed);
      const found = await engine.count(
        `from duckdb_tables() where lower(table_name) = lower(${literal(typed)})`,
      );
      return found > 0 ? { name, columns: await engine.columnsOf(`from ${name}`) } : undefined;
    },
    typeFor: ({ type }) => type,
    load: (table, columns, query) =>
      engine.run(`insert into ${table} (${nameList(columns)}) from ${nested(query)}`),
  };
}
