// Stand-ins for the official broker and database images, so that the tests need no registry. Each runs the real
// program, mounted from this machine, and takes its settings from the variables that the official image reads.
import { readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { ImageRecipe, Layer } from '../rigs/images.ts';
import { apt, CACHE_DIRECTORY, conda } from '../rigs/install.ts';
import { kafkaClassPath } from '../rigs/kafka.ts';
import { run } from '../rigs/process.ts';

export const STAND_IN_IMAGES = {
  KAFKA_IMAGE: 'rig.test/kafka:1',
  RABBITMQ_IMAGE: 'rig.test/rabbitmq:1',
  POSTGRES_IMAGE: 'rig.test/postgres:1',
  MARIADB_IMAGE: 'rig.test/mariadb:1',
};

const KAFKA = String.raw`
env | sed -n 's/^KAFKA_//p' | while IFS== read -r name value; do
  echo "$(echo "$name" | tr A-Z_ a-z.)=$value"
done > /tmp/kafka.properties
set -- "$JAVA" -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn
"$@" kafka.tools.StorageTool format --ignore-formatted --cluster-id=c3RhbmQtaW4tY2x1c3Rlcg -c /tmp/kafka.properties
exec "$@" kafka.Kafka /tmp/kafka.properties`;

const RABBITMQ = `
export HOME=/var/lib/rabbitmq RABBITMQ_MNESIA_BASE=/var/lib/rabbitmq/data RABBITMQ_LOG_BASE=/tmp LC_ALL=C.UTF-8
export RABBITMQ_CONFIG_FILE=/tmp/rabbitmq.conf RABBITMQ_ENABLED_PLUGINS_FILE=/tmp/plugins
export ERL_FLAGS='+sbwt none +sbwtdcpu none +sbwtdio none +Q 65536' PATH="$PREFIX/bin:$PATH"
echo '[].' > /tmp/plugins
exec "$PREFIX/lib/rabbitmq/sbin/rabbitmq-server"`;

const POSTGRES = `
data=/var/lib/postgresql/data
chown postgres $data
set -- setpriv --reuid=postgres --regid=999 --clear-groups
if [ ! -e $data/PG_VERSION ]; then
  "$@" initdb -D $data --no-sync --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE" --auth=scram-sha-256
  echo 'host all all all scram-sha-256' >> $data/pg_hba.conf
  echo "create database $POSTGRES_DB" | "$@" postgres --single -D $data postgres
fi
exec "$@" postgres -D $data -h '*' -k /tmp`;

const MARIADB = `
set -- --no-defaults --user=root --datadir=/var/lib/mysql --innodb-log-file-size=16M
[ -e /var/lib/mysql/mysql ] || mariadb-install-db "$@" --skip-test-db --force
cat > /tmp/account.sql <<SQL
create database if not exists $MARIADB_DATABASE;
grant all on $MARIADB_DATABASE.* to '$MARIADB_USER'@'%' identified by '$(cat "$MARIADB_PASSWORD_FILE")';
SQL
exec mariadbd "$@" --socket=/tmp/socket --init-file=/tmp/account.sql --skip-name-resolve`;

const SYSTEM: Layer = {
  links: Object.fromEntries(['bin', 'sbin', 'lib', 'lib64'].map((name) => [`/${name}`, `usr/${name}`])),
  texts: {
    '/etc/passwd': 'root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n',
    '/etc/group': 'root:x:0:\n',
  },
  shared: ['/tmp'],
};

async function javaHome(): Promise<string> {
  return dirname(dirname(realpathSync((await run('sh', ['-c', 'command -v java'])).trim())));
}

/** What a stand-in's container must mount. */
export async function standInMounts(): Promise<string[]> {
  const java = await javaHome();
  // Debian keeps Java's configuration in /etc.
  const javaSettings = readdirSync('/etc')
    .filter((name) => name.startsWith('java-'))
    .map((name) => join('/etc', name));
  const paths = [
    '/usr',
    '/etc/alternatives',
    CACHE_DIRECTORY,
    ...javaSettings,
    ...(java.startsWith('/usr/') ? [] : [java]),
  ];
  return paths.map((path) => `${path}:${path}:ro`);
}

export async function standInImages(): Promise<ImageRecipe[]> {
  const [classPath, rabbit] = await Promise.all([
    kafkaClassPath(),
    conda('rabbitmq-server=4.2'),
    apt(['postgresql', 'mariadb-server']),
  ]);
  const postgres = `/usr/lib/postgresql/${Math.max(...readdirSync('/usr/lib/postgresql').map(Number))}/bin`;
  const image = (tag: string, script: string, Env: string[] = [], StopSignal = 'SIGTERM'): ImageRecipe => ({
    tag,
    layers: [SYSTEM, { texts: { '/start': script } }],
    config: { Entrypoint: ['sh', '-e', '/start'], Env, StopSignal },
  });
  return [
    image(STAND_IN_IMAGES.KAFKA_IMAGE, KAFKA, [
      `CLASSPATH=${classPath}`,
      `JAVA=${await javaHome()}/bin/java`,
    ]),
    image(STAND_IN_IMAGES.RABBITMQ_IMAGE, RABBITMQ, [`PREFIX=${rabbit}`]),
    image(STAND_IN_IMAGES.POSTGRES_IMAGE, POSTGRES, [`PATH=${postgres}:/usr/bin`], 'SIGINT'),
    image(STAND_IN_IMAGES.MARIADB_IMAGE, MARIADB, ['PATH=/usr/sbin:/usr/bin']),
  ];
}
