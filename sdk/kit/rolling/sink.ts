// A roll is sealed before its files are written, and they are named after it. So a crash at any step only leads to
// the same files being written again.
import { isDeepStrictEqual } from 'node:util';
import { describeError } from '../../../core/diagnostic.ts';
import { UnavailableError } from '../../../core/errors.ts';
import type { Message } from '../../../core/message.ts';
import { compressedName } from '../../../formats/compression/index.ts';
import { ParquetColumns } from '../../../formats/parquet/index.ts';
import { fromJson } from '../../../formats/values/misfit.ts';
import type { HandlerContext, SinkBatch, SinkHandler } from '../../define.ts';
import { filesOf } from './files.ts';
import { folderChooser, takenFields } from './folders.ts';
import type { RollingOptions } from './options.ts';
import {
  chunksOf,
  type FileStore,
  type Head,
  type Layout,
  randomId,
  type Roll,
  type SealedRoll,
  Spool,
} from './spool.ts';

const DEFAULT_ROLL_BYTES = 128 * 1024 ** 2;
const DEFAULT_ROLL_MS = 60_000;
const CHECK_MS = 500;
const REMOVALS_AT_ONCE = 16;

/**
 * The name of a file that `rollingSink` writes. Without a roll, it is a sample of such names.
 *
 * @example
 * ```ts
 * import { rolledName } from 'millrace/kit/rolling';
 *
 * rolledName({ format: 'jsonl', compression: 'gzip' }); // part-19700101T000000000Z-0.jsonl.gz
 * ```
 */
export function rolledName(
  { format, compression }: Pick<RollingOptions, 'format' | 'compression'>,
  { id, since }: { id: string; since: number } = { id: '0', since: 0 },
): string {
  const name = `part-${new Date(since).toISOString().replace(/[-:.]/g, '')}-${id}.${format}`;
  return compressedName(name, format === 'jsonl' ? compression : undefined);
}

class RollingSink {
  readonly #store: FileStore;
  readonly #spool: Spool;
  readonly #context: HandlerContext;
  readonly #layout: Layout;
  readonly #rollBytes: number;
  readonly #rollMs: number;
  readonly #folderOf: ReturnType<typeof folderChooser> | undefined;
  /** The key of this instance among the spool's writers. Runs have no order, and several may share a directory. */
  readonly #instance: string;

  constructor(store: FileStore, options: RollingOptions, context: HandlerContext) {
    const { format = 'parquet', compression, types, partitionBy } = options;
    this.#store = store;
    this.#context = context;
    this.#instance = context.inProcess ? randomId() : String(context.instance.index);
    this.#spool = new Spool(store, context.marksName, this.#instance);
    this.#layout = { format, ...(compression && { compression }), types, partitionBy };
    this.#rollBytes = options.rollSize ?? DEFAULT_ROLL_BYTES;
    this.#rollMs = options.rollInterval ?? DEFAULT_ROLL_MS;
    this.#folderOf = partitionBy.length > 0 ? folderChooser(partitionBy, format === 'parquet') : undefined;
  }

