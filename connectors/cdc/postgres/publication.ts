// What capture keeps on a PostgreSQL server: a publication, which lists the tables, and a slot, which holds the WAL.
import { retry } from '../../../core/retry.ts';
import { identifier } from '../../../dsl/sql.ts';
import { errorCode } from '../../sql/errors.ts';
import type { CaptureSettings } from '../database.ts';
import { notSetUp, positionLost } from '../errors.ts';
import type { Session } from '../sql.ts';
import { type CatalogTable, quotedName } from './catalog.ts';
import { lsnOf } from './pgoutput.ts';

const NO_PRIVILEGE = '42501';
const IN_USE = '55006';
const TOO_MANY = '53400';

const codeOf = (error: unknown) => errorCode((error as Error).cause);

/** Resolves to the names of the account and the database. */
export async function checkServer(session: Session): Promise<{ user: string; db: string }> {
  const [[level, user, db, mayReplicate] = []] = await session.rows<[string, string, string, boolean]>(
    `select current_setting('wal_level'), current_user, current_database(), rolsuper or rolreplication
      or exists (select from pg_roles r where r.rolname = 'rds_replication' and pg_has_role(r.oid, 'member'))
      from pg_roles where rolname = current_user`,
  );
  if (level !== 'logical')
    throw notSetUp(
      `PostgreSQL's wal_level is ${level}, which does not log rows.`,
      'Run: ALTER SYSTEM SET wal_level = logical; Then restart PostgreSQL.',
    );
  if (!mayReplicate)
    throw notSetUp(
      `The account ${user} may not read the log.`,
      `Run: ALTER ROLE ${identifier(user!)} REPLICATION;`,
    );
  return { user: user!, db: db! };
}

async function alter(session: Session, sql: string): Promise<void> {
  await session.run(sql).catch((error: unknown) => {
    if (codeOf(error) !== NO_PRIVILEGE) throw error;
    throw notSetUp('The account may not publish the tables.', `As their owner, run: ${sql};`);
  });
}

const listOf = (tables: { schema: string; name: string }[]) =>
  tables.map((table) => `ONLY ${quotedName(table)}`).join(', ');

const addition = (name: string, tables: CatalogTable[]) =>
  `ALTER PUBLICATION ${identifier(name)} ADD TABLE ${listOf(tables)}`;

export const notPublished = (name: string, table: CatalogTable) =>
  notSetUp(
    `The publication ${name} lacks ${table.schema}.${table.name}.`,
    `Run: ${addition(name, [table])};`,
  );

/**
 * Makes the publication have these tables unless it is fixed, and no others if it is the stream's own. Resolves to the
 * id of each table's entry in it, which changes if the table is taken out and put back.
 */
export async function publish(
  session: Session,
  name: string,
  tables: CatalogTable[],
  { publication, isPublicationFixed }: CaptureSettings,
) {
  const quoted = identifier(name);
  const settings = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";
  const [[hasAllChanges, isViaRoot] = []] = await session.rows<[boolean, boolean]>(
    'select pubinsert and pubupdate and pubdelete and pubtruncate, pubviaroot from pg_publication where pubname = $1',
    name,
  );
  if (hasAllChanges === undefined) {
    const list = tables.length > 0 ? ` FOR TABLE ${listOf(tables)}` : '';
    const creation = `CREATE PUBLICATION ${quoted}${list} WITH (${settings})`;
    if (isPublicationFixed) throw notSetUp(`There is no publication ${name}.`, `Run: ${creation};`);
    await alter(session, creation);
  } else if (!hasAllChanges || (!isViaRoot && tables.some(({ isPartitioned }) => isPartitioned))) {
    throw notSetUp(
      `The publication ${name} leaves changes out.`,
      `Run: ALTER PUBLICATION ${quoted} SET (${settings});`,
    );
  }

  const listEntries = () =>
    session.rows<[oid: string, schema: string, name: string, entry: string, isFiltered: boolean]>(
      `select c.oid, schemaname, tablename, coalesce(r.oid, p.oid),
          coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') is not null
        from pg_publication_tables t join pg_publication p using (pubname) join pg_namespace n on nspname = schemaname
        join pg_class c on relnamespace = n.oid and relname = tablename
        left join pg_publication_rel r on prpubid = p.oid and prrelid = c.oid where pubname = $1`,
      name,
    );
  let entries = await listEntries();
  const [listed, wanted] = [
    new Set(entries.map(([oid]) => Number(oid))),
    new Set(tables.map(({ oid }) => oid)),
  ];
  // The copy would send the rows and columns that the log leaves out, and they would never be updated.
  for (const [oid, schema, table, , isFiltered] of entries)
    if (isFiltered && wanted.has(Number(oid)))
      throw notSetUp(
        `The publication ${name} has only some rows or columns of ${schema}.${table}.`,
        'Give a --publication that has the whole table, or leave the table out of --tables.',
      );
  const missing = tables.filter(({ oid }) => !listed.has(oid));
  const extra = entries.flatMap(([oid, schema, table]) =>
    wanted.has(Number(oid)) ? [] : { schema, name: table },
  );
  // An extra table only costs some decoding, so an account that may not remove it goes on.
  if (!publication && extra.length > 0)
    await session.run(`ALTER PUBLICATION ${quoted} DROP TABLE ${listOf(extra)}`).catch((error: unknown) => {
      if (codeOf(error) !== NO_PRIVILEGE) throw error;
    });
  if (missing.length > 0 && !isPublicationFixed) {
    await alter(session, addition(name, missing));
    entries = await listEntries();
  }
  return new Map(entries.map(([oid, , , entry]) => [Number(oid), entry]));
}

