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
import { CompressedPayloads } from '../../binders/compressed-payloads.ts';
import { sleep } from '../../core/retry.ts';
import { stringifyWithBytes } from '../../core/header-json.ts';
import type { Message } from '../../core/message.ts';

const MARK_WIDTH = 64;
const RECENT_BATCHES = 64;
/** One crash may be chance, such as a kill from outside. */
const STRIKES = 2;
const MAX_REMEMBERED = 1000;
/** How far the suspicion of a batch reaches into those that followed it, in messages. */
const MAX_REACH = 10_000;
/** Up to this many messages before a crash are each tried on their own. More are halved. */
const FEW = 16;
const QUIET_MS = { least: 100, most: 2000 };
/** An acknowledgement reaches the broker in the background, and a crash before that brings its batch back. */
const ACKNOWLEDGED_AFTER_MS = 5000;

interface Suspicion {
  strikes: number;
  /** Among how many messages the culprit is: from the start of a batch on, or from a lone message back. */
  span: number;
  /** A lone message's place in its batch, which tells it from others with the same content. */
  at?: number;
}

/** Every batch gets one, so it must not decompress payloads that the stage may only forward. */
function batchMark([first]: readonly Message[]): string {
  const { source, start, key, size } = first!;
  const content = source instanceof CompressedPayloads ? `${source.checksum} ${start}` : first!.bytes();
  return `batch ${crc32(content, crc32(key ?? ''))} ${size}`;
}

/** Leaves out the trace, which a fused stage before this one gives anew on each try. */
function messageMark(message: Message): string {
  const envelope = stringifyWithBytes([message.key, { ...message.headers, traceparent: undefined }]);
  return `alone ${crc32(message.bytes(), crc32(envelope))} ${message.size}`;
}

function parseMark(line: string) {
  const [mark = '', at, count] = line.trim().split('/');
  return { mark, at: Number(at), count: Number(count) };
}

const isConvicted = ({ strikes, span }: Suspicion) => strikes >= STRIKES && span === 1;

/**
 * Finds a message that kills the process, in its handler or a little later. A file names the latest batches, and
 * the next start counts a strike against each. One that has struck out and comes back goes message by message,
 * with the file naming the latest. Quiet spells between them narrow a crash down to one message, which is given
 * up. Nothing is synced, since only the process is expected to die.
 */
export class PoisonDetector {
  /** The most recently struck last. */
  readonly #suspicions: Map<string, Suspicion>;
  /** Forgotten by this process, and still on file for the next. */
  readonly #fading = new Map<string, Suspicion>();
  readonly #path: string;
  #fade: NodeJS.Timeout | undefined;
  #file: number | undefined;
  /** How many of the next messages go one by one. */
  #span = 0;
  #aloneLine = '';
  #batches = 0;
  #messages = 0;

