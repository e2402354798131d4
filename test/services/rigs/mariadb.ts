import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import { createCertificates } from './certificates.ts';
import {
  DATABASE_PASSWORD,
  DATABASE_USER,
  type DatabaseRig,
  type DatabaseRigOptions,
  startDatabase,
} from './database.ts';
import { apt, conda } from './install.ts';
import { run } from './process.ts';

const ACCOUNT = `create user if not exists '${DATABASE_USER}'@'%' identified by '${DATABASE_PASSWORD}';
grant all on *.* to '${DATABASE_USER}'@'%' with grant option;
`;

const BINLOG = [
  '--log-bin=binlog',
  '--server-id=1',
  '--binlog-format=ROW',
  '--binlog-row-metadata=FULL',
  '--binlog-ignore-db=unlogged',
];
const GTIDS = ['--gtid-mode=ON', '--enforce-gtid-consistency=ON'];

async function execute(url: string, statement: string) {
  const connection = await createConnection(url);
  return connection.query(statement).finally(() => connection.end());
}

/** Each command is a program with the arguments that follow the common ones. */
function start(scheme: string, initialise: string[], serve: string[], options: DatabaseRigOptions) {
  return startDatabase(
    {
      scheme,
      firstDatabase: 'mysql',
      execute,
      crashSignal: 'SIGKILL',
      async prepare({ directory, host, port }) {
        const asRoot = process.getuid?.() === 0 ? ['--user=root'] : [];
        // A server that starts removes the temporary tables in its directory, even those of another server.
        const common = [
          '--no-defaults',
          ...asRoot,
          `--datadir=${join(directory, 'data')}`,
          `--tmpdir=${directory}`,
        ];
        await run(initialise[0]!, [...common, ...initialise.slice(1)]);
        writeFileSync(join(directory, 'account.sql'), ACCOUNT);
        const files = [
          `--socket=${join(directory, 'socket')}`,
          `--init-file=${join(directory, 'account.sql')}`,
        ];
        const command = [
          serve[0]!,
          ...common,
          ...files,
          `--bind-address=${host}`,
          `--port=${port}`,
          '--skip-name-resolve',
          ...serve.slice(1),
        ];
        if (scheme === 'mariadb') return { command };
        // MySQL takes a password only over TLS.
        const { ca, certFile, keyFile } = await createCertificates(directory, [host]);
        return {
          command: [...command, `--ssl-cert=${certFile}`, `--ssl-key=${keyFile}`],
          query: `?ssl=${encodeURIComponent(JSON.stringify({ ca }))}`,
        };
      },
    },
    options,
  );
}

/** Debian's MariaDB with its built-in defaults: Latin-1, and comparisons that ignore case. */
export async function startMariadb(options: DatabaseRigOptions = {}): Promise<DatabaseRig> {
  await apt(['mariadb-server']);
  const small = '--innodb-log-file-size=16M';
  return start(
    'mariadb',
    ['mariadb-install-db', '--skip-test-db', small],
    ['/usr/sbin/mariadbd', small, ...(options.logsChanges ? BINLOG : [])],
    options,
  );
}

/** MySQL 8.4. */
export async function startMysql(options: DatabaseRigOptions = {}): Promise<DatabaseRig> {
  const mysqld = join(await conda('mysql-server=8.4'), 'bin', 'mysqld');
  return start(
    'mysql',
    [mysqld, '--initialize-insecure'],
    [
      mysqld,
      '--mysqlx=off',
      '--performance-schema=off',
      ...(options.logsChanges ? [...BINLOG, ...GTIDS] : ['--skip-log-bin']),
    ],
    options,
  );
}
