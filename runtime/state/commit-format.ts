// A commit as changelog records. All numbers are little-endian.
//
//   record:  version: u8 | writer: u32 | commit number: f64 | part: u32 | parts: u32 | a part of the body
//   body:    sections, each a length: u32 and its bytes
//
// The first section is the `Header` as JSON. The next three hold the entries: their keys, joined; their values, a
// line each, and an empty line for a deletion; and for each, `key length: u32 | hash: f64 | expiry: f64`, where
// a missing hash is NaN, and the expiries are left out if all are 0. The rest are packed records: the dead letters'
// messages, then the outputs for each destination.
import type { DeadLetter } from '../../binders/binder.ts';
import { pack, unpack } from '../../binders/packed.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { MarkRange, StoredMarks } from '../../core/marks/marks.ts';
import { Message } from '../../core/message.ts';
import type { Entry } from './local-store.ts';

const VERSION = 1;
const PREAMBLE_BYTES = 21;

/** What a commit has to send once it is durable. */
export interface Effects {
  /** By named destination, and under null for the stage's own output. */
  outputs: [destination: string | null, messages: Message[]][];
  deadLetters: DeadLetter[];
  /** The input that the commit has handled, and the positions of the outputs that no input caused. */
  ranges: readonly MarkRange[];
}

export interface CommitHeader {
  /** Tells this history from any other that was written under the same name. */
  history: string;
  /** The effects of this commit number, and of all before it, are durable. */
  sent: number;
  /**
   * All the marks, in a commit from which reading may start. A snapshot begins with it: this commit and those after
   * it write every entry again.
   */
  marks?: StoredMarks;
  /** Marks taken over from another instance. Unlike `ranges`, they say nothing about this commit's outputs. */
  inherited?: readonly MarkRange[];
  /** The size of the changelog before this commit. */
  logBytes: number;
}

export interface Commit extends CommitHeader {
  number: number;
  bytes: number;
  entries: () => Entry[];
  effects: () => Effects;
  ranges: readonly MarkRange[];
}

interface Header extends CommitHeader {
  ranges: readonly MarkRange[];
  hasExpiries: boolean;
  deadLetters: Omit<DeadLetter, 'message'>[];
  destinations: (string | null)[];
}

const AS_THEY_ARE = { ranges: [], reroute: (route: string) => route };

const numberBytes = (hasExpiries: boolean) => (hasExpiries ? 20 : 12);

function encodeEntries(entries: readonly Entry[], hasExpiries: boolean): Buffer[] {
  const step = numberBytes(hasExpiries);
  const numbers = new DataView(new ArrayBuffer(step * entries.length));
  let keys = '';
  let values = '';
  let at = 0;
  for (const { key, value = '', hash, expiresAt } of entries) {
    keys += key;
    values += `${value}\n`;
    numbers.setUint32(at, key.length, true);
    numbers.setFloat64(at + 4, hash ?? NaN, true);
    if (hasExpiries) numbers.setFloat64(at + 12, expiresAt, true);
    at += step;
  }
  return [Buffer.from(keys), Buffer.from(values), Buffer.from(numbers.buffer)];
}

function decodeEntries([keyBytes, valueBytes, bytes]: Buffer[], hasExpiries: boolean): Entry[] {
  const step = numberBytes(hasExpiries);
  const numbers = new DataView(bytes!.buffer, bytes!.byteOffset, bytes!.length);
  const keys = keyBytes!.toString();
  // A slice of a string is several times slower to compare than a string of its own, and keys get sorted.
  const keyAt = (start: number, end: number) =>
    keys.length === keyBytes!.length ? keyBytes!.toString('latin1', start, end) : keys.slice(start, end);
  let start = 0;
  return valueBytes!
    .toString()
    .split('\n')
    .slice(0, -1)
    .map((value, index) => {
      const at = step * index;
      const hash = numbers.getFloat64(at + 4, true);
      return {
        key: keyAt(start, (start += numbers.getUint32(at, true))),
        value: value || undefined,
        expiresAt: hasExpiries ? numbers.getFloat64(at + 12, true) : 0,
        hash: Number.isNaN(hash) ? null : hash,
      };
    });
}

