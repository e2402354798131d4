import type { SecretInfo } from '../../client/schemas/access.ts';
import { DiagnosticError, suggest } from '../../dsl/diagnostic.ts';
import { MASK } from '../../plan/secrets.ts';
import type { Audit } from '../audit.ts';
import { ApiError } from '../errors.ts';
import { exclusively } from '../store/queries.ts';
import type { Database } from '../store/tables.ts';
import type { Cipher } from './cipher.ts';

/** The values behind `${secret:NAME}`, stored encrypted. */
export class Secrets {
  readonly cipher: Cipher;
  readonly #db: Database;
  readonly #audit: Audit;

  constructor(db: Database, audit: Audit, cipher: Cipher) {
    this.#db = db;
    this.#audit = audit;
    this.cipher = cipher;
  }

  async list(): Promise<SecretInfo[]> {
    const rows = await this.#db.selectFrom('secrets').select(['name', 'updatedAt']).execute();
    return rows.map(({ name, updatedAt }) => ({ name, updatedOn: new Date(updatedAt).toISOString() }));
  }

  /** By name. Throws if one is missing. */
  async values(names: Iterable<string>): Promise<Map<string, string>> {
    const values = new Map<string, string>();
    for (const name of new Set(names)) {
      const row = await this.#db
        .selectFrom('secrets')
        .select('sealed')
        .where('name', '=', name)
        .executeTakeFirst();
      if (!row) {
        throw new DiagnosticError({
          code: 'missing-secret',
          message: `There is no secret "${name}".`,
          remedy: `Store it with \`millrace secret set ${name}\`.`,
        });
      }
      values.set(name, this.cipher.open(row.sealed, name));
    }
    return values;
  }

  async set(name: string, value: string, by: string): Promise<void> {
    if (value === MASK) {
      throw new DiagnosticError({
        code: 'masked-value',
        message: `The value for "${name}" is the mask that stands for a secret.`,
        remedy: 'Give the secret itself.',
      });
    }
    await exclusively(this.#db, 'secrets', async (trx) => {
      // With two keys in use, no server could read them all.
      const any = await trx.selectFrom('secrets').select('sealed').limit(1).executeTakeFirst();
      if (any) this.cipher.checkKey(any.sealed);
      const existed = await remove(trx, name);
      await trx
        .insertInto('secrets')
        .values({ name, sealed: this.cipher.seal(value, name), updatedAt: Date.now() })
        .execute();
      await this.#audit(
        { by, action: existed ? 'UPDATE' : 'CREATE', operation: 'SECRET', subject: name },
        trx,
      );
    });
  }

  async delete(name: string, by: string): Promise<void> {
    await exclusively(this.#db, 'secrets', async (trx) => {
      if (await remove(trx, name))
        return this.#audit({ by, action: 'DELETE', operation: 'SECRET', subject: name }, trx);
      const known = await trx.selectFrom('secrets').select('name').execute();
      throw new ApiError(404, 'NoSuchSecret', {
        message: `There is no secret "${name}".`,
        remedy: suggest(
          name,
          known.map((row) => row.name),
        ),
      });
    });
  }
}

async function remove(trx: Database, name: string): Promise<boolean> {
  return (await trx.deleteFrom('secrets').where('name', '=', name).executeTakeFirst()).numDeletedRows > 0n;
}
