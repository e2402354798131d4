export { type Datasource, SqlClient } from './client.ts';
export type { ArrayItems, ColumnType } from './column-type.ts';
export type { Column, Row, RowReader, SqlValue, Statement } from './connection.ts';
export { arrayLiteral, type LocalZone, valueFitter } from './fit.ts';
export { refuseRepeatedColumns, rowWriter } from './json.ts';
export { KeyedQuery, type KeyedRows } from './keyed-query.ts';
export {
  engineWithoutTransactions,
  findColumn,
  findTable,
  quoteIdentifier,
  type Table,
  unquoted,
} from './names.ts';
export { datasourceOptions, datasourceSpringOptions } from './options.ts';
export { type NamedStatement, namedStatement, placeholder } from './parameters.ts';
export type { SqlKind } from './url.ts';
export { UTC } from './zone.ts';