function explainTooMany(error: unknown): never {
  if (codeOf(error) !== TOO_MANY) throw error;
  throw notSetUp(
    'PostgreSQL has no free replication slot.',
    'Drop an unused one, or raise the limit and restart it: ALTER SYSTEM SET max_replication_slots = 50;',
  );
}

export async function copySlot(session: Session, from: string, to: string): Promise<void> {
  const sql = `select pg_copy_logical_replication_slot(slot_name, $2::name) from pg_replication_slots
    where slot_name = $1 and database = current_database() and wal_status <> 'lost'
    and not exists (select from pg_replication_slots where slot_name = $2::name)`;
  await session.rows(sql, from, to).catch(explainTooMany);
}

/** Resolves to the position to read from. The slot is created only if there is no position yet. */
export async function openSlot(
  session: Session,
  slot: string,
  position: string | undefined,
): Promise<string> {
  const [[confirmed, status, isOurs] = []] = await session.rows<[string | null, string, boolean]>(
    `select confirmed_flush_lsn, wal_status, plugin = 'pgoutput' and database = current_database()
      from pg_replication_slots where slot_name = $1`,
    slot,
  );
  if (confirmed === undefined) {
    if (position !== undefined) throw positionLost(`The replication slot ${slot} no longer exists`);
    return session
      .text("select lsn from pg_create_logical_replication_slot($1, 'pgoutput')", slot)
      .catch(explainTooMany);
  }
  if (!isOurs) throw notSetUp(`The slot ${slot} is for another database or plugin.`, 'Give another --slot.');
  if (status === 'lost') throw positionLost(`PostgreSQL has removed WAL that the slot ${slot} still needed`);
  if (confirmed === null) throw new Error(`The replication slot ${slot} is still being created.`);
  if (position !== undefined && lsnOf(confirmed) > lsnOf(position))
    throw positionLost(
      `The replication slot ${slot} was moved or created again, at ${confirmed} and past ${position}`,
    );
  return position ?? confirmed;
}

export async function dropSlot(session: Session, slot: string): Promise<void> {
  const sql = `select pg_drop_replication_slot(slot_name) from pg_replication_slots
    where slot_name = $1 and database = current_database() and plugin = 'pgoutput'`;
  // The server takes a moment to notice that the last reader has gone.
  await retry(() => session.rows(sql, slot), {
    when: (error, failures) => codeOf(error) === IN_USE && failures < 8,
  });
}

export async function dropPublication(session: Session, name: string): Promise<void> {
  await session.run(`drop publication if exists ${identifier(name)}`).catch((error: unknown) => {
    // The tables' owner has created it. It holds no WAL.
    if (codeOf(error) !== NO_PRIVILEGE) throw error;
  });
}
