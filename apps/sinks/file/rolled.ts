// The sink with a --format.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  describeError,
  type HandlerContext,
  invalidOption,
  PermanentError,
  type SinkHandler,
} from '../../../sdk/index.ts';
import { writeDurably } from '../../../sdk/kit/files/index.ts';
import {
  type FileStore,
  localStore,
  rolledName,
  type RollingOptions,
  rollingSink,
} from '../../../sdk/kit/rolling/index.ts';
import { isReadBy } from './own-input.ts';
import { baseDirectory, fixedPath } from './target.ts';

type Options = RollingOptions & {
  path?: string;
  directory?: string;
  mode: string;
  otherEnd?: Parameters<typeof isReadBy>[0];
};

/** All the rows of a run become one file when it ends. Until then they wait in a temporary directory. */
function oneFile(path: string, given: Options, context: HandlerContext): SinkHandler {
  if (
    !context.inProcess ||
    context.instance.count > 1 ||
    (given.rollSize ?? given.rollInterval ?? given.partitionBy.length)
  )
    invalidOption(
      'With a --format, --path is only for the whole output of one `millrace run`.',
      'Give --directory.',
    );
  const directory = mkdtempSync(join(tmpdir(), 'millrace-rows-'));
  context.onClose(() => rmSync(directory, { recursive: true, force: true }));
  const spool = localStore(directory);
  const replaces = given.mode === 'REPLACE';
  let isWritten = false;
  const write: FileStore['write'] = async (name, data, replace) => {
    if (name.startsWith('.')) return spool.write(name, data, replace);
    if (!(await writeDurably(path, data, replaces))) throw new Error(`${path} has appeared meanwhile.`);
    isWritten = true;
  };
  context.onStart(async () => {
    // Someone is waiting for a run, so a path that cannot be written ends it at once.
    const probe = `${path}.${process.pid}.writing`;
    await writeDurably(probe, Buffer.alloc(0), true).catch((error: unknown) => {
      throw new PermanentError(`Cannot write ${path}: ${describeError(error)}`);
    });
    rmSync(probe);
    if (!replaces && existsSync(path))
      invalidOption(
        `${path} exists, and a file with a --format cannot be added to.`,
        'Give --mode=REPLACE, or --directory.',
      );
  });
  const neverRolled = { ...given, rollSize: Infinity, rollInterval: Infinity };
  const handler = rollingSink({ ...spool, url: path, write }, neverRolled, context);
  // Without any rows, an earlier run's file must not pass for the result.
  context.onEnd(async () => {
    if (!isWritten && replaces && !(await isReadBy(given.otherEnd, path))) rmSync(path, { force: true });
  });
  return handler;
}

export async function rolledFiles(given: Options, context: HandlerContext): Promise<SinkHandler> {
  if (given.path) return oneFile(fixedPath(given)!, given, context);
  const directory = baseDirectory(given);
  if (given.partitionBy.length === 0 && (await isReadBy(given.otherEnd, join(directory, rolledName(given)))))
    invalidOption(
      `This stream's own source would read the files in ${directory} again.`,
      'Write elsewhere, or give the source a --filename-pattern that leaves them out.',
    );
  context.log.info(`Writing to ${directory}.`);
  return rollingSink(localStore(directory), given, context);
}
