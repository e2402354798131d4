// Debezium's embedded engine, from Maven Central.
import { join } from 'node:path';
import { mavenClassPath } from '../../../test/services/rigs/maven.ts';
import { run } from '../../../test/services/rigs/process.ts';

export const DEBEZIUM = 'Debezium 3.7';

/** The version of each connector. The engine has the same. */
const VERSIONS = {
  postgres: '3.7.1.Final',
  mysql: '3.7.1.Final',
  mariadb: '3.7.1.Final',
  mongodb: '3.6.1.Final',
};
export type Connector = keyof typeof VERSIONS;

/** Compiles the program that prints events, and gives Java's arguments for it. */
export async function debeziumProgram(
  directory: string,
  connector: Connector = 'postgres',
): Promise<string[]> {
  const modules = ['api', 'embedded', `connector-${connector}`];
  const libraries = await mavenClassPath(
    'debezium',
    modules.map((name) => `io.debezium:debezium-${name}:${VERSIONS[connector]}`),
  );
  await run('javac', [
    '-proc:none',
    '-cp',
    libraries,
    '-d',
    directory,
    join(import.meta.dirname, 'Capture.java'),
  ]);
  return ['-cp', `${directory}:${libraries}`, 'Capture'];
}

/** The properties that lead to a rig's database, and give events without schemas. */
export function propertiesFor(url: string, connector: Connector = 'postgres'): Record<string, string> {
  const { hostname, port, username, password, pathname } = new URL(url);
  const account = {
    'database.hostname': hostname,
    'database.port': port,
    'database.user': username,
    'database.password': password,
  };
  const binlog = {
    ...account,
    'database.server.id': '77',
    'database.include.list': pathname.slice(1),
    'schema.history.internal': 'io.debezium.relational.history.MemorySchemaHistory',
    'include.schema.changes': 'false',
  };
  const own = {
    postgres: {
      ...account,
      'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
      'plugin.name': 'pgoutput',
      'database.dbname': pathname.slice(1),
    },
    mysql: { ...binlog, 'connector.class': 'io.debezium.connector.mysql.MySqlConnector' },
    mariadb: { ...binlog, 'connector.class': 'io.debezium.connector.mariadb.MariaDbConnector' },
    mongodb: {
      'connector.class': 'io.debezium.connector.mongodb.MongoDbConnector',
      'mongodb.connection.string': url,
      'database.include.list': pathname.slice(1),
    },
  };
  return {
    ...own[connector],
    name: 'peer',
    'topic.prefix': 'shop',
    'offset.storage': 'org.apache.kafka.connect.storage.MemoryOffsetBackingStore',
    'key.converter.schemas.enable': 'false',
    'value.converter.schemas.enable': 'false',
    'tombstones.on.delete': 'false',
  };
}

export const asArguments = (properties: Record<string, string>) =>
  Object.entries(properties).map(([name, value]) => `${name}=${value}`);
