import { appendFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import {
  DATABASE_PASSWORD,
  DATABASE_USER,
  type DatabaseRig,
  type DatabaseRigOptions,
  startDatabase,
} from './database.ts';
import { apt } from './install.ts';
import { run } from './process.ts';

const INSTALLED = '/usr/lib/postgresql';

async function execute(connectionString: string, statement: string) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  return client.query(statement).finally(() => client.end());
}

/** Debian's PostgreSQL. */
export async function startPostgres(options: DatabaseRigOptions = {}): Promise<DatabaseRig> {
  await apt(['postgresql']);
  const bin = join(INSTALLED, String(Math.max(...readdirSync(INSTALLED).map(Number))), 'bin');
  return startDatabase(
    {
      scheme: 'postgres',
      firstDatabase: 'postgres',
      execute,
      unprivileged: true,
      // Ends it without a checkpoint, and unlike SIGKILL frees its shared memory.
      crashSignal: 'SIGQUIT',
      async prepare({ directory, host, port, user }) {
        const [data, passwordFile] = [join(directory, 'data'), join(directory, 'password')];
        writeFileSync(passwordFile, DATABASE_PASSWORD);
        // A linguistic collation, as most real databases have.
        const locale = ['--encoding=UTF8', '--locale=C.UTF-8', '--locale-provider=icu', '--icu-locale=en'];
        const access = [`--username=${DATABASE_USER}`, `--pwfile=${passwordFile}`, '--auth=scram-sha-256'];
        await run(join(bin, 'initdb'), ['-D', data, '--no-sync', ...locale, ...access], user);
        appendFileSync(join(data, 'pg_hba.conf'), 'host all all all scram-sha-256\n');
        if (options.logsChanges)
          appendFileSync(join(data, 'postgresql.conf'), 'wal_level = logical\nmax_replication_slots = 50\n');
        return {
          command: [join(bin, 'postgres'), '-D', data, '-h', host, '-p', String(port), '-k', directory, '-F'],
        };
      },
    },
    options,
  );
}
