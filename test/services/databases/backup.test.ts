// The commands of docs/backup.md, on real databases.
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cliFor, scratch } from '../../support/cli.ts';
import { examplesOf } from '../../support/manual.ts';
import { startTestServer } from '../../support/server.ts';
import { expectEverything, storeEverything } from '../../support/stored-data.ts';
import { DATABASE_PASSWORD, DATABASE_USER } from '../rigs/database.ts';
import { startMariadb } from '../rigs/mariadb.ts';
import { startPostgres } from '../rigs/postgres.ts';
import { run } from '../rigs/process.ts';

const nameOf = (url: string) => new URL(url).pathname.slice(1);

test.each([
  ['pg_dump', startPostgres],
  ['mariadb-dump', startMariadb],
])('a dump by %s and a backup restore everything', async (tool, start) => {
  const rig = await start();
  onTestFinished(() => rig.stop());
  const server = await startTestServer({ database: rig.url, leaseSeconds: 5 });
  await storeEverything(server);

  const empty = await rig.createDatabase();
  const cwd = scratch({
    '.my.cnf': `[client]\nhost=127.0.0.1\nport=${rig.port}\nuser=${DATABASE_USER}\npassword=${DATABASE_PASSWORD}\n`,
  });
  const script = examplesOf('sh', ['docs/backup.md'])
    .find(({ code }) => code.startsWith(tool))
    .code.replace(' millrace ', ` ${nameOf(rig.url)} `)
    .replace('empty_database', nameOf(empty));
  await run('sh', ['-ec', script], {
    cwd,
    env: { HOME: cwd, MILLRACE_DATABASE: rig.url, EMPTY_DATABASE: empty },
  });
  const dataDir = join(cwd, 'copy');
  expect((await cliFor(() => server).run('backup', dataDir)).stderr).toContain('dump that too');
  await server.stop();

  await expectEverything(await startTestServer({ database: empty, dataDir }));
});
