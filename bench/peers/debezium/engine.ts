// Debezium's embedded engine, from Maven Central.
import { join } from 'node:path';
import { mavenClassPath } from '../../../test/services/rigs/maven.ts';
import { run } from '../../../test/services/rigs/process.ts';

const VERSION = '3.7.1.Final';
export const DEBEZIUM = 'Debezium 3.7';

/** Compiles the program that prints events, and gives Java's arguments for it. */
export async function debeziumProgram(directory: string): Promise<string[]> {
  const modules = ['api', 'embedded', 'connector-postgres', 'connector-mysql'];
  const libraries = await mavenClassPath(
    'debezium',
    modules.map((name) => `io.debezium:debezium-${name}:${VERSION}`),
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
export function propertiesFor(url: string): Record<string, string> {
  const { protocol, hostname, port, username, password, pathname } = new URL(url);
  const own: Record<string, string> =
    protocol === 'postgres:'
      ? {
          'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
          'plugin.name': 'pgoutput',
          'database.dbname': pathname.slice(1),
        }
      : {
          'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
          'database.server.id': '77',
          'database.include.list': pathname.slice(1),
          'schema.history.internal': 'io.debezium.relational.history.MemorySchemaHistory',
          'include.schema.changes': 'false',
        };
  return {
    ...own,
    name: 'peer',
    'topic.prefix': 'shop',
    'database.hostname': hostname,
    'database.port': port,
    'database.user': username,
    'database.password': password,
    'offset.storage': 'org.apache.kafka.connect.storage.MemoryOffsetBackingStore',
    'key.converter.schemas.enable': 'false',
    'value.converter.schemas.enable': 'false',
    'tombstones.on.delete': 'false',
  };
}

export const asArguments = (properties: Record<string, string>) =>
  Object.entries(properties).map(([name, value]) => `${name}=${value}`);
