// Reads Debezium's properties. One that would change the events is honoured or refused.
import { invalidOption } from '../../../sdk/index.ts';
import type { TableSelection } from '../../../connectors/cdc/index.ts';
import { OWN_TABLE } from '../cdc/selection.ts';
import type { SourceSettings } from '../cdc/source.ts';
import type { EventFormat } from './messages.ts';

/** These only tune Debezium, or say where it keeps what the stage's state has here. */
const IGNORED =
  /^(name|schema|tasks\.max|plugin\.name|database\.(server\.id|history.*|allowPublicKeyRetrieval|connectionTimeZone)|(offset|schema\.history|heartbeat|errors|connect|poll|max|retriable|status)\..*|snapshot\.(fetch\.size|locking\.mode|lock\.timeout\.ms|max\.threads|delay\.ms)|slot\.(max\.retries|retry\.delay\.ms)|mongodb\.(connection\.mode|members\.auto\.discover))$/;

/** Accepted only with a value that says what this source does anyway. */
const FIXED: Record<string, string> = {
  'decimal.handling.mode': 'double',
  'time.precision.mode': 'isostring',
  'interval.handling.mode': 'string',
  'binary.handling.mode': 'bytes|base64',
  'bigint.unsigned.handling.mode': 'long',
  'include.schema.changes': 'false',
  'tombstones.on.delete': 'false',
  'provide.transaction.metadata': 'false',
  'slot.drop.on.stop': 'false',
  'capture.mode': 'change_streams_update_full',
  'key.converter': '.*JsonConverter',
  'value.converter': '.*JsonConverter',
};

const REMEDY = 'Take it out, or register the Spring app in place of the built-in one.';

/** Remembers which properties were read, so that the others can be refused. */
class Properties {
  readonly unread: Map<string, string>;

  constructor(given: Record<string, string>) {
    this.unread = new Map(Object.entries(given));
  }

  /** The first of these names that is given. */
  take(...names: string[]): string | undefined {
    const value = names.map((name) => this.unread.get(name)).find((each) => each !== undefined);
    for (const name of names) this.unread.delete(name);
    return value;
  }

  list(...names: string[]): string[] {
    return (this.take(...names) ?? '').split(',').flatMap((item) => item.trim() || []);
  }

  oneOf(name: string, allowed: string, fallback: string): string {
    const value = this.take(name) ?? fallback;
    return new RegExp(`^(${allowed})$`, 'i').test(value)
      ? value
      : invalidOption(`${name}=${value} is not supported.`, REMEDY);
  }

  required(name: string): string {
    return this.take(name) ?? invalidOption(`${name} is missing.`, `Give --debezium.properties.${name}.`);
  }
}

function mongoUrl(properties: Properties): string {
  const [, replicaSet, hosts] = /^(?:(.*)\/)?(.*)$/.exec(properties.take('mongodb.hosts') ?? '')!;
  const url =
    properties.take('mongodb.connection.string') ??
    (hosts ? `mongodb://${hosts}/` : properties.required('mongodb.connection.string'));
  const parameters = Object.entries({
    replicaSet,
    authSource: properties.take('mongodb.authsource'),
    tls: properties.take('mongodb.ssl.enabled'),
  });
  const query = parameters
    .flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []))
    .join('&');
  return query ? `${url}${url.includes('?') ? '&' : '?'}${query}` : url;
}

function sqlUrl(scheme: string, properties: Properties): string {
  const [host, port] = [properties.required('database.hostname'), properties.take('database.port')];
  const isPostgres = scheme === 'postgres';
  const database = isPostgres ? encodeURIComponent(properties.required('database.dbname')) : '';
  const names = isPostgres
    ? ['sslmode', 'sslrootcert', 'sslcert', 'sslkey']
    : ['ssl.mode', 'allowPublicKeyRetrieval'];
  const query = names.flatMap((name) => {
    const value = properties.take(`database.${name}`);
    return value ? `${name.replace('.m', 'M')}=${encodeURIComponent(value)}` : [];
  });
  return `${scheme}://${host}${port ? `:${port}` : ''}/${database}${query.length > 0 ? `?${query.join('&')}` : ''}`;
}

