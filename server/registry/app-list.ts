// Lists of apps to register, as lines of `type.name=uri`.
import { createReadStream, statSync } from 'node:fs';
import { appType } from '../../client/schemas/apps.ts';
import { getText, readText, refused } from '../../deploy/artifacts/http.ts';
import { DiagnosticError, suggest } from '../../core/diagnostic.ts';
import { type AppSource, existingFile } from './readers.ts';
import { invalidUri, parseAppUri } from './uri.ts';

const MAX_LIST_BYTES = 1024 ** 2;
const MAX_APPS = 2000;
const FETCH_TIMEOUT_MS = 30_000;
/** Matches an entry, but not a title or a comment. As in any properties file, `:` or a space may replace `=`. */
const ENTRY = /^(?![#!])([^=:\s]+(?=\s*=)|(?:source|processor|sink|task|app)\.[^=:\s]+)\s*[=:]?\s*(.*)$/is;
const KEY = /^(?<type>[^.]*)\.(?<name>.+?)(?:\.(?<detail>metadata|bootVersion))?$/;

const invalidList = (message: string, remedy: string, line?: number) =>
  new DiagnosticError({
    code: 'invalid-app-list',
    message,
    remedy,
    subject: line ? `line ${line}` : undefined,
  });

export function parseAppList(text: string): AppSource[] {
  const apps = new Map<string, AppSource>();
  const latest = new Map<string, AppSource>();
  const metadata = new Map<string, string>();
  const bootVersions = new Map<string, string>();
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    // Java escapes colons and equals signs when it writes a properties file.
    const [, key, uri] = ENTRY.exec(line.replace(/\\([:=])/g, '$1').trim()) ?? [];
    if (key === undefined || uri === undefined) continue;

    const { type: typed = '', name = '', detail } = KEY.exec(key)?.groups ?? {};
    const { data: type } = appType.safeParse(typed.toLowerCase());
    if (!type)
      throw invalidList('The key is not of the form type.name.', suggest(typed, appType.options), index + 1);
    const id = `${type}:${name}`;
    if (detail === 'bootVersion') {
      bootVersions.set(id, uri);
      continue;
    }
    const previous = latest.get(id);
    if (detail) {
      // It belongs to the version above it, or else to the one below.
      if (previous && !previous.metadataUri) previous.metadataUri = uri;
      else metadata.set(id, uri);
      continue;
    }
    const app = { type, name, uri, version: versionOf(uri, index + 1), metadataUri: metadata.get(id) };
    metadata.delete(id);
    latest.set(id, app);
    apps.set(`${id}:${app.version}`, app);
  }
  if (apps.size === 0)
    throw invalidList(
      'The list names no app.',
      'Write lines like source.http=docker:repo/image:tag, in UTF-8.',
    );
  if (apps.size > MAX_APPS)
    throw invalidList(`The list names more than ${MAX_APPS} apps.`, 'Import it in parts.');
  return [...apps.values()].map((app) => ({
    ...app,
    bootVersion: bootVersions.get(`${app.type}:${app.name}`),
  }));
}

function versionOf(uri: string, line: number): string {
  try {
    return parseAppUri(uri).version;
  } catch (error) {
    throw error instanceof DiagnosticError ? invalidList(error.message, error.remedy, line) : error;
  }
}

async function download(uri: string, exposed: readonly string[]): Promise<string> {
  if (uri.startsWith('file:')) {
    const file = existingFile(uri, exposed);
    if (statSync(file).isFile()) return readText(createReadStream(file), MAX_LIST_BYTES, uri);
  } else if (/^https?:\/\//.test(uri) && URL.canParse(uri)) {
    const text = await getText(uri, MAX_LIST_BYTES, AbortSignal.timeout(FETCH_TIMEOUT_MS));
    if (text === undefined) throw refused(uri, 404);
    return text;
  }
  throw invalidUri(uri, 'is not the URI of a list', 'Give the file:// or https:// URI of a file.');
}

export async function loadAppList(
  { uri, apps }: { uri?: string; apps?: string },
  exposed: readonly string[],
): Promise<AppSource[]> {
  if (!uri === !apps)
    throw invalidList('A list comes either as `uri` or as `apps`.', 'Give exactly one of them.');
  return parseAppList(uri ? await download(uri, exposed) : (apps ?? ''));
}
