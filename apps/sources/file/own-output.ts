// Keeps the source from reading what its own stream writes, which would multiply the data without end.
import { fstatSync, type Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { type AppContext, invalidOption } from '../../../sdk/index.ts';
import { fixedPath, MODES } from '../../sinks/file/target.ts';

const [STDOUT, STDERR] = [1, 2];

export const DEFAULT_DIRECTORY = join(tmpdir(), 'file-supplier');

const text = z.string().optional();

/** Where the stream's `file` sink writes. If messages choose its files, the sink keeps away from the source. */
export const sinkOption = z
  .object({
    path: text,
    directory: text,
    directoryExpression: text,
    name: text,
    nameExpression: text,
    suffix: text,
    compression: z.enum(['gzip', 'zstd']).optional(),
    mode: z.enum(MODES).optional(),
  })
  .optional()
  .meta({ fromOtherEnd: true });

type Sink = z.output<typeof sinkOption>;

/** The default name of the file in which `millrace run` keeps failed messages. */
export const isFailedMessagesFile = (name: string) => /^millrace-failed-.*\.jsonl$/.test(name);

/** Recognises the sink's file and, in a run, a redirected standard output, under any name or link. */
export async function ownOutputs(
  sink: Sink,
  { inProcess }: AppContext,
): Promise<(path: string, stats: Stats) => boolean> {
  const written = sink && fixedPath(sink);
  const outputs = [
    written ? await stat(written).catch(() => undefined) : undefined,
    ...(inProcess ? [fstatSync(STDOUT), fstatSync(STDERR)] : []),
  ];
  return (path, { dev, ino }) =>
    path === written ||
    outputs.some((output) => output?.isFile() && output.dev === dev && output.ino === ino);
}

export async function refuseOwnOutput(path: string, sink: Sink, context: AppContext): Promise<void> {
  const stats = await stat(path).catch(() => undefined);
  if (stats ? (await ownOutputs(sink, context))(path, stats) : sink && fixedPath(sink) === path)
    invalidOption(`This stream both reads and writes ${path}.`, 'Write to another file.');
}
