// Rows wait in hidden chunks beside the files that they will become, so a batch is safe long before its file is due.
// One small file, the head, says which chunks count and holds the marks. Replacing it is the commit, and succeeds
// only for a writer that has seen the latest one, so all instances share it without a lock.
//
// The head is a `Head` as JSON. A chunk is a line of JSON that lists `[folder, length]`, and then those rows.
import { randomBytes } from 'node:crypto';
import type { ColumnType } from '../../../formats/parquet/index.ts';

/** A place for files. Names are relative, with slashes. Every write is durable, and appears whole or not at all. */
export interface FileStore {
  /** What errors call it. */
  url: string;
  /** Undefined if there is no such file. `version` is any text that differs when the content does. */
  read: (name: string) => Promise<{ data: Buffer; version: string } | undefined>;
  /** Without `replace`, a file that exists is left as it is. */
  write: (name: string, data: Buffer, replace: boolean) => Promise<unknown>;
  /** Writes only if the file has that version or, for undefined, does not exist. Gives the new version if it wrote. */
  swap: (name: string, data: Buffer, version: string | undefined) => Promise<string | undefined>;
  /** A file that does not exist is no error. */
  remove: (name: string) => Promise<unknown>;
}

/** What the rows were checked against. */
export interface Layout {
  format: 'parquet' | 'jsonl';
  compression?: 'gzip' | 'zstd';
  types: string[];
  partitionBy: string[];
}

/** Rows that become files together, one for each folder. */
export interface Roll {
  id: string;
  /** When its first row was stored. */
  since: number;
  bytes: number;
  /** For each writer, the numbers of its first chunk and of the one after its last. */
  chunks: Record<string, [number, number]>;
}

/** A roll that takes no more rows. */
export interface SealedRoll extends Roll {
  layout: Layout;
  columns?: ColumnType;
  /** The instance that is to write its files. */
  owner: number;
  /** Its files are written, and only its chunks are left to remove. */
  isWritten?: boolean;
}

export interface Head {
  /** Makes each head differ from all before it. */
  revision: number;
  marks: string;
  /** For each instance, the name under which it writes chunks, and the number of its next one. */
  writers: Record<string, { id: string; next: number }>;
  layout?: Layout;
  columns?: ColumnType;
  open?: Roll;
  sealed: SealedRoll[];
}

export const randomId = () => randomBytes(6).toString('hex');

export const chunksOf = ({ chunks }: Roll) =>
  Object.entries(chunks).flatMap(([writer, [from, to]]) =>
    Array.from({ length: to - from }, (_, at) => `${writer}-${from + at}`),
  );

export class Spool {
  readonly #store: FileStore;
  readonly #folder: string;
  readonly #instance: string;
  #known: { head: Head; version: string | undefined } | undefined;
  #writer: string | undefined;

  constructor(store: FileStore, name: string, instance: string) {
    this.#store = store;
    this.#folder = `.millrace/${encodeURIComponent(name)}/`;
    this.#instance = instance;
  }

  get url(): string {
    return this.#store.url + this.#folder;
  }

  /** As it was last seen. Another instance may have replaced it since. */
  async head(): Promise<Head> {
    return (await this.#load()).head;
  }

  /** `change` is given a copy of the head, and is called again if that was out of date. With false, nothing is stored. */
  async update(change: (head: Head) => boolean | Promise<boolean>): Promise<void> {
    for (;;) {
      const known = await this.#load();
      const head = structuredClone(known.head);
      try {
        if (!(await change(head))) return;
        head.revision++;
        const version = await this.#store.swap(
          `${this.#folder}head`,
          Buffer.from(JSON.stringify(head)),
          known.version,
        );
        this.#known = version === undefined ? undefined : { head, version };
        if (this.#known) return;
      } catch (error) {
        // A request that failed may still take effect, so the names of its chunks must not be used again.
        this.forget();
        throw error;
      }
    }
  }

  forget(): void {
    this.#known = this.#writer = undefined;
  }

  /** Like `update`, for a change that adds chunks to the open roll. */
  async commit(
    change: (head: Head, add: (rows: Map<string, string[]>) => Promise<void>) => Promise<boolean>,
  ): Promise<void> {
    for (let isDone = false; !isDone;) {
      if (!this.#writer) await this.#register();
      await this.update((head) => {
        const writer = head.writers[this.#instance];
        isDone = writer?.id === this.#writer;
        if (isDone) return change(head, (rows) => this.#add(head, rows));
        this.#writer = undefined;
        return false;
      });
    }
  }

  /** The rows of a chunk by folder, or undefined if it is gone. */
  async read(chunk: string): Promise<[folder: string, rows: Buffer][] | undefined> {
    const { data } = (await this.#store.read(this.#folder + chunk)) ?? {};
    if (!data) return undefined;
    let at = data.indexOf('\n') + 1;
    const index = JSON.parse(data.toString('utf8', 0, at)) as [string, number][];
    return index.map(([folder, length]) => [folder, data.subarray(at, (at += length))]);
  }

  remove(chunk: string): Promise<unknown> {
    return this.#store.remove(this.#folder + chunk);
  }

  async #load() {
    if (this.#known) return this.#known;
    const stored = await this.#store.read(`${this.#folder}head`);
    const head = stored
      ? (JSON.parse(stored.data.toString()) as Head)
      : { revision: 0, marks: '', writers: {}, sealed: [] };
    return (this.#known = { head, version: stored?.version });
  }

  /** Takes a new name, and removes the chunks that the instance wrote under its last one but did not commit. */
  async #register(): Promise<void> {
    const id = randomId();
    let last: Head['writers'][string] | undefined;
    await this.update(({ writers }) => {
      last = writers[this.#instance];
      writers[this.#instance] = { id, next: 0 };
      return true;
    });
    this.#writer = id;
    while (last && (await this.read(`${last.id}-${last.next}`)))
      await this.remove(`${last.id}-${last.next++}`);
  }

  async #add(head: Head, rows: Map<string, string[]>): Promise<void> {
    const writer = head.writers[this.#instance]!;
    const parts = [...rows].map(([folder, lines]) => [folder, Buffer.from(`${lines.join('\n')}\n`)] as const);
    const index = `${JSON.stringify(parts.map(([folder, { length }]) => [folder, length]))}\n`;
    const chunk = Buffer.concat([Buffer.from(index), ...parts.map(([, data]) => data)]);
    await this.#store.write(`${this.#folder}${writer.id}-${writer.next}`, chunk, true);
    const open = (head.open ??= { id: randomId(), since: Date.now(), bytes: 0, chunks: {} });
    open.chunks[writer.id] = [open.chunks[writer.id]?.[0] ?? writer.next, ++writer.next];
    open.bytes += chunk.length;
  }
}
