// Writes each message as a row of one table, by --columns.
import { type HandlerContext, invalidOption, type Message, type SinkBatch } from '../../../sdk/index.ts';
import { convertEach } from '../../../sdk/kit/sinks/index.ts';
import { findColumn, type SqlClient, unquoted } from '../../../connectors/sql/index.ts';
import { DEFAULT_COLUMNS, parseColumns, rowMaker } from './columns.ts';
import { insertStatements } from './insert.ts';
import { MarksTable } from './marks.ts';
import { DESCRIBE_AGAIN_MS, describeTarget, initializeTable, schemaOf } from './table.ts';
import type { Conventions } from './values.ts';
import { BatchWriter, type Writes } from './writer.ts';

export const DEFAULT_TABLE = 'messages';

export interface RowSettings {
  tableName?: string;
  columns?: string[];
  optionalColumns: string[];
  keyColumns: string[];
  versionColumn?: string;
  initialize: string;
}

export async function rowWriter(
  first: SqlClient,
  settings: RowSettings,
  conventions: Conventions,
  context: HandlerContext,
) {
  const { tableName = DEFAULT_TABLE, columns = DEFAULT_COLUMNS, versionColumn, initialize } = settings;
  const mappings = parseColumns(columns, settings.optionalColumns);
  const indexOf = (name: string) => mappings.indexOf(findColumn(mappings, unquoted(name), '--columns'));
  const keys = settings.keyColumns.map(indexOf);
  if (versionColumn && keys.length === 0)
    invalidOption('--version-column needs a key.', 'Give --key-columns.');
  const version = versionColumn ? indexOf(versionColumn) : undefined;
  const request = { tableName, initialize, columns: mappings.map(({ name }) => name), keys, version };
  const isNew = await initializeTable(first, request);

  const describe = async (client: SqlClient) => {
    const target = await describeTarget(client, request);
    if (version !== undefined && target.columns[version]!.type.kind === 'text')
      invalidOption(
        `The column ${versionColumn} holds text, in which 10 comes before 9.`,
        'Make it a number or a time.',
      );
    const [rowOf, statementsOf] = [
      rowMaker(mappings, target.columns, conventions),
      insertStatements(client.kind, target),
    ];
    const writes: Writes = {
      stepsOf: (messages, reject) => statementsOf(convertEach(messages, rowOf, reject)),
      engineWithoutTransactions: target.engineWithoutTransactions,
      hasKeys: keys.length > 0,
    };
    return { writes, name: target.name, expiresAt: performance.now() + DESCRIBE_AGAIN_MS };
  };
  let table = await describe(first);
  const writer = new BatchWriter(
    new MarksTable(first.kind, schemaOf(table.name), context.marksName),
    context,
  );
  await writer.prepare(first, table.writes);
  if (isNew) await writer.forget(first);

  return async (client: SqlClient, messages: Message[], batch: SinkBatch) => {
    if (performance.now() > table.expiresAt) table = await describe(client);
    await writer.write(client, table.writes, messages, batch);
  };
}
