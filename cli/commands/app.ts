import { fileURLToPath, pathToFileURL } from 'node:url';
import type { AppDetails, AppId, AppRegistration, Client } from '../../client/index.ts';
import { resolvePath } from '../../client/local.ts';
import { DiagnosticError, suggest } from '../../core/diagnostic.ts';
import { APP_TYPES } from '../../plan/catalog.ts';
import type { AppType } from '../../plan/manifest.ts';
import { command, option } from '../command.ts';
import { UsageError } from '../exit.ts';
import { counted, fields, paragraphs, table } from '../output.ts';
import { newApp } from '../run/new-app.ts';

const APP = {
  name: "The app's name, or type:name.",
  'type?': 'Needed when apps of two types share the name.',
};
const VERSION = option('--version <version>', 'By default, the default version.');

type Named = { name: string; type?: string; version?: string };

function typeOf(text: string): AppType {
  const type = APP_TYPES.find((known) => known === text.toLowerCase());
  if (type) return type;
  throw new UsageError(`"${text}" is not a type of app.`, suggest(text, APP_TYPES));
}

async function identify({ name: typed, type: given, version }: Named, client: Client): Promise<AppId> {
  const [, type = given, name = typed] = /^(?:([^:]+):)?(.*)$/.exec(typed) ?? [];
  if (type !== undefined) return { type: typeOf(type), name, version };
  const apps = await client.apps.list();
  const [only, other] = new Set(apps.filter((app) => app.name === name).map((app) => app.type));
  if (other)
    throw new UsageError(
      `"${name}" is a ${only} and a ${other}.`,
      `Write ${only}:${name} or ${other}:${name}.`,
    );
  if (only) return { type: only, name, version };
  const remedy = suggest(name, [...new Set(apps.map((app) => app.name))]);
  throw new DiagnosticError({ code: 'unknown-app', message: `No app is called "${name}".`, remedy });
}

/** A plain path stands for its `file:` URI. */
const uriOf = (text: string) =>
  /^[a-z][a-z0-9+.-]+:/i.test(text) ? text : pathToFileURL(resolvePath(text)).href;

function appTable(apps: AppRegistration[], whenEmpty: string): string {
  const versionOf = (app: AppRegistration) => `${app.version}${app.defaultVersion ? '' : ' (not default)'}`;
  return table(
    apps.toSorted(
      (a, b) => APP_TYPES.indexOf(a.type) - APP_TYPES.indexOf(b.type) || a.name.localeCompare(b.name),
    ),
    {
      TYPE: (app) => app.type,
      NAME: (app) => app.name,
      VERSION: versionOf,
      DESCRIPTION: (app) => app.description || app.uri,
    },
    whenEmpty,
  );
}

function describeApp(app: AppDetails, exhaustive?: boolean): string {
  const defaultOf = ({ required, defaultValue }: AppDetails['options'][number]) =>
    required
      ? '(required)'
      : typeof defaultValue === 'string'
        ? defaultValue
        : JSON.stringify(defaultValue ?? undefined);
  return paragraphs(
    fields({
      App: `${app.type}:${app.name}`,
      Description: app.description,
      Version: app.version,
      URI: app.uri,
      Example: app.manifest.example,
    }),
    table(
      app.options,
      {
        OPTION: ({ id, name }) => `--${exhaustive ? id : name}`,
        TYPE: ({ type }) => type,
        DEFAULT: defaultOf,
        DESCRIPTION: ({ description }) => description,
      },
      'It declares no options.',
    ),
  );
}

