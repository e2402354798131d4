import type { Entry } from './local-store.ts';

const BYTES_PER_ENTRY = 140;

/** JSON text, or a plain object or list that nobody will change. Undefined stands for no value. */
export type Content = string | object | undefined;

export interface StoredEntry extends Readonly<Entry> {
  /** Set while the value is an object that no commit has yet written as text. Reading this is quicker. */
  readonly draft?: object;
}

export class CachedEntry implements StoredEntry {
  readonly key: string;
  content: Content;
  expiresAt: number;
  hash: number | null;
  /** Changed since the last commit. */
  isUncommitted = false;
  /** Changed since it was written to the local store. */
  isUnsaved = false;
  /** Whether the changelog and the local store hold a value for it. If not, a deletion need not reach them. */
  isInLog: boolean;
  isOnDisk: boolean;

  constructor(key: string, saved?: Entry) {
    this.key = key;
    this.content = saved?.value;
    this.expiresAt = saved?.expiresAt ?? 0;
    this.hash = saved?.hash ?? null;
    this.isInLog = this.isOnDisk = saved !== undefined;
  }

  get value(): string | undefined {
    return typeof this.content === 'object' ? JSON.stringify(this.content) : this.content;
  }

  get draft(): object | undefined {
    return typeof this.content === 'object' ? this.content : undefined;
  }

  /** False if it only says that its key is absent. */
  get isInUse(): boolean {
    return this.content !== undefined || this.isOnDisk;
  }

  /** About how much memory it takes. A draft counts once it is committed. */
  get bytes(): number {
    return BYTES_PER_ENTRY + this.key.length + (typeof this.content === 'string' ? this.content.length : 0);
  }
}