  constructor(directory: string) {
    const markPath = join(directory, 'handling');
    this.#path = join(directory, 'crashes');
    const saved = existsSync(this.#path) ? readFileSync(this.#path, 'utf8') : '';
    this.#suspicions = new Map(saved ? (JSON.parse(saved) as [string, Suspicion][]) : []);
    this.#file = openSync(markPath, constants.O_CREAT | constants.O_RDWR);
    const [alone, ...rest] = readFileSync(markPath, 'utf8').split('\n').map(parseMark);
    this.#wipe();
    const batches = rest.filter(({ mark }) => mark);
    if (batches.length > 0) this.#strikeBatches(batches);
    if (alone?.mark) this.#strike(alone.mark, { span: alone.count, at: alone.at });
    if (batches.length > 0 || alone?.mark) this.#save();
  }

  /** Notes that the batch is next, and says whether it must go message by message. */
  admit(batch: readonly Message[]): 'whole' | 'one by one' {
    if (batch.length === 0) return 'whole';
    const mark = batchMark(batch);
    this.#write(1 + (this.#batches++ % RECENT_BATCHES), `${mark}/${this.#messages}/${batch.length}`);
    this.#messages += batch.length;
    const { strikes = 0, span = 0 } = this.#suspicions.get(mark) ?? {};
    if (strikes >= STRIKES) this.#span = Math.max(this.#span, span);
    if (this.#span === 0) return 'whole';
    // A broker may bring the same messages back in smaller batches.
    this.#suspicions.set(mark, { strikes: STRIKES, span: this.#span });
    this.#save();
    this.#span = Math.max(0, this.#span - batch.length);
    return 'one by one';
  }

  isDeadly(message: Message): boolean {
    const suspicion = this.#suspicions.get(messageMark(message));
    return suspicion !== undefined && isConvicted(suspicion);
  }

  /** The places in the batch that a quiet spell must follow: its end, and ever more closely up to the last crash. */
  quietPlaces(batch: readonly Message[]): Set<number> {
    const places = new Set([batch.length - 1]);
    const [mark, { span = 0, at = 0 } = {}] = this.#leads().at(-1) ?? [];
    const isLead = (message?: Message) => message && messageMark(message) === mark;
    const lead = isLead(batch[at]) ? at : batch.findIndex(isLead);
    if (lead < 0) return places;
    for (let back = 0; back < span; back += span <= FEW ? 1 : Math.max(1, back)) places.add(lead - back);
    return places.add(lead - span);
  }

  /** Gives what the handler has left behind the time to crash. It doubles with each crash not yet explained. */
  async quietSpell(): Promise<void> {
    const crashes = this.#leads().reduce((total, [, { strikes }]) => total + strikes, 0);
    if (this.#file !== undefined) await sleep(Math.min(QUIET_MS.most, QUIET_MS.least * 2 ** crashes));
  }

  /** `count` is of the messages since the last quiet spell, this one included. */
  handlingAlone(message: Message, at: number, count: number): void {
    this.#write(0, (this.#aloneLine = `${messageMark(message)}/${at}/${count}`));
  }

  acquit(): void {
    this.#write(0, (this.#aloneLine = ''));
  }

  /** A death while a lone message merely waits says nothing of it. */
  suspend(): void {
    if (this.#aloneLine) this.#write(0, '');
  }

  resume(): void {
    if (this.#aloneLine) this.#write(0, this.#aloneLine);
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
    this.#wipe();
    clearTimeout(this.#fade);
    if (this.#fading.size > 0) this.#dropFading();
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  /** The lone messages that were struck since the last culprit was found. */
  #leads(): [string, Suspicion][] {
    const struck = [...this.#suspicions].filter(([, { at }]) => at !== undefined);
    return struck.slice(struck.findLastIndex(([, suspicion]) => isConvicted(suspicion)) + 1);
  }

  #strikeBatches(batches: ReturnType<typeof parseMark>[]): void {
    const end = Math.max(...batches.map(({ at, count }) => at + count));
    const spans = new Map(
      batches.map(({ mark, at, count }) => [mark, Math.min(end - at, count + MAX_REACH)]),
    );
    // A batch's strikes count only in a row.
    for (const [mark, { strikes, at }] of this.#suspicions) {
      if (at === undefined && strikes < STRIKES && !spans.has(mark)) this.#suspicions.delete(mark);
    }
    for (const [mark, span] of spans)
      this.#strike(mark, { span: Math.max(span, this.#suspicions.get(mark)?.span ?? 0) });
  }

  #strike(mark: string, extent: Omit<Suspicion, 'strikes'>): void {
    const strikes = (this.#suspicions.get(mark)?.strikes ?? 0) + 1;
    this.#suspicions.delete(mark);
    this.#suspicions.set(mark, { ...extent, strikes });
  }

  #dropFading(): void {
    this.#fading.clear();
    try {
      this.#save();
    } catch {
      // A full disk must not stop the stage. The next save drops them.
    }
  }

  /** Blanks the lines rather than cutting them off, so that later writes need no room on the disk. */
  #wipe(): void {
    const blank = `${' '.repeat(MARK_WIDTH - 1)}\n`.repeat(1 + RECENT_BATCHES);
    if (this.#file !== undefined) writeSync(this.#file, blank, 0);
  }

  #write(line: number, text: string): void {
    if (this.#file !== undefined) writeSync(this.#file, text.padEnd(MARK_WIDTH - 1), line * MARK_WIDTH);
  }

  #save(): void {
    const kept = [...this.#fading, ...this.#suspicions].slice(-MAX_REMEMBERED);
    writeFileSync(`${this.#path}.new`, JSON.stringify(kept));
    renameSync(`${this.#path}.new`, this.#path);
  }
}
