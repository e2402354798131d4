import {
  closeSync,
  constants,
  existsSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Message } from '../../binders/message.ts';

const MARK_WIDTH = 32;
/** One crash may be chance, such as a kill from outside. */
const STRIKES = 2;
const MAX_REMEMBERED = 1000;

function markOf(scope: 'batch' | 'alone', message: Message): string {
  return `${scope} ${crc32(message.bytes(), crc32(message.key ?? ''))} ${message.size}`;
}

/**
 * Finds a message that kills the process. While the handler runs, a file names its batch, and the next start
 * counts a name left there as a strike. A batch that has struck out goes message by message, and a message that
 * has struck out alone is given up. Nothing is synced, since only the process is expected to die.
 */
export class CrashWatch {
  readonly #strikes: Map<string, number>;
  readonly #strikesPath: string;
  #file: number | undefined;
  #mark = '';

  constructor(directory: string) {
    const markPath = join(directory, 'handling');
    this.#strikesPath = join(directory, 'crashes');
    const saved = existsSync(this.#strikesPath) ? readFileSync(this.#strikesPath, 'utf8') : '';
    this.#strikes = new Map(saved ? (JSON.parse(saved) as [string, number][]) : []);
    this.#file = openSync(markPath, constants.O_CREAT | constants.O_RDWR);
    const left = readFileSync(markPath, 'utf8').trim();
    this.suspend();
    if (!left) return;
    this.#strikes.set(left, (this.#strikes.get(left) ?? 0) + 1);
    this.#save();
  }

  isSuspect(batch: readonly Message[]): boolean {
    return this.#strikes.size > 0 && batch.length > 0 && this.#struckOut(markOf('batch', batch[0]!));
  }

  isDeadly(message: Message): boolean {
    return this.#struckOut(markOf('alone', message));
  }

  handling(scope: 'batch' | 'alone', first: Message): void {
    this.#mark = markOf(scope, first);
    this.resume();
  }

  /** A death while the stage merely waits says nothing of the message. */
  suspend(): void {
    this.#write('');
  }

  resume(): void {
    this.#write(this.#mark);
  }

  /** The batch is done with, so that a later one with the same content starts clean. */
  forget(batch: readonly Message[]): void {
    this.#strikes.delete(markOf('batch', batch[0]!));
    for (const message of batch) this.#strikes.delete(markOf('alone', message));
    this.#save();
  }

  close(): void {
    this.suspend();
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #struckOut(mark: string): boolean {
    return (this.#strikes.get(mark) ?? 0) >= STRIKES;
  }

  #write(mark: string): void {
    if (this.#file !== undefined) writeSync(this.#file, mark.padEnd(MARK_WIDTH), 0);
  }

  #save(): void {
    writeFileSync(`${this.#strikesPath}.new`, JSON.stringify([...this.#strikes].slice(-MAX_REMEMBERED)));
    renameSync(`${this.#strikesPath}.new`, this.#strikesPath);
  }
}
