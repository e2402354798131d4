// How the manifest of each kind of artifact is read.
import { existsSync } from 'node:fs';
import { pathOf } from '../../deploy/artifacts/file.ts';
import { fetchJar } from '../../deploy/artifacts/jar.ts';
import { installPackage } from '../../deploy/artifacts/npm.ts';
import { APPS_LABEL, appsOfLabel, MISSING_IMAGE } from '../../deploy/image-label.ts';
import { DiagnosticError, suggest } from '../../core/diagnostic.ts';
import type { AppManifest, AppType } from '../../plan/manifest.ts';
import { inspectModule } from '../../runtime/modules/inspect.ts';
import { builtinManifests, builtinUri } from '../../runtime/modules/installation.ts';
import { refuseExposed } from '../exposure.ts';
import { isStandardSpringImage, labelsOfImage, type ReadContext } from './image.ts';
import { manifestFromJar, manifestFromLabel, SPRING_LABEL } from './spring-metadata.ts';
import { maskUri } from '../../core/secrets.ts';
import { type ArtifactKind, invalidUri, parseAppUri } from './uri.ts';

export interface AppSource {
  type: AppType;
  name: string;
  /** By default, the one that the URI names. */
  version?: string;
  uri: string;
  metadataUri?: string;
  bootVersion?: string;
}

type Reader = (source: AppSource, context: ReadContext) => Promise<AppManifest>;

/** The path of a `file:` URI, which must exist on the server's machine. */
export function existingFile(uri: string, exposed: ReadContext['exposed']): string {
  const url = URL.parse(uri);
  const file = url?.host === '' && !/%2f/i.test(uri) && pathOf(uri);
  if (file) refuseExposed(uri, exposed);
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

const readModule: Reader = async (source, { exposed }) =>
  choose(source, await inspectModule(existingFile(source.uri, exposed)));

const readImage: Reader = async (source, context) => {
  const labels = await labelsOfImage(source.uri, context);
  const own = labels[APPS_LABEL];
  return own ? choose(source, appsOfLabel(source.uri, own)) : manifestFromLabel(source, labels[SPRING_LABEL]);
};

const readPackage: Reader = async (source, context) =>
  choose(source, await inspectModule(await installPackage(source.uri, context)));

const readJar: Reader = async (source, context) => {
  const uri = source.metadataUri || source.uri;
  const jar = uri.startsWith('file:') ? existingFile(uri, context.exposed) : await fetchJar(uri, context);
  return manifestFromJar(source, jar, maskUri(uri));
};

const READERS: Record<ArtifactKind, Reader> = {
  builtin: readBuiltin,
  module: readModule,
  jar: readJar,
  maven: readJar,
  docker: readImage,
  npm: readPackage,
};

const isJar = (kind: ArtifactKind) => kind === 'jar' || kind === 'maven';

/** The kind of artifact to read. With a `metadata-uri`, a Spring image is read from that jar instead. */
function readerKind({ uri, metadataUri }: AppSource): ArtifactKind {
  const { kind } = parseAppUri(uri);
  if (!metadataUri) return kind;
  if (isJar(parseAppUri(metadataUri).kind)) return kind === 'docker' ? 'jar' : kind;
  throw invalidUri(metadataUri, 'is no jar of metadata', 'Give a maven://, https: or file: URI of a jar.');
}

export const readManifest: Reader = (source, context) => READERS[readerKind(source)](source, context);

/** Reads the manifest, unless that would download a jar or, within a list of apps, install a package. */
export async function readOrDefer(
  source: AppSource,
  context: ReadContext,
  inList: boolean,
): Promise<AppManifest> {
  const { name, type, uri, metadataUri } = source;
  const kind = readerKind(source);
  if (uri.startsWith('file:')) existingFile(uri, context.exposed);
  const isDeferred = isJar(kind) ? !(metadataUri || uri).startsWith('file:') : kind === 'npm' && inList;
  const unread = { name, type, description: '', foreign: kind !== 'npm', unread: true };
  if (isDeferred || (kind === 'docker' && isStandardSpringImage(uri))) return unread;
  return readManifest(source, context).catch((error: unknown) => {
    // An image may be pushed between its registration and its first use. Only then is it known whose app it holds.
    if (error instanceof DiagnosticError && error.code === MISSING_IMAGE)
      return { ...unread, foreign: false };
    throw error;
  });
}