export const commands = [
  newApp,
  command<{ id?: string }>({
    path: 'app list',
    summary: 'List the registered apps.',
    operands: { 'id?': 'Only this type, name, or type:name.' },
    examples: ['millrace app list', 'millrace app list sink'],
    async run({ id }, { client, show }) {
      const apps = (await client.apps.list()).filter(({ type, name }) =>
        [undefined, type, name, `${type}:${name}`].includes(id),
      );
      show(apps, appTable(apps, 'No app matches.'));
    },
  }),
  command<Named & { exhaustive?: boolean }>({
    path: 'app info',
    summary: 'Show an app and its options.',
    operands: APP,
    options: [VERSION, option('--exhaustive', "Show the options' full names.")],
    examples: ['millrace app info transform', 'millrace app info --name file --type sink'],
    async run(options, { client, show }) {
      const app = await client.apps.get(await identify(options, client));
      show(app, describeApp(app, options.exhaustive));
    },
  }),
  command<
    Required<Omit<Named, 'version'>> & {
      uri: string;
      version?: string;
      metadataUri?: string;
      bootVersion?: string;
      force?: boolean;
    }
  >({
    path: 'app register',
    summary: 'Register an app, or another version of one.',
    operands: {
      name: 'What definitions call it.',
      type: `One of ${APP_TYPES.join(', ')}.`,
      uri: "Its URI, or the path of a module on the server's machine.",
    },
    options: [
      option('--version <version>', 'By default, the one in the URI.'),
      option('--metadata-uri <uri>', 'Where its options are described.'),
      option('--bootVersion <version>', "Of a Spring task's image.").choices(['2', '3', '4']),
      option('--force', 'Replace that version if it exists.'),
    ],
    examples: ['millrace app register threshold processor ./threshold.js --version 1.0.0'],
    async run({ name, type, uri, version, metadataUri, bootVersion, force }, { client, show }) {
      const app = { name, type: typeOf(type), version, uri: uriOf(uri) };
      await client.apps.register({
        ...app,
        metadataUri: metadataUri && uriOf(metadataUri),
        bootVersion,
        force,
      });
      show(app, `Registered ${app.type}:${name}.`);
    },
  }),
  command<{ uri: string; local: string | boolean; force?: boolean }>({
    path: 'app import',
    summary: 'Register a list of apps, written as type.name=uri lines.',
    operands: { uri: "The list's path or URL." },
    options: [
      option('--local [boolean]', 'With false, the server reads a file: URI from its own disk.'),
      option('--force', 'Replace the versions that exist.'),
    ],
    examples: ['millrace app import apps.properties'],
    async run({ uri, local, force }, { client, show }) {
      const isHere = uri === '-' || (uriOf(uri).startsWith('file:') && local !== 'false');
      const { readText } = await import('../files.ts');
      const list = isHere
        ? { apps: await readText(uri.startsWith('file:') ? fileURLToPath(uri) : uri) }
        : { uri: uriOf(uri) };
      const apps = await client.apps.import({ ...list, force });
      show(apps, paragraphs(appTable(apps, ''), `Registered ${counted(apps.length, 'app')}.`));
    },
  }),
  command<{ module: string }>({
    path: 'app label',
    summary: "Print the label that describes a module's apps, for the image that holds it.",
    operands: { module: 'Its path.' },
    offline: true,
    examples: ['docker build --label "$(millrace app label threshold.ts)" -t threshold:1.0.0 .'],
    async run({ module }, { show }) {
      const { inspectModule } = await import('../../runtime/modules/inspect.ts');
      const { APPS_LABEL, appsLabel } = await import('../../deploy/image-label.ts');
      const label = appsLabel(await inspectModule(resolvePath(module)));
      show({ [APPS_LABEL]: label }, `${APPS_LABEL}=${label}`);
    },
  }),
  command<{ id: string; version: string }>({
    path: 'app default',
    summary: 'Choose the version that streams get unless they name one.',
    operands: { id: 'type:name.', version: 'A registered version.' },
    examples: ['millrace app default processor:threshold 1.1.0'],
    async run({ id, version }, { client, show }) {
      const app = { ...(await identify({ name: id }, client)), version };
      await client.apps.setDefault(app);
      show(app, `The default version of ${app.type}:${app.name} is ${version}.`);
    },
  }),
  command<Named>({
    path: 'app unregister',
    summary: 'Unregister one version of an app.',
    operands: APP,
    options: [VERSION],
    examples: ['millrace app unregister processor:threshold --version 1.0.0'],
    async run(options, { client, show }) {
      const app = await identify(options, client);
      await client.apps.unregister(app);
      show(app, `Unregistered ${app.type}:${app.name}.`);
    },
  }),
  command({
    path: 'app all unregister',
    summary: 'Unregister every app that is not in use.',
    examples: ['millrace app all unregister'],
    async run(_options, { client, show }) {
      await client.apps.unregisterAll();
      const remaining = await client.apps.list();
      show(remaining, `Unregistered the apps that are not in use, which leaves ${remaining.length}.`);
    },
  }),
];
