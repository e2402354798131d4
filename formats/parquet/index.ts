// Parquet files, which DuckDB writes and reads. It is loaded at the first call.
export { type ColumnType, ParquetColumns, parquetTypesOption } from './columns.ts';
export { isParquet, readParquet } from './read.ts';
export { writeParquet } from './write.ts';
