// Runs a job on a Spark cluster, through Spark Connect.
import { setTimeout as sleep } from 'node:timers/promises';
import { isCatalog, isDatabase, nested, statementsOf } from '../../../dsl/sql.ts';
import type { Step } from '../../../dsl/workflow/step.ts';
import { findColumn } from '../../columns.ts';
import { SqlError } from '../../problem.ts';
import type { BeforeCommit, Engine, EngineContext, Read, Write } from '../engine.ts';
import { inDatabase, tableNameOf, writeCatalogTable } from './catalog.ts';
import { SparkClient } from './connect/client.ts';
import { describeSparkAddress, type SparkAddress } from './connect/url.ts';
import { Drafts } from './drafts.ts';
import { readDatabase, writeDatabase } from './jdbc.ts';
import { readFiles, urlOf } from './read-files.ts';
import { storeReceipt, wasCommitted } from './receipts.ts';
import { Spark, sqlRelation } from './spark.ts';
import { asJson, asText, fitted, quoted, select, unionOf } from './sql.ts';
import { TempTables } from './temp.ts';
import { writeFiles } from './write-files.ts';

const SESSION_OPTIONS = {
  // A cast or a sum that does not fit is an error, and "name" is a name, as in DuckDB.
  'spark.sql.ansi.enabled': 'true',
  'spark.sql.ansi.doubleQuotedIdentifiers': 'true',
  // The escaping of variables rests on these two. Spark would otherwise replace ${env:NAME} within a value.
  'spark.sql.parser.escapedStringLiterals': 'false',
  'spark.sql.variable.substitute': 'false',
  // Spark would not notice a row with too many or too few fields.
  'spark.sql.csv.parser.columnPruning.enabled': 'false',
  // `describe` would cut a struct's type short after 25 fields.
  'spark.sql.debug.maxToStringFields': '10000',
  'spark.databricks.delta.replaceWhere.constraintCheck.enabled': 'false',
};
const REDACTION = 'spark.sql.redaction.string.regex';
/** Spark's UI and event log show each request, with the options of a JDBC source. */
const PASSWORD_OPTION = String.raw`(?<=key: "password")\s+value: ".*`;
const CLEAN_UP_MS = 10_000;
/** An interrupted write may still be within its commit. */
const SETTLE_MS = 5000;

/** Sets the session up, and resolves to the address of its page in Spark's UI, if there is one. */
async function start(client: SparkClient, timeZone: string, signal: AbortSignal): Promise<string | null> {
  const [redaction, hasUi, port = '4040'] = await client.options(
    [REDACTION, 'spark.ui.enabled', 'spark.ui.port'],
    signal,
  );
  const secrets = redaction ? `${PASSWORD_OPTION}|${redaction}` : PASSWORD_OPTION;
  await client.configure(
    { ...SESSION_OPTIONS, 'spark.sql.session.timeZone': timeZone, [REDACTION]: secrets },
    signal,
  );
  const { host, ui = hasUi === 'false' ? undefined : `http://${host}:${port}` } = client.address;
  return ui ? `${ui.replace(/\/$/, '')}/connect/session/?id=${client.sessionId}` : null;
}

/** Spark goes on with the work of a client that was killed, which could then commit after this job. */
async function endSession(client: SparkClient, session: string, signal: AbortSignal): Promise<void> {
  const wasRunning = await client.interrupt(session).catch((error: unknown) => {
    // Spark refuses to interrupt a session that has ended.
    if (error instanceof SqlError) return false;
    throw error;
  });
  if (wasRunning) await sleep(SETTLE_MS, undefined, { signal });
  await client.release(session);
}

