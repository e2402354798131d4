// Which file the sink writes.
import { tmpdir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { type Compression, compressedName } from '../../../formats/compression/index.ts';
import { type Message, messageText } from '../../../sdk/index.ts';
import { resolveWithin } from '../../../sdk/kit/files/index.ts';
import { directoryExpression, leadingLiterals } from './directory-expression.ts';

export const MODES = ['APPEND', 'REPLACE', 'FAIL', 'IGNORE'] as const;
const DEFAULT_NAME = 'file-consumer';

type Target = Partial<
  Record<'path' | 'directory' | 'directoryExpression' | 'name' | 'nameExpression' | 'suffix', string>
> & { compression?: Compression };

function withDefaults({
  directory = join(tmpdir(), DEFAULT_NAME),
  name = DEFAULT_NAME,
  suffix = '',
}: Target) {
  return { directory, name, suffix: suffix.replace(/^(?=[^.])/, '.') };
}

/** Undefined if each message chooses its own file. */
export function fixedPath(target: Target): string | undefined {
  if (target.path) return resolve(target.path);
  const { directory, name, suffix } = withDefaults(target);
  return target.directoryExpression || target.nameExpression
    ? undefined
    : resolve(directory, compressedName(name + suffix, target.compression));
}

/** The directory that the stream itself names, which is on the same disk as its files. */
export function baseDirectory(target: Target): string {
  const path = fixedPath(target);
  if (path) return dirname(path);
  const start = leadingLiterals(target.directoryExpression ?? '').find((text) => isAbsolute(text));
  // The literal may end in the middle of a name, as `/data/day-` does.
  return start && !target.directory ? dirname(`${start}-`) : resolve(withDefaults(target).directory);
}

export function pathChooser(target: Target): (message: Message) => string {
  const { directory, name, suffix } = withDefaults(target);
  const directoryOf = target.directoryExpression
    ? directoryExpression(target.directoryExpression, directory)
    : () => directory;
  const nameOf = target.nameExpression ? messageText(target.nameExpression) : () => name;
  return (message) =>
    resolveWithin(directoryOf(message), compressedName(nameOf(message) + suffix, target.compression));
}
