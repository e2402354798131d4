// What the server relies on from every database.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sql } from 'kysely';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createAudit } from '../../server/audit.ts';
import type { Migrations } from '../../server/store/dialect.ts';
import { contains, exclusively, isDuplicate, sharedValue } from '../../server/store/queries.ts';
import { openStore } from '../../server/store/store.ts';
import { MIGRATIONS } from '../../server/store/tables.ts';
import { startTestServer } from '../support/server.ts';

/** Gives the URL of a new, empty database, or undefined for SQLite. */
type CreateDatabase = () => Promise<string | undefined>;

export function storeContract(name: string, createDatabase: CreateDatabase) {
  async function emptyDatabase() {
    const dataDir = mkdtempSync(join(tmpdir(), 'millrace-store-'));
    onTestFinished(() => rmSync(dataDir, { recursive: true }));
    const settings = { database: await createDatabase(), dataDir, leaseSeconds: 15 };
    return async (migrations?: Migrations) => {
      const store = await openStore(settings, migrations);
      onTestFinished(() => store.db.destroy());
      return store;
    };
  }
  const open = async () => (await emptyDatabase())();
  const addTable =
    (table: string): Migrations[string] =>
    (db, types) => [db.schema.createTable(table).addColumn('name', types.name())];
  const tablesOf = async (store) =>
    (await store.db.introspection.getTables()).map((table) => table.name).sort();

  describe(`the store on ${name}`, () => {
    test('names are compared and sorted exactly, and searched in any case', async () => {
      const { db } = await open();
      const names = [
        '100%',
        'B',
        'Orders',
        'a_b',
        'a!b',
        'axb',
        'orders',
        'orders ',
        'é',
        'e',
        '😀'.repeat(255),
      ];
      await db
        .insertInto('sharedValues')
        .values(names.map((name) => ({ name, value: name })))
        .execute();
      const select = db.selectFrom('sharedValues').select('name').orderBy('name');
      const namesOf = async (query) => (await query.execute()).map((row) => row.name);

      expect(await namesOf(select)).toEqual(names.toSorted());
      expect(await namesOf(select.where('name', '=', 'orders'))).toEqual(['orders']);
      expect(await namesOf(select.where(contains('name', 'oRD')))).toEqual(['Orders', 'orders', 'orders ']);
      for (const [text, found] of [
        ['%', '100%'],
        ['_', 'a_b'],
        ['!', 'a!b'],
      ]) {
        expect(await namesOf(select.where(contains('value', text)))).toEqual([found]);
      }
      const again = db.insertInto('sharedValues').values({ name: 'B', value: '' }).execute();
      await expect(again).rejects.toSatisfy(isDuplicate);
    });

    test('text, times, ids and counts come back as they went in', async () => {
      const store = await open();
      const { db } = store;
      const data = `'"\\ ? $1 \r\n ünï 😀 ${'x'.repeat(1024 ** 2)}`;
      const row = {
        createdBy: 'me',
        createdAt: 2 ** 52,
        action: 'CREATE',
        operation: 'STREAM',
        subject: '',
        data,
        platform: null,
      } as const;
      const first = await store.insertId(db.insertInto('auditRecords').values(row));
      const second = await store.insertId(db.insertInto('auditRecords').values({ ...row, data: '' }));
      expect(second).toBeGreaterThan(first);
      expect(await db.selectFrom('auditRecords').selectAll().where('id', '=', first).execute()).toEqual([
        { ...row, id: first },
      ]);
      expect(await db.selectFrom('auditRecords').select(db.fn.countAll().as('count')).execute()).toEqual([
        { count: 2 },
      ]);

      const unchanged = await db.updateTable('auditRecords').set({ createdBy: 'me' }).executeTakeFirst();
      expect(unchanged.numUpdatedRows).toBe(2n);
      const { rows } = await sql<{ now: number }>`select ${store.now} as now`.execute(db);
      expect(Math.abs(rows[0].now - Date.now())).toBeLessThan(60_000);
    });

    test('exclusive changes take turns, and a failed one leaves nothing', async () => {
      const { db } = await open();
      const offers = await Promise.all(['1', '2', '3'].map((offer) => sharedValue(db, 'first', () => offer)));
      expect(new Set(offers).size).toBe(1);

      await sharedValue(db, 'count', () => '0');
      const increment = () =>
        exclusively(db, 'counting', async (trx) => {
          const { value } = await trx
            .selectFrom('sharedValues')
            .select('value')
            .where('name', '=', 'count')
            .executeTakeFirstOrThrow();
          await trx
            .updateTable('sharedValues')
            .set({ value: String(Number(value) + 1) })
            .where('name', '=', 'count')
            .execute();
        });
      await Promise.all(Array.from({ length: 25 }, increment));
      expect(await sharedValue(db, 'count', () => '')).toBe('25');

      const failing = exclusively(db, 'counting', async (trx) => {
        await createAudit(db)({ by: 'me', action: 'CREATE', operation: 'STREAM', subject: 's' }, trx);
        throw new Error('refused');
      });
      await expect(failing).rejects.toThrow('refused');
      expect(await db.selectFrom('auditRecords').selectAll().execute()).toEqual([]);
    });

    test('an upgrade adds what is missing, and a newer database is refused untouched', async () => {
      const openWith = await emptyDatabase();
      await openWith({ one: addTable('one') });
      const newer = await openWith({ one: addTable('one'), two: addTable('two') });
      const before = await tablesOf(newer);
      expect(before).toEqual(expect.arrayContaining(['one', 'two']));
      await expect(openWith({ one: addTable('one'), other: addTable('other') })).rejects.toMatchObject({
        code: 'newer-database',
      });
      expect(await tablesOf(newer)).toEqual(before);
    });

    test('a failed migration is finished by the next start', async () => {
      const openWith = await emptyDatabase();
      const broken: Migrations = {
        both: (db, types) => [...addTable('one')(db, types), { execute: () => sql`nonsense`.execute(db) }],
      };
      await expect(openWith(broken)).rejects.toMatchObject({ code: 'unusable-database' });
      const mended = await openWith({
        both: (db, types) => [...addTable('one')(db, types), ...addTable('two')(db, types)],
      });
      expect(await tablesOf(mended)).toEqual(expect.arrayContaining(['one', 'two']));
    });

    test("another program's table is never taken for ours", async () => {
      const openWith = await emptyDatabase();
      await sql`create table tokens (theirs integer)`.execute((await openWith({})).db);
      await expect(openWith(MIGRATIONS)).rejects.toThrow(/tokens.* already exists/);
      await expect(openWith(MIGRATIONS)).rejects.toThrow(/tokens.* already exists/);
    });

    test('apps, tokens, secrets and audit records outlive a restart', async () => {
      const { client, restart, fetch } = await startTestServer({ database: await createDatabase() });
      await client.apps.import({
        apps: 'sink.Mine=docker:a/upper:1\nsink.mine=docker:a/lower:1\nsink.mine=docker:a/lower:2',
      });
      await client.apps.setDefault({ type: 'sink', name: 'mine', version: '2' });
      await client.apps.unregister({ type: 'sink', name: 'mine', version: '1' });
      await client.secrets.set('db', 'first');
      await client.secrets.set('db', 'second');
      const { token } = await client.tokens.create({ name: 'ci', role: 'view', expiresInDays: 1 });
      await expect(client.tokens.create({ name: 'ci', role: 'view' })).rejects.toMatchObject({ status: 409 });
      await restart();

      expect(await client.apps.list({ search: 'mine', defaultVersion: true })).toMatchObject([
        { uri: 'docker:a/upper:1' },
        { uri: 'docker:a/lower:2' },
      ]);
      expect(await client.secrets.list()).toMatchObject([{ name: 'db' }]);
      expect((await fetch('/about', { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);
      const records = await client.audit.page({ operations: ['SECRET'], fromDate: '2020-01-01', size: 1 });
      expect(records.page.totalElements).toBe(2);
      expect(records._embedded?.auditRecordResourceList).toMatchObject([{ auditAction: 'UPDATE' }]);
    });
  });
}
