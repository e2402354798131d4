import { isUtf8 } from 'node:buffer';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { unavailable } from './context.ts';

/** The path of a `file:` URI. A `%` that starts no escape of UTF-8 is taken as it was typed. */
export const pathOf = (uri: string) =>
  fileURLToPath(
    uri.replace(/(?:%[\da-f]{2})+|%/gi, (escapes) =>
      escapes !== '%' && isUtf8(Buffer.from(escapes.replaceAll('%', ''), 'hex'))
        ? escapes
        : escapes.replaceAll('%', '%25'),
    ),
  );

export function existingPath(uri: string): string {
  const path = pathOf(uri);
  if (existsSync(path)) return path;
  throw unavailable(`The app's file ${path} does not exist.`, 'Put it back, or register the app again.');
}
