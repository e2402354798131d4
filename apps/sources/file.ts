import { mkdir, readdir, stat } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import * as z from 'zod';
import {
  type AppContext,
  defineSource,
  describeError,
  DiagnosticError,
  option,
  type SourceHandler,
} from '../../sdk/index.ts';
import {
  directorySource,
  fileFilter,
  fileFilterOptions,
  fileMessageOptions,
  markersNeedLines,
  sendFile,
} from '../../sdk/kit/files/index.ts';
import { pollerOptions, pollingSource } from '../../sdk/kit/polling/index.ts';
import { localDirectory, localFile } from './file/local-directory.ts';
import {
  DEFAULT_DIRECTORY,
  isFailedMessagesFile,
  ownOutputs,
  refuseOwnOutput,
  sinkOption,
} from './file/own-output.ts';
import { fileSpringOptions } from './file/spring-options.ts';
import { Tail } from './file/tail.ts';

const options = z
  .object({
    path: z.string().optional().describe('One file to read, in place of a directory.'),
    directory: z
      .string()
      .optional()
      .describe(
        'The directory to read, without its subdirectories. By default `file-supplier` in the temporary directory.',
      ),
    ...fileFilterOptions,
    ...fileMessageOptions,
    watch: z
      .boolean()
      .optional()
      .describe(
        'Keep looking for new and changed files. True by default, except for --path in `millrace run`.',
      ),
    settleTime: option
      .duration()
      .default(2000)
      .describe('How long a file must stay unchanged to count as complete.'),
    preventDuplicates: z
      .boolean()
      .default(true)
      .describe('Send a file again only when its size or modification time has changed.'),
    tail: z
      .string()
      .optional()
      .describe('A file to follow line by line as it grows, through rotation and truncation.'),
    tailFrom: z
      .enum(['start', 'end'])
      .default('end')
      .describe('Where to begin if the --tail file exists when the stream first starts.'),
    tailPollingDelay: option
      .duration()
      .min(1)
      .default(250)
      .meta({ names: ['file.supplier.tailer.polling-delay'] })
      .describe('The pause between checks of the --tail file.'),
    recordStart: z
      .string()
      .min(1)
      .optional()
      .describe(
        'A regular expression for the first line of each entry in the --tail file. Other lines, such as a stack trace, are joined to the line before.',
      ),
    recordTimeout: option
      .duration()
      .default(2000)
      .describe('With --record-start, how long the file must stay unchanged before its last entry is sent.'),
    ...pollerOptions,
    otherEnd: sinkOption,
  })
  .refine(
    ({ path, directory, tail }) => [path, directory, tail].filter(Boolean).length <= 1,
    'Give only one of --path, --directory and --tail',
  )
  .refine(
    (given) => !(given.path ?? given.tail) || !(given.filenamePattern ?? given.filenameRegex),
    'A file name filter chooses among the files of a --directory',
  )
  .refine(
    ({ tail, mode, withMarkers, watch }) => !tail || (mode !== 'ref' && !withMarkers && watch !== false),
    '--tail sends lines and never ends, so it takes no --mode=ref, --with-markers or --watch=false',
  )
  .refine(({ tail, recordStart }) => tail || !recordStart, '--record-start joins the lines of a --tail file')
  .refine(...markersNeedLines);

type Options = z.output<typeof options>;

/** In a finite read, a file that cannot be read ends the run. Trying again for ever would leave its user waiting. */
function failWhenUnreadable(read: SourceHandler, path: string, remedy: string): SourceHandler {
  return (run) =>
    read(run).catch((error: NodeJS.ErrnoException) => {
      if (!error.syscall) throw error;
      const message = `Cannot read ${path}: ${describeError(error)}.`;
      throw new DiagnosticError({ code: 'unreadable-file', message, remedy });
    });
}

function readOnce(path: string, given: Options, { maxMessageBytes, instance }: AppContext): SourceHandler {
  const read: SourceHandler = async (run) => {
    if (instance.index > 0) return;
    const stats = await stat(path);
    const file = localFile(path, stats.isFile() ? stats.size : 0);
    await sendFile(file, given, { ...run, maxBytes: maxMessageBytes() });
  };
  return failWhenUnreadable(read, path, 'Give --path a file that you may read, or use --directory.');
}

function readDirectory(given: Options, watch: boolean, context: AppContext): SourceHandler {
  const path = given.path && resolve(given.path);
  const directory = path ? dirname(path) : resolve(given.directory ?? DEFAULT_DIRECTORY);
  const passes = fileFilter(given);
  const isWanted = (name: string) => passes(name) && !(context.inProcess && isFailedMessagesFile(name));
  const selection = {
    names: async () => (path ? [basename(path)] : (await readdir(directory)).filter(isWanted)),
    isOwnOutput: () => ownOutputs(given.otherEnd, context),
  };
  const read = directorySource(
    localDirectory(directory, selection, context.log),
    { ...given, watch },
    context,
  );
  if (context.instance.index > 0) return read;
  context.log.info(`Reading ${path ?? directory}.`);
  if (!watch) return failWhenUnreadable(read, directory, 'Check the path and its permissions.');
  return async (run) => {
    if (!path) await mkdir(directory, { recursive: true });
    await read(run);
  };
}

function follow(path: string, given: Options, context: AppContext): SourceHandler {
  const tail = new Tail({ ...given, tail: path }, context);
  context.onClose(() => tail.close());
  const polling = { watch: true, fixedDelay: String(given.tailPollingDelay) };
  return pollingSource(polling, context, (run) => tail.poll(run).then(() => true));
}

export default defineSource({
  name: 'file',
  description:
    'Reads the files of a directory once each is complete, reads one file, or follows one as it grows.',
  prefixes: ['file.supplier', 'file.consumer', 'file'],
  stateful: true,
  exactlyOnce: true,
  springOptions: fileSpringOptions,
  example: 'file --directory=inbox --filename-pattern=*.csv --mode=lines | log',
  options,
  isFinite: ({ path, tail, watch = !path }) => !tail && !watch,
  async create(given, context) {
    const { path, tail, watch = !(path && context.inProcess) } = given;
    const isReadOnce = path && !watch && context.inProcess;
    // A run may write to the file that it reads once, unless it would replace lines that it has yet to read.
    const isSafe = isReadOnce && (given.mode !== 'lines' || (given.otherEnd?.mode ?? 'APPEND') === 'APPEND');
    const only = tail ?? path;
    if (only && !isSafe) await refuseOwnOutput(resolve(only), given.otherEnd, context);
    if (tail) return follow(resolve(tail), given, context);
    return isReadOnce ? readOnce(resolve(path), given, context) : readDirectory(given, watch, context);
  },
});
