// Turns a connection into the options of Spark's JDBC source. The password is an option, and never part of SQL or a URL.
import type { SqlServer, TlsMode } from '../../../connectors/sql/url.ts';
import { problem } from '../../problem.ts';

const MYSQL_TLS: Record<TlsMode, string> = {
  disable: 'DISABLED',
  prefer: 'PREFERRED',
  require: 'REQUIRED',
  'verify-ca': 'VERIFY_CA',
  'verify-full': 'VERIFY_IDENTITY',
};

export function jdbcOptions(server: SqlServer): Record<string, string | undefined> {
  const { kind, host, port, database = '', user, password, tls, ca } = server;
  if (
    host.startsWith('/') ||
    server.cert ||
    server.key ||
    (ca && (kind === 'mysql' || ca.includes('-----BEGIN')))
  )
    throw problem(
      'wrong-connection',
      "Spark cannot use this connection's socket or certificates.",
      "Connect over TCP with a password, and add a private authority to the trust store of Spark's JVMs.",
    );
  const place = `//${host.includes(':') ? `[${host}]` : host}:${port}/${encodeURIComponent(database)}`;
  if (kind === 'mysql')
    return {
      url: `jdbc:mysql:${place}`,
      driver: 'com.mysql.cj.jdbc.Driver',
      user,
      password,
      sslMode: MYSQL_TLS[tls],
      allowPublicKeyRetrieval: String(server.allowPublicKeyRetrieval ?? false),
      connectionTimeZone: '+00:00',
      forceConnectionTimeZoneToSession: 'true',
      tinyInt1isBit: 'false',
      yearIsDateType: 'false',
      rewriteBatchedStatements: 'true',
      // The driver's sign for streaming a result.
      fetchsize: String(-(2 ** 31)),
    };
  return {
    url: `jdbc:postgresql:${place}`,
    driver: 'org.postgresql.Driver',
    user,
    password,
    sslmode: tls,
    sslrootcert: ca,
    sslfactory: tls.startsWith('verify') && !ca ? 'org.postgresql.ssl.DefaultJavaSSLFactory' : undefined,
    currentSchema: server.schema,
    options: server.options,
    ApplicationName: server.application,
    // Lets the server read text as the type of its column.
    stringtype: 'unspecified',
    reWriteBatchedInserts: 'true',
    fetchsize: '10000',
  };
}
