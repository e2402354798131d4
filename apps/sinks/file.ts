import * as z from 'zod';
import {
  type AppContext,
  defineSink,
  describeError,
  type HandlerContext,
  invalidOption,
  type Message,
  option,
  PermanentError,
  type SinkBatch,
  type SinkHandler,
  UnavailableError,
} from '../../sdk/index.ts';
import { appendDurably, partsWithOneName, writeDurably } from '../../sdk/kit/files/index.ts';
import { contentOf } from '../../formats/text/index.ts';
import { compress } from '../../formats/compression/index.ts';
import { rollingNeedsFormat, rollingOptions } from '../../sdk/kit/rolling/index.ts';
import { groupBy } from '../../sdk/kit/sinks/index.ts';
import { appendingOnce } from './file/append-once.ts';
import { isReadBy, isStandardInput, sourceOption } from './file/own-input.ts';
import { rolledFiles } from './file/rolled.ts';
import { baseDirectory, fixedPath, MODES, pathChooser } from './file/target.ts';

const options = z
  .object({
    path: z.string().optional().describe('One file to write, in place of a directory and a name.'),
    directory: z
      .string()
      .optional()
      .describe('Where to write. By default `file-consumer` in the temporary directory.'),
    directoryExpression: option
      .expression()
      .optional()
      .describe(
        'Gives the directory. It must be inside --directory, or start with an absolute path that is a literal in the expression.',
      ),
    name: z.string().optional().describe('The file name. By default `file-consumer`.'),
    nameExpression: option
      .expression()
      .optional()
      .describe('Gives the file name, which must stay in the directory.'),
    suffix: z.string().default('').describe('Added to the name, after a dot.'),
    mode: z
      .enum(MODES)
      .default('APPEND')
      .describe(
        'What to do when the file exists. Except with APPEND, each message is a whole file, but `millrace run` puts all its output in a file that no expression names.',
      ),
    binary: z.boolean().default(false).describe('Add no line break after each payload.'),
    ...rollingOptions,
    otherEnd: sourceOption,
  })
  .refine(
    (given) =>
      !given.path ||
      !(
        given.directory ??
        given.directoryExpression ??
        given.name ??
        given.nameExpression ??
        (given.suffix || undefined)
      ),
    '--path names the whole file, so leave out the directory, name and suffix',
  )
  .refine((given) => !given.name || !given.nameExpression, 'Give --name or --name-expression, not both')
  .refine(...rollingNeedsFormat)
  .refine(
    ({ format, name, nameExpression, directoryExpression, suffix, binary, path, mode }) =>
      !format ||
      !(name || nameExpression || directoryExpression || suffix || binary || (!path && mode !== 'APPEND')),
    'With a --format, the sink names the files itself. Give --directory, and --partition-by for folders',
  )
  .refine(
    ({ path, compression, format }) =>
      !path || !compression || format === 'parquet' || /^\/dev\/|\.(t?gz|gzip|zstd?)$/i.test(path),
    'With --compression, --path must end in .gz or .zst',
  );

type Options = z.output<typeof options>;

/** Writes the messages for one file. */
type Write = (path: string, messages: Message[], reject: SinkBatch['reject']) => Promise<void>;

/** Errors that the path is to blame for, and not the disk or the permissions. */
const BAD_PATH = new Set<unknown>(['EISDIR', 'ENOTDIR', 'EEXIST', 'ENAMETOOLONG']);

const GATHER_MS = 50;
/** Just long enough to merge a backlog's deliveries into one batch, since each batch waits for the disk three times. */
const BACKLOG_GATHER_MS = 1;

const cannotWrite = (path: string, error: unknown) => `Cannot write ${path}: ${describeError(error)}`;

function refuseExisting(path: string, messages: Message[], reject: SinkBatch['reject']): void {
  for (const message of messages) reject(message, new PermanentError(`${path} exists, and --mode is FAIL.`));
}

function bytesOf(messages: Message[], { binary, compression }: Options): Buffer | Promise<Buffer> {
  const content = contentOf(messages, !binary);
  return compression ? compress(content, compression) : content;
}

/** Each batch is compressed by itself, so the file is whole after every one. */
function appending(given: Options, append = appendDurably): Write {
  const isLines = !given.binary && !given.compression;
  return async (path, messages) => append(path, await bytesOf(messages, given), isLines);
}

/** Each message is a whole file, so of several for one path only the last, or the first, is left. */
function fileForEachMessage(given: Options): Write {
  const { mode } = given;
  return async (path, messages, reject) => {
    const kept = mode === 'REPLACE' ? messages.slice(-1) : messages.slice(0, 1);
    const isWritten = await writeDurably(path, await bytesOf(kept, given), mode === 'REPLACE');
    if (mode === 'FAIL') refuseExisting(path, messages.slice(Number(isWritten)), reject);
  };
}

