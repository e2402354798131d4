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
import { stringifyWithBytes } from '../../binders/header-json.ts';
import type { Message } from '../../binders/message.ts';

const MARK_WIDTH = 48;
/** One crash may be chance, such as a kill from outside. */
const STRIKES = 2;
const MAX_REMEMBERED = 1000;
/** An acknowledgement reaches the broker in the background, and a crash before that brings its batch back. */
const ACKNOWLEDGED_AFTER_MS = 5000;

interface Suspicion {
  strikes: number;
  /** Among how many messages the culprit is. A broker may bring them back in smaller batches. */
  span: number;
}

function batchMark([first]: readonly Message[]): string {
  return `batch ${crc32(first!.bytes(), crc32(first!.key ?? ''))} ${first!.size}`;
}

/** Leaves out the trace, which a fused stage before this one gives anew on each try. */
function messageMark(message: Message): string {
  const envelope = stringifyWithBytes([message.key, { ...message.headers, traceparent: undefined }]);
  return `alone ${crc32(message.bytes(), crc32(envelope))} ${message.size}`;
}

/**
 * Finds a message that kills the process. While the handler runs, a file names its batch, and the next start
 * counts a name left there as a strike. A batch that has struck out goes message by message, and a message that
 * has struck out alone is given up. Nothing is synced, since only the process is expected to die.
 */
export class CrashWatch {
  readonly #suspicions: Map<string, Suspicion>;
  /** Forgotten by this process, and still on file for the next. */
  readonly #fading = new Map<string, Suspicion>();
  readonly #path: string;
  #fade: NodeJS.Timeout | undefined;
  #file: number | undefined;
  /** How many of the next messages go one by one. */
  #span = 0;
  #aloneMark: string | undefined;

  constructor(directory: string) {
    const markPath = join(directory, 'handling');
    this.#path = join(directory, 'crashes');
    const saved = existsSync(this.#path) ? readFileSync(this.#path, 'utf8') : '';
    this.#suspicions = new Map(saved ? (JSON.parse(saved) as [string, Suspicion][]) : []);
    this.#file = openSync(markPath, constants.O_CREAT | constants.O_RDWR);
    const [left, size = 1] = readFileSync(markPath, 'utf8').trim().split('/');
    this.handled();
    if (!left) return;
    const { strikes = 0, span = 0 } = this.#suspicions.get(left) ?? {};
    this.#suspicions.set(left, { strikes: strikes + 1, span: Math.max(span, Number(size)) });
    this.#save();
  }

  /** Whether the batch must go message by message. Ask once for each. */
  isSuspect(batch: readonly Message[]): boolean {
    if (batch.length === 0 || (this.#suspicions.size === 0 && this.#span === 0)) return false;
    const mark = batchMark(batch);
    const { strikes = 0, span = 0 } = this.#suspicions.get(mark) ?? {};
    if (strikes >= STRIKES) this.#span = Math.max(this.#span, span);
    if (this.#span === 0) return false;
    this.#suspicions.set(mark, { strikes: STRIKES, span: this.#span });
    this.#save();
    this.#span = Math.max(0, this.#span - batch.length);
    return true;
  }

  /** A `suspect` has struck before, and must have the process to itself. */
  verdictOn(message: Message): 'clean' | 'suspect' | 'deadly' {
    const strikes = this.#suspicions.get(messageMark(message))?.strikes ?? 0;
    return strikes >= STRIKES ? 'deadly' : strikes > 0 ? 'suspect' : 'clean';
  }

  handlingBatch(batch: readonly Message[]): void {
    this.#write(`${batchMark(batch)}/${batch.length}`);
  }

  handlingAlone(message: Message): void {
    this.#write((this.#aloneMark = messageMark(message)));
  }

  handled(): void {
    this.#aloneMark = undefined;
    this.#write('');
  }

  /** A death while a lone message merely waits says nothing of it. In a batch, others may be at work meanwhile. */
  suspend(): void {
    if (this.#aloneMark) this.#write('');
  }

  resume(): void {
    if (this.#aloneMark) this.#write(this.#aloneMark);
  }

  /** The batch is done with, so that a later one with the same content starts clean. */
  forget(batch: readonly Message[]): void {
    for (const mark of [batchMark(batch), ...batch.map(messageMark)]) {
      const suspicion = this.#suspicions.get(mark);
      if (suspicion) this.#fading.set(mark, suspicion);
      this.#suspicions.delete(mark);
    }
    clearTimeout(this.#fade);
    this.#fade = setTimeout(() => this.#dropFading(), ACKNOWLEDGED_AFTER_MS).unref();
  }

  close(): void {
    this.handled();
    clearTimeout(this.#fade);
    if (this.#fading.size > 0) this.#dropFading();
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #dropFading(): void {
    this.#fading.clear();
    try {
      this.#save();
    } catch {
      // A full disk must not stop the stage. The next save drops them.
    }
  }

  #write(mark: string): void {
    if (this.#file !== undefined) writeSync(this.#file, mark.padEnd(MARK_WIDTH), 0);
  }

  #save(): void {
    const kept = [...this.#fading, ...this.#suspicions].slice(-MAX_REMEMBERED);
    writeFileSync(`${this.#path}.new`, JSON.stringify(kept));
    renameSync(`${this.#path}.new`, this.#path);
  }
}