/** The commit's body, in pieces, so that it is copied only once, into its records. */
export function encodeCommit(given: CommitHeader, entries: readonly Entry[], effects: Effects): Buffer[] {
  const { outputs, deadLetters, ranges } = effects;
  const header: Header = {
    ...given,
    ranges,
    hasExpiries: entries.some(({ expiresAt }) => expiresAt > 0),
    deadLetters: deadLetters.map((deadLetter) => ({ ...deadLetter, message: undefined })),
    destinations: outputs.map(([destination]) => destination),
  };
  const sections = [
    Buffer.from(JSON.stringify(header)),
    ...encodeEntries(entries, header.hasExpiries),
    pack(deadLetters.map(({ message }) => message)).bytes(),
    ...outputs.map(([, messages]) => pack(messages, AS_THEY_ARE).bytes()),
  ];
  return sections.flatMap((section) => {
    const length = Buffer.allocUnsafe(4);
    length.writeUInt32LE(section.length);
    return [length, section];
  });
}

export const lengthOf = (pieces: readonly Buffer[]) =>
  pieces.reduce((total, { length }) => total + length, 0);

/** The pieces that hold the bytes from `start` up to `end`. */
function slice(pieces: readonly Buffer[], start: number, end: number): Buffer[] {
  let at = 0;
  return pieces.map((piece) => {
    const part = piece.subarray(Math.max(0, start - at), Math.max(0, end - at));
    at += piece.length;
    return part;
  });
}

function decodeCommit(number: number, body: Buffer): Commit {
  const sections: Buffer[] = [];
  for (let at = 0; at < body.length;) sections.push(body.subarray(at + 4, (at += 4 + body.readUInt32LE(at))));
  const { hasExpiries, deadLetters, destinations, ...header } = JSON.parse(sections[0]!.toString()) as Header;
  const messagesIn = (section: number) => unpack(new Message(sections[section]!));
  return {
    ...header,
    number,
    bytes: body.length,
    entries: () => decodeEntries(sections.slice(1), hasExpiries),
    effects: () => ({
      ranges: header.ranges,
      deadLetters: messagesIn(4).map((message, at) => ({ ...deadLetters[at]!, message })),
      outputs: destinations.map((destination, at) => [destination, messagesIn(5 + at)]),
    }),
  };
}

/** `writer` is random for each process, so that parts of a commit that it left unfinished join no other's. */
export function toChangelogRecords(
  body: readonly Buffer[],
  number: number,
  writer: number,
  maxRecordBytes: number,
): Buffer[] {
  const size = maxRecordBytes - PREAMBLE_BYTES;
  const parts = Math.ceil(lengthOf(body) / size);
  return Array.from({ length: parts }, (_, part) => {
    const preamble = Buffer.allocUnsafe(PREAMBLE_BYTES);
    preamble.writeUInt8(VERSION, 0);
    preamble.writeUInt32LE(writer, 1);
    preamble.writeDoubleLE(number, 5);
    preamble.writeUInt32LE(part, 13);
    preamble.writeUInt32LE(parts, 17);
    return Buffer.concat([preamble, ...slice(body, part * size, (part + 1) * size)]);
  });
}

/** The commits whose parts are all there. One that a retry stored twice comes twice. */
export async function* commitsIn(records: AsyncIterable<Buffer>, name: string): AsyncGenerator<Commit> {
  let current = { id: '', parts: new Map<number, Buffer>() };
  for await (const record of records) {
    if (record[0] !== VERSION) {
      throw new DiagnosticError({
        code: 'newer-state-format',
        message: `The state "${name}" has format version ${record[0]}, and this Millrace reads version ${VERSION}.`,
        remedy: 'Upgrade this stage.',
      });
    }
    const id = record.toString('latin1', 1, 13);
    if (id !== current.id) current = { id, parts: new Map() };
    const { parts } = current;
    parts.set(record.readUInt32LE(13), record.subarray(PREAMBLE_BYTES));
    if (parts.size < record.readUInt32LE(17)) continue;
    const body = Buffer.concat(Array.from(parts.keys(), (_, part) => parts.get(part)!));
    parts.clear();
    yield decodeCommit(record.readDoubleLE(5), body);
  }
}