/** A run's output is one whole, so `--mode` decides only about the file that was there before the run. */
function fileForWholeRun(path: string, given: Options, context: HandlerContext): Write {
  const { mode } = given;
  if (context.instance.count > 1)
    invalidOption(
      `Several instances cannot share ${path} with --mode=${mode}.`,
      'Use one, or --mode=APPEND.',
    );
  const append = appending(given);
  const create = async (messages: Message[]) =>
    writeDurably(path, await bytesOf(messages, given), mode === 'REPLACE');
  let isCreated: boolean | undefined;
  // Without any output, an earlier run's file must not pass for the result. The run's own input is never emptied.
  context.onEnd(async () => {
    if (isCreated === undefined && !(await isReadBy(given.otherEnd, path))) await create([]);
  });
  return async (_, messages, reject) => {
    if (isCreated) return append(path, messages, reject);
    isCreated ??= await create(messages);
    if (!isCreated && mode === 'FAIL') refuseExisting(path, messages, reject);
  };
}

function writeToOneFile(path: string, write: Write, { mode }: Options, context: AppContext): SinkHandler {
  context.log.info(`Writing to ${path}.`);
  if (context.inProcess)
    context.onStart(async () => {
      if (await isStandardInput(path))
        invalidOption(`${path} is also this run's standard input.`, 'Write to another file.');
      // Someone is waiting for a run, so a path that cannot be written ends it at once.
      if (mode === 'APPEND')
        await appendDurably(path, Buffer.alloc(0), false).catch((error: unknown) => {
          throw new PermanentError(cannotWrite(path, error));
        });
    });
  // No message is to blame for a failure, so the stream waits until someone fixes the disk or the permissions.
  return (messages, { reject }) =>
    write(path, messages, reject).catch((error: unknown) => {
      throw new UnavailableError(cannotWrite(path, error));
    });
}

function writeToChosenFiles(write: Write, given: Options): SinkHandler {
  const pathOf = pathChooser(given);
  const keepsOne = given.mode === 'REPLACE' || given.mode === 'IGNORE';
  const partsIn = keepsOne
    ? partsWithOneName(`${given.directoryExpression} ${given.nameExpression}`)
    : undefined;
  return async (messages, { reject }) => {
    const parts = partsIn?.(messages);
    const checkedPathOf = (message: Message) => {
      if (!parts?.has(message)) return pathOf(message);
      throw new PermanentError(
        `This message is one of several parts of ${pathOf(message)}, of which --mode=${given.mode} would keep one. Use --mode=APPEND.`,
      );
    };
    for (const [path, some] of groupBy(messages, checkedPathOf, reject)) {
      const refuse = (problem: string) => some.forEach((message) => reject(message, problem));
      if (await isReadBy(given.otherEnd, path)) {
        refuse(
          `This stream's own source would read ${path} again. Write elsewhere, or give the source a --filename-pattern that leaves it out.`,
        );
        continue;
      }
      await write(path, some, reject).catch((error: NodeJS.ErrnoException) => {
        if (!BAD_PATH.has(error.code)) throw new UnavailableError(cannotWrite(path, error));
        refuse(cannotWrite(path, error));
      });
    }
  };
}

export default defineSink({
  name: 'file',
  description: 'Writes payloads to files, or rows to Parquet, and acknowledges them once they are on disk.',
  exactlyOnce: true,
  prefixes: ['file.consumer', 'file'],
  springOptions: { fixed: { 'file.consumer.charset': 'UTF-8', 'file.charset': 'UTF-8' } },
  example: 'http | file --name=orders --suffix=jsonl',
  options,
  // Each batch of a roll is a file of its own until the roll is due.
  batch: { from: ({ format }) => ({ maxWaitMs: format ? GATHER_MS : BACKLOG_GATHER_MS }) },
  create(given, context) {
    if (given.format) return rolledFiles(given, context);
    const path = fixedPath(given);
    const handlerOf = (write: Write) =>
      path ? writeToOneFile(path, write, given, context) : writeToChosenFiles(write, given);
    if (given.mode === 'APPEND') {
      // A run ends with its process, so nothing would read its journal.
      if (context.inProcess) return handlerOf(appending(given));
      const place = { directory: baseDirectory(given), path };
      return appendingOnce(place, context, (append) => handlerOf(appending(given, append)));
    }
    if (given.mode === 'FAIL')
      context.atLeastOnce('With --mode=FAIL, a message that comes again after a crash is dead-lettered.');
    return handlerOf(
      path && context.inProcess ? fileForWholeRun(path, given, context) : fileForEachMessage(given),
    );
  },
});
