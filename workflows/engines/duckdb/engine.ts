// The default engine, which runs in this process.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { identifier, isDatabase, nested } from '../../../dsl/sql.ts';
import type { Endpoint } from '../../../dsl/workflow/step.ts';
import { inTransaction, withReceipt, wholeTable } from '../../databases/database.ts';
import { writeTable } from '../../databases/write.ts';
import type { Variables } from '../../variables.ts';
import type { Engine, EngineContext, Read, Write } from '../engine.ts';
import { asText, DuckDb, rowAsJson } from './duckdb.ts';
import { exactUnionOf } from './exact-union.ts';
import { isUntidyCsv } from './files/csv.ts';
import { readFiles } from './files/read.ts';
import { isMisledBySample } from './files/typing.ts';
import { writeFile } from './files/write.ts';
import { Streams } from './streams.ts';
import { tableRows } from './table-rows.ts';
import { tempTables } from './temp.ts';
import { callReader, callWriter, findBadRows, type TransformerCall } from './user-code.ts';

export async function openDuckDb(context: EngineContext): Promise<Engine> {
  const { project, owner, signal } = context;
  const { workflow, options, directory, modules } = project;
  const engine = await DuckDb.open(options, { timeZone: workflow.timeZone, home: directory, owner }, signal);
  let streams: Streams | undefined;
  const openStreams = async () =>
    (streams ??= await Streams.open(options.broker, workflow.name, options.log));
  const transformer = (endpoint: Endpoint, variables: Variables): TransformerCall => ({
    engine,
    modules,
    directory,
    endpoint,
    context: { variables: variables.all, log: options.log, signal },
  });

  async function readExternal({ source, variables, state }: Read) {
    const { type, settings } = source;
    if (settings.filePath)
      return readFiles(type, resolve(directory, settings.filePath), { engine, settings, ...state });
    let path: string;
    if (type === 'stream') {
      const read = await (await openStreams()).read(settings, engine, options.log);
      if (read.invalidCount > 0)
        state.notes.push(`${read.invalidCount} messages are not JSON objects, and become dead letters.`);
      path = read.path;
    } else path = await callReader(transformer(source, variables));
    // A stream or a transformer cannot be read again, so the types are found from all rows at once.
    return readFiles('json', path, { engine, settings, thorough: true });
  }

  async function read(given: Read): Promise<string | undefined> {
    const { source, sql } = given;
    const { tableName = '' } = source.settings;
    if (source.type === 'temp') return sql || `select * from ${identifier(tableName)}`;
    if (isDatabase(source.type)) {
      const database = await context.database(source, true);
      return database.extract(sql || (await wholeTable(database, tableName)), engine);
    }
    const rows = await readExternal(given);
    return rows && sql
      ? `with source as not materialized ${nested(rows)} select * from ${nested(sql)}`
      : rows;
  }

  async function write({ target, mode, query, variables, beforeCommit }: Write): Promise<number> {
    const { type, settings } = target;
    if (type === 'stream') return (await openStreams()).write(settings, query, engine);
    if (type === 'transformation') return callWriter(transformer(target, variables), query);
    if (settings.filePath) {
      const path = resolve(directory, settings.filePath);
      return writeFile({ target, path, append: mode === 'append', query, beforeCommit }, engine);
    }
    if (type === 'temp' && mode === 'overwrite' && !settings.replaceWhere)
      return engine.run(
        `create or replace table ${identifier(settings.tableName!)} as select * from ${nested(query)}`,
      );
    const database = type === 'temp' ? undefined : await context.database(target);
    const store = database ?? tempTables(engine);
    const rows = tableRows(engine, query, store, workflow.hasTimeZone ? workflow.timeZone : undefined);
    return writeTable(store, rows, {
      mode,
      settings,
      beforeCommit: database ? withReceipt(beforeCommit, database, target) : async () => {},
    });
  }

  return {
    dialect: 'duckdb',
    rowNumber: 'row_number() over ()',
    keepOrder: '',
    asText,
    asJson: rowAsJson,
    rows: (query) => engine.rows(query),
    count: (query) => engine.count(query),
    columnsOf: (query) => engine.columnsOf(query),
    keep: (query) => engine.keep(query),
    unite: (queries) => exactUnionOf(queries, engine),
    read,
    write,
    execute: (_step, _target, scripts) =>
      inTransaction(tempTables(engine), async () => {
        let count = 0;
        for (const script of scripts) count += await engine.run(script);
        return count;
      }),
    // The receipt is a file's draft, which its commit renames. Spark's is JSON.
    wasCommitted: async (receipt) => (receipt.startsWith('{') ? undefined : !existsSync(receipt)),
    sweep: () => engine.sweep(),
    close: () => engine.close(),
    local: {
      canReadAgain(error, source, state) {
        if (!state.untidy && source.type === 'csv' && isUntidyCsv(error)) return (state.untidy = true);
        return !state.thorough && isMisledBySample(error) && (state.thorough = true);
      },
      findBadRows: (...given) => findBadRows(engine, ...given),
      load: async (database, table, query) =>
        database.load(table, await engine.columnsOf(query), query, engine),
      acknowledge: async () => streams?.acknowledge(),
      async disconnect() {
        const opened = streams;
        streams = undefined;
        await opened?.close();
      },
    },
  };
}