export async function openSpark(address: SparkAddress, context: EngineContext): Promise<Engine> {
  const { project, signal } = context;
  const client = new SparkClient(address, context.onProgress);
  const uiUrl = await start(client, project.workflow.timeZone, signal).catch((error: unknown) => {
    client.close();
    throw error;
  });
  const spark = new Spark(client, signal);
  const [temps, drafts] = [new TempTables(spark), new Drafts(context.owner)];
  const lineBreaksIn = (text: string) => text.replace(/[^\n]+/g, '');
  /** Moves SQL down to its line in the file, so that Spark's errors name that line. */
  const atItsLine = ({ sqlStart }: Step, sql: string) => lineBreaksIn(project.text.slice(0, sqlStart)) + sql;

  async function read({ step, source, sql }: Read): Promise<string | undefined> {
    const { type, settings } = source;
    if (isDatabase(type)) return readDatabase(spark, source, sql, context);
    const own = sql && atItsLine(step, sql);
    if (type === 'temp') return own || `select * from ${quoted({ name: settings.tableName! })}`;
    if (isCatalog(type)) {
      if (!own) return `select * from ${await tableNameOf(spark, source, temps)}`;
      return settings.dbName
        ? inDatabase(spark, source, () => spark.view(sqlRelation(select(['*'], own))))
        : own;
    }
    const rows = await readFiles(spark, source, urlOf(spark, source, project.directory));
    return rows && own ? `with source as (${rows}) select * from ${nested(own)}` : rows;
  }

  async function write(given: Write): Promise<number> {
    const { target } = given;
    if (target.type === 'temp') return temps.write(given);
    if (isDatabase(target.type)) return writeDatabase(spark, given, context, drafts);
    if (isCatalog(target.type))
      return writeCatalogTable(spark, given, await tableNameOf(spark, target, temps));
    return writeFiles(spark, given, urlOf(spark, target, project.directory), drafts);
  }

  /** Each statement commits on its own. */
  async function execute(step: Step, scripts: string[], beforeCommit: BeforeCommit): Promise<number> {
    const statements = scripts.flatMap((script) =>
      statementsOf(script, 'spark').map(({ start, end }) =>
        atItsLine(step, lineBreaksIn(script.slice(0, start)) + script.slice(start, end)),
      ),
    );
    await storeReceipt(beforeCommit, async () => ({ kind: 'none' }));
    let count = 0;
    for (const [at, statement] of statements.entries()) {
      const result = await spark.run(statement).catch(async (error: unknown) => {
        // Nothing has changed yet, so the receipt is withdrawn.
        if (at === 0 && error instanceof SqlError) await beforeCommit(null);
        throw error;
      });
      if (/^\s*(merge|update|delete)\b/i.test(statement)) count += Math.max(0, Number(result?.[0] ?? 0));
    }
    return count;
  }

  async function unite(queries: string[]): Promise<string> {
    const parts = await Promise.all(queries.map((query) => spark.columnsOf(query)));
    const inOrder = parts.map((part) => parts[0]!.map(({ name }) => findColumn(part, name, 'the loop')));
    const columns = await spark.columnsOf(
      unionOf(queries.map((query, at) => select(inOrder[at]!.map(quoted), query))),
    );
    return unionOf(
      queries.map((query, at) => select([...fitted(inOrder[at]!, columns, 'the loop').values()], query)),
    );
  }

  return {
    dialect: 'spark',
    cluster: { address: describeSparkAddress(address), uiUrl, session: client.sessionId },
    endSession: (session) => endSession(client, session, signal),
    rowNumber: 'monotonically_increasing_id()',
    // A limit gathers the partitions in the order in which they arrive.
    keepOrder: 'order by monotonically_increasing_id()',
    asText,
    asJson,
    rows: (query) => spark.rows(query),
    count: (query) => spark.count(query),
    columnsOf: (query) => spark.columnsOf(query),
    keep: (query) => spark.keep(query),
    unite,
    read,
    write,
    execute: (step, target, scripts, beforeCommit) =>
      inDatabase(spark, target, () => execute(step, scripts, beforeCommit)),
    wasCommitted: (receipt) => wasCommitted(spark, receipt),
    async sweep() {
      if (!signal.aborted) await Promise.all([drafts.drop(), spark.sweep()]);
    },
    async close() {
      // If Spark is out of reach, the next job ends this session.
      if (signal.aborted) await client.interrupt().catch(() => {});
      await Promise.race([drafts.drop(), sleep(CLEAN_UP_MS, undefined, { ref: false })]);
      await client.release().catch(() => {});
      client.close();
    },
  };
}
