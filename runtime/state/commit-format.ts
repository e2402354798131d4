// A commit as changelog records. All numbers are little-endian.
//
//   record:  version: u8 | writer: u32 | commit number: f64 | part: u32 | parts: u32 | a part of the body
//   body:    sections, each a length: u32 and its bytes
//
// The first section is the `Header` as JSON. The next two hold entries, as entry.ts writes them: the changes, and a part
// of a snapshot. The rest are packed records: the dead letters' messages, then the outputs for each destination.
import type { DeadLetter } from '../../binders/binder.ts';
import { pack, unpack } from '../../binders/packed.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { MarkRange, StoredMarks } from '../../core/marks/marks.ts';
import { Message } from '../../core/message.ts';

const VERSION = 2;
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

export type Entries = [changes: Buffer, snapshotPart: Buffer];

export interface Commit extends CommitHeader {
  number: number;
  bytes: number;
  entries: Entries;
  effects: () => Effects;
  ranges: readonly MarkRange[];
}

interface Header extends CommitHeader {
  ranges: readonly MarkRange[];
  deadLetters: Omit<DeadLetter, 'message'>[];
  destinations: (string | null)[];
}

const AS_THEY_ARE = { ranges: [], reroute: (route: string) => route };

/** The commit's body, in pieces, so that it is copied only once, into its records. */
export function encodeCommit(given: CommitHeader, entries: Entries, effects: Effects): Buffer[] {
  const { outputs, deadLetters, ranges } = effects;
  const header: Header = {
    ...given,
    ranges,
    deadLetters: deadLetters.map((deadLetter) => ({ ...deadLetter, message: undefined })),
    destinations: outputs.map(([destination]) => destination),
  };
  const sections = [
    Buffer.from(JSON.stringify(header)),
    ...entries,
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
  const { deadLetters, destinations, ...header } = JSON.parse(sections[0]!.toString()) as Header;
  const messagesIn = (section: number) => unpack(new Message(sections[section]!));
  return {
    ...header,
    number,
    bytes: body.length,
    entries: [sections[1]!, sections[2]!],
    effects: () => ({
      ranges: header.ranges,
      deadLetters: messagesIn(3).map((message, at) => ({ ...deadLetters[at]!, message })),
      outputs: destinations.map((destination, at) => [destination, messagesIn(4 + at)]),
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
    const body =
      parts.size === 1
        ? parts.get(0)!
        : Buffer.concat(Array.from(parts.keys(), (_, part) => parts.get(part)!));
    parts.clear();
    yield decodeCommit(record.readDoubleLE(5), body);
  }
}
