// Connections are named in `connections.yaml`, or given by whoever starts the run.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { suggest } from '../core/diagnostic.ts';
import type { Endpoint } from '../dsl/workflow/step.ts';
import { bindText } from '../dsl/workflow/variables.ts';
import { entriesOf, misread, readYaml, textOf } from '../dsl/yaml.ts';
import { parseSqlUrl, type SqlAddress } from '../connectors/sql/url.ts';
import { readSmallText } from './text.ts';
import { problem } from './problem.ts';

export const CONNECTIONS_FILE = 'connections.yaml';

interface NamedConnection {
  url: string;
  username?: string;
  password?: string;
  /** Where a SQLite file's relative path starts. */
  directory: string;
  /** Its place in the connections file. Only there does `${NAME}` stand for an environment variable. */
  place?: string;
}

export type Connections = Map<string, NamedConnection>;

const FIELDS = ['url', 'username', 'password'];

export function readConnections(
  directory: string,
  file: string | undefined,
  given: Record<string, string> = {},
): Connections {
  const connections: Connections = new Map();
  const path = file ? resolve(file) : join(directory, CONNECTIONS_FILE);
  const documents = file || existsSync(path) ? readYaml(readSmallText(path), path) : [];
  for (const [name, node] of documents.flatMap((root) => entriesOf(root, 'The file'))) {
    const entries =
      typeof node.value === 'string' ? [['url', node] as const] : entriesOf(node, `The connection ${name}`);
    const fields = entries.map(([key, child]) => {
      if (!FIELDS.includes(key))
        throw misread(child.place, `A connection has no "${key}".`, suggest(key, FIELDS));
      return [key, textOf(child, key)];
    });
    connections.set(name, {
      url: '',
      ...Object.fromEntries(fields),
      directory: dirname(path),
      place: node.place,
    });
  }
  for (const [name, url] of Object.entries(given)) connections.set(name, { url, directory: process.cwd() });
  return connections;
}

export function addressOf({ type, settings }: Endpoint, connections: Connections): SqlAddress {
  const { connectionName, dbName } = settings;
  const name = connectionName ?? dbName!;
  const connection = connections.get(name);
  if (!connection) {
    const remedy = `${connections.size > 0 ? suggest(name, [...connections.keys()]) : ''} Name its URL in ${CONNECTIONS_FILE} beside the workflow, or give --connection ${name}=URL.`;
    throw problem('unknown-connection', `There is no connection "${name}".`, remedy.trim());
  }
  const { place } = connection;
  const fromEnvironment = (variable: string) => {
    if (Object.hasOwn(process.env, variable)) return process.env[variable];
    throw misread(
      place!,
      `The environment variable ${variable} is not set.`,
      `Set it, or give --connection ${name}=URL.`,
    );
  };
  const [url, username, password] = [connection.url, connection.username, connection.password].map((text) =>
    text && place ? bindText(text, fromEnvironment) : text,
  );
  const address = parseSqlUrl(url!, { username, password });
  if (address.kind !== type)
    throw problem(
      'wrong-connection',
      `The connection "${name}" is to ${address.kind}, and the step says ${type}.`,
      'Change one of them.',
    );
  const database = connectionName && dbName;
  if (address.kind !== 'sqlite') return { ...address, database: database || address.database || dbName };
  if (database)
    throw problem(
      'wrong-connection',
      'A SQLite file holds one database, so dbName has no effect.',
      'Remove it.',
    );
  return { ...address, file: resolve(connection.directory, address.file) };
}
