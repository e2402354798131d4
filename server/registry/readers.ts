// How the manifest of each kind of artifact is read.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { suggest } from '../../dsl/diagnostic.ts';
import type { AppManifest, AppType } from '../../plan/manifest.ts';
import { inspectModule } from '../../sdk/inspect.ts';
import { builtinManifests, builtinUri } from './builtins.ts';
import { type ArtifactKind, invalidUri, parseAppUri } from './uri.ts';

export interface AppSource {
  type: AppType;
  name: string;
  /** By default, the one that the URI names. */
  version?: string;
  uri: string;
  metadataUri?: string;
}

type Reader = (source: AppSource) => Promise<AppManifest>;

/** The path of a `file:` URI, which must exist on the server's machine. */
export function existingFile(uri: string): string {
  const url = URL.parse(uri);
  const file =
    url?.host === '' && !/%2f/i.test(uri) && fileURLToPath(uri.replace(/%(?![\da-f]{2})/gi, '%25'));
  if (file && existsSync(file)) return file;
  throw invalidUri(
    uri,
    "is no file on the server's machine",
    'Give its whole path there, as in file:///home/me/app.ts.',
  );
}

function choose({ type, name, uri }: AppSource, offered: AppManifest[]): AppManifest {
  const ofType = offered.filter((manifest) => manifest.type === type);
  const chosen = ofType.length === 1 ? ofType[0] : ofType.find((manifest) => manifest.name === name);
  if (chosen) return chosen;
  const listed = offered.map((manifest) => `the ${manifest.type} "${manifest.name}"`).join(', ');
  throw invalidUri(
    uri,
    `holds no ${type} "${name}"`,
    listed ? `It holds ${listed}.` : 'Export an app from it.',
  );
}

const readBuiltin: Reader = async (source) => {
  const all = builtinManifests();
  const manifest = all.find((manifest) => builtinUri(manifest) === source.uri);
  if (manifest) return choose(source, [manifest]);
  throw invalidUri(source.uri, 'is not a built-in app', suggest(source.uri, all.map(builtinUri)));
};

const readModule: Reader = async (source) => choose(source, await inspectModule(existingFile(source.uri)));

/** Registers without reaching the artifact. Its options are unknown, so all are passed through. */
const assumeForeign: Reader = async ({ name, type }) => ({ name, type, description: '', foreign: true });

const READERS: Record<ArtifactKind, Reader> = {
  builtin: readBuiltin,
  module: readModule,
  jar: assumeForeign,
  maven: assumeForeign,
  docker: assumeForeign,
  npm: assumeForeign,
};

export const readManifest: Reader = (source) => READERS[parseAppUri(source.uri).kind](source);