/** Each list has regular expressions, which match a whole name in any letter case. */
function selectionOf(properties: Properties, outer: string, inner: string): TableSelection {
  const filterOf = (kind: string) => {
    const [included, excluded] = [
      ['include.list', 'whitelist'],
      ['exclude.list', 'blacklist'],
    ].map((names) =>
      properties
        .list(...names.map((name) => `${kind}.${name}`))
        .map((pattern) => new RegExp(`^(?:${pattern})$`, 'i')),
    );
    const matches = (patterns: RegExp[], name: string) => patterns.some((pattern) => pattern.test(name));
    return (name: string) =>
      (included!.length === 0 || matches(included!, name)) && !matches(excluded!, name);
  };
  const [hasNamespace, hasTable] = [filterOf(outer), filterOf(inner)];
  return {
    named: [],
    includes: (namespace, name) =>
      name !== OWN_TABLE && hasNamespace(namespace) && hasTable(`${namespace}.${name}`),
  };
}

function unwrapOf(properties: Properties): EventFormat['unwrap'] {
  const [name, other] = properties.list('transforms');
  if (name === undefined) return undefined;
  if (other !== undefined) invalidOption('Only one transform is supported, which flattens events.', REMEDY);
  const own = (property: string) => `transforms.${name}.${property}`;
  properties.oneOf(own('type'), '.*\\.ExtractNew(Record|Document)State', '');
  properties.take(own('drop.tombstones'));
  const older = properties.oneOf(own('delete.handling.mode'), 'drop|none|rewrite', 'drop');
  const deletes = properties.oneOf(
    own('delete.tombstone.handling.mode'),
    'drop|none|tombstone|rewrite(-with-tombstone)?',
    older,
  );
  const added = (kind: string) => {
    const prefix = properties.take(own(`add.${kind}.prefix`)) ?? '__';
    return properties.list(own(`add.${kind}`)).map((item) => {
      const [field = '', renamed = field.replace('.', '_')] = item.split(':');
      return { field, name: prefix + renamed };
    });
  };
  return { rewritesDeletes: /^rewrite/i.test(deletes), fields: added('fields'), headers: added('headers') };
}

export function readProperties(given: Record<string, string>) {
  const properties = new Properties(given);
  const connector = properties.required('connector.class');
  const scheme = /\.(postgres|mysql|mariadb|mongodb)\w*Connector$/i.exec(connector)?.[1]?.toLowerCase();
  if (!scheme)
    invalidOption(`${connector} is not supported.`, 'Register the Spring app in place of the built-in one.');
  const isMongo = scheme === 'mongodb';
  const selection = selectionOf(
    properties,
    scheme === 'postgres' ? 'schema' : 'database',
    isMongo ? 'collection' : 'table',
  );
  const isPublicationFixed =
    properties.take('publication.autocreate.mode')?.trim().toLowerCase() === 'disabled';
  const source: SourceSettings = {
    url: isMongo ? mongoUrl(properties) : sqlUrl(scheme, properties),
    username: properties.take('database.user', 'mongodb.user'),
    password: properties.take('database.password', 'mongodb.password'),
    slot: properties.take('slot.name'),
    publication: properties.take('publication.name') ?? (isPublicationFixed ? 'dbz_publication' : undefined),
    isPublicationFixed,
    select: () => selection,
  };
  const hasSchema = (side: string) =>
    properties
      .oneOf(`${side}.converter.schemas.enable`, 'true|false', given['converter.schemas.enable'] ?? 'true')
      .toLowerCase() === 'true';
  const format: EventFormat = {
    prefix:
      properties.take('topic.prefix', 'database.server.name', 'mongodb.name') ??
      properties.required('topic.prefix'),
    wrapsKey: hasSchema('key'),
    wrapsValue: hasSchema('value'),
    skipped: properties.oneOf('skipped.operations', 'none|[cudt](, ?[cudt])*', 't').replace('none', ''),
    unwrap: unwrapOf(properties),
  };
  const copy = /^(initial|when_needed)$/i.test(
    properties.oneOf('snapshot.mode', 'initial|when_needed|never|no_data|schema_only', 'initial'),
  );
  const chunkSize = Number(properties.oneOf('incremental.snapshot.chunk.size', '[1-9]\\d*', '10000'));
  properties.take('converter.schemas.enable');
  for (const [name, value] of properties.unread)
    if (Object.hasOwn(FIXED, name)) properties.oneOf(name, FIXED[name]!, value);
    else if (!IGNORED.test(name)) invalidOption(`The property ${name} is not supported.`, REMEDY);
  return { source, format, copy, chunkSize };
}
