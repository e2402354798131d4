// For databases that cannot be asked about a past transaction: a row that commits with it.
import { randomUUID } from 'node:crypto';
import { literal } from '../../dsl/workflow/sql.ts';
import type { Database } from './database.ts';

const TABLE = 'millrace_receipts';

export function receiptTable(database: Pick<Database, 'execute' | 'rows' | 'describe' | 'dialect'>) {
  return {
    async prepareReceipt() {
      if (await database.describe(TABLE)) return;
      await database.execute(`create table if not exists ${TABLE} (receipt char(36) primary key)`);
    },
    async receipt() {
      const receipt = randomUUID();
      await database.execute(`insert into ${TABLE} values (${literal(receipt)})`);
      return receipt;
    },
    async wasCommitted(receipt: string) {
      // The lock waits for a transaction that is still on its way to either end.
      const lock = database.dialect === 'mysql' ? 'for update' : '';
      return (
        (await database.rows(`select 1 from ${TABLE} where receipt = ${literal(receipt)} ${lock}`)).length > 0
      );
    },
  };
}
