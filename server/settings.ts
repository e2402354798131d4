// Every setting of the server. Flags, `MILLRACE_*` variables and the reference page all come from this schema.
import * as z from 'zod';
import { SASL_MECHANISMS } from '../connectors/kafka/settings.ts';
import { parseSqlUrl, type SqlServer } from '../connectors/sql/url.ts';
import { DEFAULT_MAX_DISK_BYTES } from '../binders/embedded/disk.ts';
import { DEFAULT_DATA_DIR, DEFAULT_PORT, isLoopback, resolvePath } from '../client/local.ts';
import { DiagnosticError, suggest } from '../core/diagnostic.ts';
import { embeddedSecrets } from '../core/secrets.ts';
import { kebabCase } from '../plan/options/names.ts';
import { parseSize } from '../dsl/quantities.ts';

const toggle = z.union([z.boolean(), z.stringbool()], 'expected true or false').default(false);
const file = z.string().min(1).transform(resolvePath).optional();
const webUrl = z.url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' }).optional();
const texts = (separator: RegExp) =>
  z
    .union([z.string().transform((text) => text.split(separator)), z.array(z.string())])
    .transform((parts) => parts.map((part) => part.trim()).filter(Boolean));
const pair = z
  .string()
  .regex(/^[^=]+=/, 'expected key=value')
  .transform((text) => [text.slice(0, text.indexOf('=')).trim(), text.slice(text.indexOf('=') + 1)] as const);
const properties = z
  .union([
    texts(/\r?\n/),
    z.record(z.string(), z.string()).transform((map) => Object.entries(map).map((entry) => entry.join('='))),
  ])
  .pipe(z.array(pair))
  .transform((pairs) => Object.fromEntries(pairs))
  .prefault([])
  .meta({ repeats: true });

