import { stringifyJson } from '../../core/json/index.ts';
import type { Entry } from './entry.ts';

const BYTES_PER_ENTRY = 140;
/** How much memory an object takes for each character of its JSON. */
const OBJECT_BYTES_PER_CHARACTER = 3;

/** JSON text, or a plain object or list that nobody will change. Undefined stands for no value. */
export type Content = string | object | undefined;

export interface StoredEntry extends Readonly<Entry> {
  /** Set while the value is held as an object, which is quicker to read than its text. */
  readonly object?: object;
}

export class CachedEntry implements StoredEntry {
  readonly key: string;
  content: Content;
  /** The length of the object's JSON, as of its last commit. */
  objectLength = 0;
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
    return typeof this.content === 'object' ? stringifyJson(this.content) : this.content;
  }

  get object(): object | undefined {
    return typeof this.content === 'object' ? this.content : undefined;
  }

  /** False if the entry only caches the fact that its key has no value. */
  get isInUse(): boolean {
    return this.content !== undefined || this.isOnDisk;
  }

  /** About how much memory it takes. */
  get bytes(): number {
    const { key, content, objectLength } = this;
    const valueBytes =
      typeof content === 'string' ? content.length : OBJECT_BYTES_PER_CHARACTER * objectLength;
    return BYTES_PER_ENTRY + key.length + valueBytes;
  }
}
