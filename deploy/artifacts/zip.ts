import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import yauzl, { type ZipFile } from 'yauzl';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';

const MAX_LIBRARY_BYTES = 256 * 1024 ** 2;
const MAX_TEXT_BYTES = 32 * 1024 ** 2;
const END_RECORD_BYTES = 22;
const END_SIGNATURE = 0x06054b50;
const LIBRARY = /^(BOOT-INF\/|WEB-INF\/)?lib\/[^/]+\.jar$/;

const notAJar = (name: string, error: unknown) =>
  new DiagnosticError({
    code: 'not-a-jar',
    message: `${name} cannot be read as a jar: ${describeError(error).replace(/\.$/, '')}.`,
    remedy: 'Check that the URI names the jar itself, and that the jar is whole.',
  });

/**
 * An executable Spring Boot jar starts with a launch script, which its offsets may not count. Java finds the start
 * of the archive from the record at its end, and so do we.
 */
async function uncountedPrefix(path: string): Promise<number> {
  const { size } = await stat(path);
  const end = await buffer(createReadStream(path, { start: Math.max(0, size - END_RECORD_BYTES) }));
  if (end.length < END_RECORD_BYTES || end.readUInt32LE(0) !== END_SIGNATURE) return 0;
  const directoryEnd = end.readUInt32LE(12) + end.readUInt32LE(16);
  const prefix = size - END_RECORD_BYTES - directoryEnd;
  // The records of Zip64 would look like a prefix.
  return prefix > 0 && String(await buffer(createReadStream(path, { end: 1 }))) === '#!' ? prefix : 0;
}

export async function openZip(path: string, name: string): Promise<ZipFile> {
  try {
    const prefix = await uncountedPrefix(path);
    return await (prefix > 0
      ? yauzl.fromBufferPromise((await readFile(path)).subarray(prefix))
      : yauzl.openPromise(path, { autoClose: false }));
  } catch (error) {
    throw notAJar(name, error);
  }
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
