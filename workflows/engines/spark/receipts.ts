// Spark commits a write by itself, so a receipt is stored before the write starts. After a crash, it tells the next
// run what to look for.
import { nested } from '../../../dsl/sql.ts';
import type { BeforeCommit } from '../engine.ts';
import { type Spark, sqlRelation, unlessMissing } from './spark.ts';
import { text } from './sql.ts';

/** Delta and Iceberg store a tag with each commit. Other targets can only be seen to have grown. */
export type Evidence =
  | { kind: 'delta' | 'iceberg'; table: string; tag: string }
  | { kind: 'rows'; table: string; before: number }
  | { kind: 'files'; path: string; before: number }
  | { kind: 'none' };

export const ICEBERG_TAG = 'millrace-receipt';

export const storeReceipt = (beforeCommit: BeforeCommit, evidence: () => Promise<Evidence>) =>
  beforeCommit(null, async () => JSON.stringify(await evidence()));

export const countRows = async (spark: Spark, table: string) =>
  (await unlessMissing(spark.count(`select * from ${table}`))) ?? 0;

/** A query for the paths of a directory's files, without reading them. Undefined if there is no such directory. */
export async function listFiles(spark: Spark, path: string): Promise<string | undefined> {
  const files = await unlessMissing(spark.load('binaryFile', { recursiveFileLookup: 'true' }, path));
  return files && `select path from ${nested(files)}`;
}

async function countTagged(
  spark: Spark,
  { kind, table, tag }: Extract<Evidence, { tag: string }>,
): Promise<number> {
  await spark.columnsOf(`select * from ${table}`);
  if (kind === 'iceberg')
    return spark.count(`select 1 from ${table}.snapshots where summary[${text(ICEBERG_TAG)}] = ${text(tag)}`);
  return spark.count(
    `${await spark.view(sqlRelation(`describe history ${table}`))} where userMetadata = ${text(tag)}`,
  );
}

export async function wasCommitted(spark: Spark, receipt: string): Promise<boolean | undefined> {
  // DuckDB's receipt is a path.
  if (!receipt.startsWith('{')) return undefined;
  const evidence = JSON.parse(receipt) as Evidence;
  if (evidence.kind === 'none') return undefined;
  if ('tag' in evidence) return Boolean(await unlessMissing(countTagged(spark, evidence)));
  let now: number;
  if (evidence.kind === 'rows') now = await countRows(spark, evidence.table);
  else {
    const files = await listFiles(spark, evidence.path);
    now = files ? await spark.count(files) : 0;
  }
  return now === evidence.before ? false : undefined;
}
