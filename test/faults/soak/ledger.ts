// Judges what one witness has written.
import { closeSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { KEYS, messageOf } from './load.ts';

const MAX_EXAMPLES = 10;
const chunk = Buffer.alloc(1024 * 1024);

type Wrong = 'unknown' | 'altered' | 'outOfOrder';

export class Ledger {
  readonly wrong: Record<Wrong, number> = { unknown: 0, altered: 0, outOfOrder: 0 };
  readonly examples: string[] = [];
  duplicates = 0;
  readonly #seen = new Set<number>();
  /** By key. */
  readonly #highest = Array.from({ length: KEYS }, () => -1);
  readonly #decoder = new StringDecoder();
  readonly #file: number;
  readonly #wasSent: (id: number) => boolean;
  readonly #added: object;
  #rest = '';

  /** `added` is what the stages before this witness add to each payload. */
  constructor(path: string, wasSent: (id: number) => boolean, added = {}) {
    this.#file = openSync(path, 'a+');
    this.#wasSent = wasSent;
    this.#added = added;
  }

  /** How many of the ids that were sent have arrived. */
  get arrived(): number {
    return this.#seen.size;
  }

  /** Whether each of these ids, or a later one with its key, has arrived. */
  hasReached(ids: number[]): boolean {
    return ids.every((id) => this.#highest[id % KEYS]! >= id);
  }

  firstMissing(): number[] {
    const missing: number[] = [];
    const end = Math.max(...this.#highest) + KEYS;
    for (let id = 0; id <= end && missing.length < MAX_EXAMPLES; id++) {
      if (this.#wasSent(id) && !this.#seen.has(id)) missing.push(id);
    }
    return missing;
  }

  /** Takes in what was written since the last call. */
  read(): void {
    for (let size; (size = readSync(this.#file, chunk)) > 0;) {
      const lines = (this.#rest + this.#decoder.write(chunk.subarray(0, size))).split('\n');
      this.#rest = lines.pop()!;
      for (const line of lines)
        if (line.endsWith('\t') && line.indexOf('\t') < line.length - 1) this.#take(line);
    }
  }

  close(): void {
    closeSync(this.#file);
  }

  #take(line: string): void {
    const id = Number(/\t\{"id":(\d+),/.exec(line)?.[1]);
    if (!this.#wasSent(id)) return this.#note('unknown', line);
    const sent = messageOf(id);
    if (line !== `${sent.key}\t${JSON.stringify({ ...sent, ...this.#added })}\t`) this.#note('altered', line);
    if (this.#seen.has(id)) {
      this.duplicates++;
      return;
    }
    this.#seen.add(id);
    if (id < this.#highest[id % KEYS]!) this.#note('outOfOrder', line);
    else this.#highest[id % KEYS] = id;
  }

  #note(wrong: Wrong, line: string): void {
    if (this.wrong[wrong]++ < MAX_EXAMPLES)
      this.examples.push(`${wrong}: ${line.slice(0, 60)} … ${line.slice(-20)}`);
  }
}
