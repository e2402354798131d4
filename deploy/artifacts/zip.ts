import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import yauzl, { type ZipFile } from 'yauzl';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';

const MAX_LIBRARY_BYTES = 256 * 1024 ** 2;
const MAX_TEXT_BYTES = 32 * 1024 ** 2;
const LIBRARY = /^(BOOT-INF\/|WEB-INF\/)?lib\/[^/]+\.jar$/;

const notAJar = (name: string, error: unknown) =>
  new DiagnosticError({
    code: 'not-a-jar',
    message: `${name} cannot be read as a jar: ${describeError(error).replace(/\.$/, '')}.`,
    remedy: 'Check that the URI names the jar itself, and that the jar is whole.',
  });

export function openZip(path: string, name: string): Promise<ZipFile> {
  return yauzl.openPromise(path, { autoClose: false }).catch((error) => Promise.reject(notAJar(name, error)));
}

export interface JarText {
  path: string;
  text: string;
  /** Found in a jar inside the jar. */
  inLibrary: boolean;
}

/** The files of a jar whose paths match, with those of the libraries that a Spring Boot jar holds. */
export async function textsInJar(jar: string, name: string, wanted: RegExp): Promise<JarText[]> {
  const found: JarText[] = [];
  let bytes = 0;
  async function search(zip: ZipFile, inLibrary: boolean): Promise<void> {
    for await (const entry of zip.eachEntry()) {
      const { fileName: path, uncompressedSize } = entry;
      const content = async () => buffer(await zip.openReadStreamPromise(entry));
      if (wanted.test(path)) {
        bytes += uncompressedSize;
        if (bytes > MAX_TEXT_BYTES) throw new Error(`its metadata is over ${MAX_TEXT_BYTES / 1024 ** 2} MiB`);
        found.push({ path, text: new TextDecoder().decode(await content()), inLibrary });
      } else if (!inLibrary && LIBRARY.test(path) && uncompressedSize <= MAX_LIBRARY_BYTES) {
        await search(await yauzl.fromBufferPromise(await content()), true);
      }
    }
  }
  const zip = await openZip(jar, name);
  try {
    await search(zip, false);
    return found;
  } catch (error) {
    throw notAJar(name, error);
  } finally {
    zip.close();
  }
}

/** The file names of a Spring Boot jar's libraries, and those of its own files that match. No library is opened. */
export async function outlineOfJar(jar: string, wanted: RegExp) {
  const libraries: string[] = [];
  const files: Omit<JarText, 'inLibrary'>[] = [];
  const zip = await openZip(jar, basename(jar));
  try {
    for await (const entry of zip.eachEntry()) {
      const { fileName: path, uncompressedSize } = entry;
      if (LIBRARY.test(path)) libraries.push(basename(path));
      else if (wanted.test(path) && uncompressedSize <= MAX_TEXT_BYTES)
        files.push({
          path,
          text: new TextDecoder().decode(await buffer(await zip.openReadStreamPromise(entry))),
        });
    }
    return { libraries, files };
  } finally {
    zip.close();
  }
}