const settingsSchema = z.object({
  port: z.coerce
    .number()
    .int()
    .min(0)
    .max(65535)
    .default(DEFAULT_PORT)
    .describe('Port of the API. 0 takes a free one.'),
  host: z.string().min(1).default('127.0.0.1').describe('Address to listen on.'),
  publicUrl: webUrl.describe('The URL that users reach the server by, when a proxy stands in front of it.'),
  internalUrl: webUrl.describe('The URL that stages in containers reach the server by, for `task-launcher`.'),
  dataDir: z
    .string()
    .min(1)
    .transform(resolvePath)
    .prefault(DEFAULT_DATA_DIR)
    .describe("Holds the token, the SQLite database, the embedded broker and local stages' logs."),
  database: z
    .string()
    .regex(
      /^(postgres|postgresql|mysql|mariadb):\/\//,
      'expected a URL starting with postgres://, mysql:// or mariadb://',
    )
    .optional()
    .describe('A postgres://, mysql:// or mariadb:// URL, in place of SQLite. Several servers may share it.'),
  replaceServer: z
    .string()
    .optional()
    .describe(
      'The id of a server that had the database to itself, and is gone for good with its local stages.',
    ),
  workflowLog: z
    .string()
    .regex(
      /^(postgres|postgresql|mysql|mariadb|sqlite):/,
      'expected a URL starting with postgres://, mysql:// or sqlite:',
    )
    .optional()
    .describe(
      'The database in which workflows keep their log, which tasks in containers need. By default a SQLite file in the data directory.',
    ),
  leaseSeconds: z.coerce
    .number()
    .min(1)
    .max(3600)
    .default(15)
    .describe('How long servers that share a database wait for a silent leader before one takes over.'),
  platform: texts(/,/)
    .pipe(z.array(z.enum(['local', 'docker', 'kubernetes'])).min(1))
    .prefault('local')
    .describe('Where stages run. Of several, separated by commas, the first is the default.'),
  stageHost: z
    .string()
    .min(1)
    .default('127.0.0.1')
    .describe('Address that stages such as `http` listen on, or that Docker publishes them on.'),
  image: z
    .string()
    .min(1)
    .default('millrace')
    .describe('The image that runs built-in apps and `file:` modules in containers.'),
  dockerNetwork: z.string().min(1).default('bridge').describe('The Docker network that stages join.'),
  dockerBroker: z
    .string()
    .regex(/^(kafka|amqp)s?:\/\//i, 'expected a URL starting with kafka:// or amqp://')
    .optional()
    .describe("The broker's URL as Docker's stages reach it, where that differs from --broker."),
  dockerVolume: z
    .string()
    .min(2)
    .optional()
    .describe("The volume, or absolute host path, that holds stages' files. By default INSTALLATION_files."),
  dockerMounts: texts(/,/)
    .prefault([])
    .describe(
      'The volumes and host paths that streams may mount, separated by commas. Add :ro to keep one read-only.',
    ),
  dockerInstallation: z
    .string()
    .regex(/^[a-z\d][\w.-]*$/i, 'expected letters, digits, dots, dashes and underscores')
    .optional()
    .describe("Marks the server's containers as its own. By default a random name, kept in the database."),
  dockerOnStop: z
    .enum(['keep', 'drain'])
    .default('keep')
    .describe("Whether Docker's stages run on when the server is stopped, or stop until it is back."),
  kubernetesNamespace: z
    .string()
    .regex(/^[a-z\d-]{1,63}$/, 'expected small letters, digits and dashes')
    .optional()
    .describe(
      "The namespace that stages run in. By default that of the server's pod, or of the current context.",
    ),
  kubernetesAllow: texts(/,/)
    .pipe(
      z.array(
        z
          .string()
          .regex(
            /^(secret|configmap|pvc|serviceaccount)\/(?=.)[a-z\d.-]*\*?$/,
            'expected secret/NAME, configmap/NAME, pvc/NAME or serviceaccount/NAME',
          ),
      ),
    )
    .prefault([])
    .describe('What streams may mount or refer to, such as `secret/db-login,pvc/archive-*`.'),
  kubernetesProperty: properties.describe(
    'A deployer property for every pod, such as `image-pull-secret=registry`. Repeat the flag; in the variable, write one a line.',
  ),
  mavenRepository: texts(/\s+/)
    .pipe(z.array(z.url({ protocol: /^https?$/, error: 'expected https://[user:password@]host/path' })))
    .prefault('https://repo.maven.apache.org/maven2')
    .meta({ repeats: true })
    .describe(
      'https://[user:password@]host/path, where `maven://` apps are looked for. Repeat the flag to ask several in order; in the variable, put spaces between them.',
    ),
  mavenLocalRepository: z
    .string()
    .min(1)
    .transform(resolvePath)
    .prefault('~/.m2/repository')
    .describe("Maven's own folder on this machine, which is asked first and never written to."),

  broker: z
    .string()
    .optional()
    .describe(
      'kafka[s]://[user:password@]host:port[,host:port] or amqp[s]://…, in place of the embedded broker.',
    ),
  brokerMaxDisk: z
    .string()
    .transform(parseSize)
    .pipe(z.number('expected a size such as 50GB').min(1024 ** 2, 'expected at least 1MB'))
    .optional()
    .describe(
      `The size, such as 50GB, at which the embedded broker holds producers back. ${DEFAULT_MAX_DISK_BYTES / 1024 ** 3}GB unless set.`,
    ),
  replication: z.coerce
    .number()
    .int()
    .min(1)
    .optional()
    .describe('Copies of each topic or quorum queue that is created.'),
  noProvision: toggle.describe('Create nothing on the broker, and name what is missing.'),
  brokerSaslMechanism: z
    .enum(SASL_MECHANISMS)
    .optional()
    .describe("How to log in to Kafka. All but aws-msk-iam take the broker URL's user and password."),
  brokerTlsCa: file.describe("PEM file of the authority that signed the broker's certificate."),
  brokerTlsCert: file.describe('PEM file of a client certificate for the broker.'),
  brokerTlsKey: file.describe("PEM file of that certificate's key."),
  wire: z
    .enum(['packed', 'plain'])
    .default('packed')
    .describe("Form of a stream's own links: many messages to a broker record, or one."),
  appProperty: properties.describe(
    'A key=value for every app of every stream. Repeat the flag; in the variable, write one a line.',
  ),

  maxTasks: z.coerce
    .number()
    .int()
    .min(1)
    .max(1000)
    .default(20)
    .describe('Task runs at once on each platform. Further launches wait in a queue.'),
  taskHistoryDays: z.coerce
    .number()
    .positive()
    .max(100_000)
    .default(30)
    .describe('How long task executions and their logs are kept after they end.'),
  taskDatabase: z
    .string()
    .regex(
      /^(jdbc:)?(postgres|postgresql|mysql|mariadb):\/\//,
      'expected a URL starting with postgres://, mysql:// or mariadb://',
    )
    .optional()
    .describe(
      'A postgres://, mysql:// or mariadb:// URL, with its account, that Spring tasks get as their datasource.',
    ),
  taskJdbcUrl: z
    .string()
    .regex(/^jdbc:(postgresql|mysql|mariadb):/, 'expected jdbc:postgresql:…, jdbc:mysql:… or jdbc:mariadb:…')
    .refine((url) => embeddedSecrets(url).length === 0, 'expected a URL without a password')
    .optional()
    .describe("The task database's URL as tasks reach it, where that differs, as it may in a container."),
  smtpUrl: z
    .url({ protocol: /^smtps?$/, error: 'expected an smtp:// or smtps:// URL' })
    .optional()
    .describe("smtp[s]://[user:password@]host[:port] of the mail server for tasks' callbacks."),
  mailFrom: z.string().includes('@').optional().describe('The sender of that mail.'),

  token: z
    .string()
    .trim()
    .regex(/^[!-~]+$/, 'expected ASCII characters without spaces')
    .optional()
    .meta({ variableOnly: true })
    .describe('The admin token, in place of the one that the first start writes to the data directory.'),
  secretKey: z
    .string()
    .trim()
    .min(32)
    .optional()
    .meta({ variableOnly: true })
    .describe(
      '32 or more random characters that encrypt stored secrets, in place of the key in the data directory.',
    ),
  noAuth: toggle.describe('Ask for no token. Works only on a loopback address.'),
  tlsCert: file.describe('PEM file of the certificate chain. With it, the API is served over HTTPS.'),
  tlsKey: file.describe("PEM file of that certificate's key."),
  oidcIssuer: webUrl.describe('Also accept bearer tokens from this OpenID Connect issuer.'),
  oidcAudience: z.string().min(1).optional().describe('The `aud` that such a token must name.'),
  oidcRolesClaim: z
    .string()
    .min(1)
    .default('roles')
    .describe('The claim that lists roles, such as `groups`, `scope` or `realm_access.roles`.'),
  oidcRolePrefix: z
    .string()
    .default('millrace.')
    .describe('What precedes `view`, `deploy` or `admin` in that claim.'),

  otlpEndpoint: webUrl.describe('Base URL of an OTLP/HTTP collector that stages send traces to.'),
  zipkinEndpoint: webUrl.describe('Base URL of a Zipkin server that stages send traces to.'),
  logLevel: z
    .enum(['trace', 'debug', 'info', 'warn', 'error', 'silent'])
    .default('info')
    .describe('How much the server logs. `debug` adds a line for each request.'),
});

export type Settings = z.output<typeof settingsSchema>;
/** Any value may also be text, as it comes from a flag or a variable. */
export type SettingsInput = { [Key in keyof Settings]?: z.input<typeof settingsSchema>[Key] | string };

export interface SettingInfo {
  key: keyof Settings;
  /** Absent for a credential, since a command line is visible to every user of the machine. */
  flag?: string;
  variable: string;
  description: string;
  /** A `switch` takes no value, and a `repeated` flag may be given many times. */
  kind: 'switch' | 'value' | 'repeated';
  choices?: string[];
  default?: string;
}

const variableOf = (key: string) => `MILLRACE_${kebabCase(key).replaceAll('-', '_').toUpperCase()}`;

export function describeSettings(): SettingInfo[] {
  return Object.entries(settingsSchema.shape).map(([key, schema]) => {
    const json = z.toJSONSchema(schema, { io: 'input' });
    const fallback = key.startsWith('no') ? undefined : json.default;
    return {
      key: key as keyof Settings,
      flag: json.variableOnly ? undefined : `--${kebabCase(key)}`,
      variable: variableOf(key),
      description: json.description ?? '',
      kind: key.startsWith('no') ? 'switch' : json.repeats ? 'repeated' : 'value',
      choices: json.enum?.map(String),
      default: typeof fallback === 'string' || typeof fallback === 'number' ? String(fallback) : undefined,
    };
  });
}

/** An empty variable counts as unset, since Compose passes an unset variable on as an empty one. */
export function settingsFromEnvironment(env: NodeJS.ProcessEnv): SettingsInput {
  const entries = Object.keys(settingsSchema.shape).map((key) => [key, env[variableOf(key)]] as const);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

export function invalidSetting(key: string, message: string, remedy: string): DiagnosticError {
  const { flag, variable } = describeSettings().find((setting) => setting.key === key) ?? {};
  const subject = flag ? `${flag} (${variable})` : variable;
  return new DiagnosticError({ code: 'invalid-setting', subject, message, remedy });
}

const PAIRED = [
  ['smtpUrl', 'mailFrom'],
  ['tlsCert', 'tlsKey'],
  ['brokerTlsCert', 'brokerTlsKey'],
  ['oidcIssuer', 'oidcAudience'],
] as const;

function accountIn(key: 'database' | 'taskDatabase', url: string): string {
  try {
    const { kind, host, port, user } = parseSqlUrl(url) as SqlServer;
    return [kind, isLoopback(host) ? 'localhost' : host.toLowerCase(), port, user].join(' ');
  } catch (cause) {
    throw cause instanceof DiagnosticError ? invalidSetting(key, cause.message, cause.remedy) : cause;
  }
}

function checkTaskDatabase({ database, taskDatabase, taskJdbcUrl }: Settings): void {
  if (taskJdbcUrl && !taskDatabase)
    throw invalidSetting('taskJdbcUrl', 'It needs the task database.', 'Give --task-database as well.');
  if (!taskDatabase) return;
  const account = accountIn('taskDatabase', taskDatabase);
  if (database && accountIn('database', database) === account)
    throw invalidSetting(
      'taskDatabase',
      'It has the account of --database, with which any task could make itself an API token.',
      "Create an account for tasks that cannot read the server's database.",
    );
}

export function parseSettings(input: SettingsInput): Settings {
  const known = Object.keys(settingsSchema.shape);
  const unknown = Object.keys(input).find((key) => !known.includes(key));
  if (unknown) throw invalidSetting(unknown, `There is no setting "${unknown}".`, suggest(unknown, known));

  const { data: settings, error } = settingsSchema.safeParse(input);
  if (!settings) {
    const [issue] = error.issues;
    throw invalidSetting(String(issue?.path[0]), `${issue?.message}.`, 'See `millrace server --help`.');
  }
  for (const [first, second] of PAIRED) {
    if (!settings[first] === !settings[second]) continue;
    const [given, missing] = settings[first] ? [first, second] : [second, first];
    throw invalidSetting(given, `It needs --${kebabCase(missing)} as well.`, 'Give both or neither.');
  }
  checkTaskDatabase(settings);
  const issuer = settings.oidcIssuer && new URL(settings.oidcIssuer);
  if (issuer && issuer.protocol !== 'https:' && !isLoopback(issuer.hostname)) {
    throw invalidSetting(
      'oidcIssuer',
      'Keys fetched over plain HTTP could be forged.',
      'Give its https:// URL.',
    );
  }
  const hosts = [settings.host, ...(settings.publicUrl ? [new URL(settings.publicUrl).hostname] : [])];
  const exposed = hosts.find((host) => !isLoopback(host));
  if (settings.noAuth && exposed) {
    throw invalidSetting(
      'noAuth',
      `Anyone who can reach ${exposed} could run code on this machine.`,
      'Stay on a loopback address, or use a token.',
    );
  }
  return settings;
}