  async add(messages: Message[], batch: SinkBatch): Promise<void> {
    // First, so that a store which takes no files holds the stream back.
    await this.#writeSealed();
    await this.#spool.commit(async (head, addChunk) => {
      if (!isDeepStrictEqual(head.layout, this.#layout)) {
        this.#seal(head);
        [head.layout, head.columns] = [this.#layout, undefined];
      }
      const { format, types, partitionBy } = this.#layout;
      const columns =
        format === 'parquet' ? new ParquetColumns(types, head.columns, takenFields(partitionBy)) : undefined;
      head.columns = columns?.type;
      // In `millrace run`, marks start again with each run, so they cannot identify repeats.
      const { inProcess } = this.#context;
      let [rows, bytes] = [new Map<string, string[]>(), head.open?.bytes ?? 0];
      for (const message of inProcess ? messages : batch.unwritten(head.marks)) {
        try {
          if (message.headers.file_marker !== undefined) continue;
          const json = message.text();
          const [row, text] = [fromJson(json, (value) => value), oneLine(json)];
          const folder = this.#folderOf?.(row, message.time) ?? '';
          const line = columns ? columns.add(row, text) : text;
          if (!rows.get(folder)?.push(line)) rows.set(folder, [line]);
          bytes += line.length + 1;
        } catch (error) {
          batch.reject(message, error);
        }
        if (bytes < this.#rollBytes) continue;
        if (rows.size > 0) await addChunk(rows);
        this.#seal(head);
        [rows, bytes] = [new Map(), 0];
      }
      if (rows.size > 0) await addChunk(rows);
      if (!inProcess) head.marks = batch.marksAfter(head.marks);
      return true;
    });
  }

  /** Writes the files that are due, or with `all`, every row that is waiting. */
  async roll(all: boolean): Promise<void> {
    const isDue = (open?: Roll) => open !== undefined && (all || Date.now() - open.since >= this.#rollMs);
    if (isDue((await this.#spool.head()).open))
      await this.#spool.update((head) => isDue(head.open) && this.#seal(head));
    await this.#writeSealed();
  }

  /** The next run may bring other data, so this one's columns are not kept. */
  async endRun(): Promise<void> {
    await this.#spool.update((head) => {
      if (!head.open) delete head.columns;
      return this.#instance in head.writers && delete head.writers[this.#instance];
    });
  }

  #seal(head: Head): boolean {
    const { open, layout, columns } = head;
    if (open)
      head.sealed.push({
        ...open,
        layout: layout!,
        columns: structuredClone(columns),
        owner: this.#context.instance.index,
      });
    return delete head.open;
  }

  async #writeSealed(): Promise<void> {
    const { index, count } = this.#context.instance;
    const rolls = (await this.#spool.head()).sealed.filter(({ owner }) => owner % count === index);
    if (rolls.length === 0) return;
    const isOurs = (roll: SealedRoll) => rolls.some(({ id }) => id === roll.id);
    try {
      for (const roll of rolls) if (!roll.isWritten) await this.#write(roll);
    } catch (error) {
      // Another run may have written these rolls, and removed their chunks.
      this.#spool.forget();
      throw error;
    }
    await this.#spool.update(({ sealed }) => {
      for (const roll of sealed) if (isOurs(roll)) roll.isWritten = true;
      return true;
    });
    const chunks = rolls.flatMap(chunksOf);
    while (chunks.length > 0)
      await Promise.all(chunks.splice(0, REMOVALS_AT_ONCE).map((chunk) => this.#spool.remove(chunk)));
    await this.#spool.update((head) => Boolean((head.sealed = head.sealed.filter((roll) => !isOurs(roll)))));
  }

  async #write(roll: SealedRoll): Promise<void> {
    const spellings = new Map<string, number>();
    for await (const [folder, data] of filesOf(this.#spool, roll)) {
      // On macOS and Windows, `region=eu` and `region=EU` are one folder, so their files need different names.
      const earlier = spellings.get(folder.toLowerCase()) ?? 0;
      spellings.set(folder.toLowerCase(), earlier + 1);
      const id = earlier > 0 ? `${roll.id}-${earlier}` : roll.id;
      await this.#store.write(folder + rolledName(roll.layout, { ...roll, id }), data, false);
      this.#context.count('files_written');
    }
  }
}

/** In JSON, a line break can only be white space. */
const oneLine = (json: string) =>
  json.includes('\n') || json.includes('\r') ? json.replace(/[\r\n]+/g, ' ').trim() : json;

/**
 * Makes the handler of a sink that gathers JSON messages into files, and writes each message once. Rows wait in the
 * store, under `.millrace/`, until their files are due or the stage stops. The sink must declare `exactlyOnce`.
 *
 * @example
 * ```ts
 * import { defineSink, z } from 'millrace';
 * import { localStore, rollingOptions, rollingSink } from 'millrace/kit/rolling';
 *
 * export default defineSink({
 *   name: 'lake',
 *   description: 'Writes Parquet files.',
 *   exactlyOnce: true,
 *   options: z.object(rollingOptions),
 *   create: (options, context) => rollingSink(localStore('/data/lake'), options, context),
 * });
 * ```
 */
export function rollingSink(store: FileStore, options: RollingOptions, context: HandlerContext): SinkHandler {
  const sink = new RollingSink(store, options, context);
  let previous: Promise<unknown> = Promise.resolve();
  // With concurrency, batches take turns. No message is to blame for a failure, so the stream waits.
  const inTurn = (step: () => Promise<void>) => {
    const done = previous.then(step).catch((error: unknown) => {
      throw new UnavailableError(`Cannot write to ${store.url}: ${describeError(error)}`);
    });
    previous = done.catch(() => {});
    return done;
  };
  let isActive = false;
  context.onStart(() => (isActive = true));
  context.every(Math.min(CHECK_MS, options.rollInterval ?? Infinity), () => inTurn(() => sink.roll(false)));
  context.onEnd(() => inTurn(() => sink.roll(true)));
  context.onClose(async () => {
    if (!isActive) return;
    try {
      await inTurn(() => sink.roll(true));
      if (context.inProcess) await inTurn(() => sink.endRun());
    } catch (error) {
      context.log.warn(`${describeError(error)} Rows that are waiting will be written at the next start.`);
    }
  });
  return (messages, batch) => inTurn(() => sink.add(messages, batch));
}
