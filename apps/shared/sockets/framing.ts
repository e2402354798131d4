// How messages are told apart in a stream of bytes.
import type { Message } from '../../../binders/message.ts';
import { PermanentError } from '../../../sdk/errors.ts';

export const FRAMINGS = ['CRLF', 'LF', 'NULL', 'STXETX', 'RAW', 'L1', 'L2', 'L4'] as const;
export type FramingName = (typeof FRAMINGS)[number];

/** Where a frame's content starts, and its length if the frame tells it. */
export interface Head {
  start: number;
  length?: number;
}

export interface Framing {
  /** The byte that comes before the content. Whatever precedes it is not part of the frame. */
  opener?: number;
  /** Ends a frame that does not tell its length. Without one, only the end of the connection does. */
  terminator?: Buffer;
  lengthBytes?: number;
  /** Undefined while more bytes are needed. */
  head?(data: Buffer, at: number): Head | undefined;
}

const counted = (lengthBytes: number): Framing => ({
  lengthBytes,
  head: (data, at) =>
    at + lengthBytes > data.length
      ? undefined
      : { start: at + lengthBytes, length: data.readUIntBE(at, lengthBytes) },
});

export const framings: Record<FramingName, Framing> = {
  CRLF: { terminator: Buffer.from('\r\n') },
  LF: { terminator: Buffer.from('\n') },
  NULL: { terminator: Buffer.of(0) },
  STXETX: { opener: 2, terminator: Buffer.of(3) },
  RAW: {},
  L1: counted(1),
  L2: counted(2),
  L4: counted(4),
};

/** The frames of the messages that the framing can carry, in one buffer. */
export function encodeFrames(
  messages: readonly Message[],
  name: FramingName,
  reject: (message: Message, error: unknown) => void,
): Buffer {
  const { opener, terminator, lengthBytes = 0 } = framings[name];
  const before = opener === undefined ? lengthBytes : 1;
  const overhead = before + (terminator?.length ?? 0);
  const frames = Buffer.allocUnsafe(messages.reduce((bytes, { size }) => bytes + size + overhead, 0));
  let at = 0;
  for (const message of messages) {
    const { body, start, end } = message;
    const from = at + before;
    const size = typeof body === 'string' ? frames.write(body, from) : body.copy(frames, from, start, end);
    if (terminator) frames.set(terminator, from + size);
    if (lengthBytes > 0 && size >= 256 ** lengthBytes) {
      reject(message, new PermanentError(`${name} cannot frame ${size} bytes. Use --encoder=L4.`));
    } else if (terminator && findTerminator(frames, terminator, from) < from + size) {
      const reason = `The payload holds what ends a ${name} frame, so it would arrive as two. Use --encoder=L4.`;
      reject(message, new PermanentError(reason));
    } else {
      if (lengthBytes > 0) frames.writeUIntBE(size, at, lengthBytes);
      if (opener !== undefined) frames[at] = opener;
      at += size + overhead;
    }
  }
  return frames.subarray(0, at);
}

/** Searching for one byte is several times faster than for a sequence, and a terminator has two at most. */
export function findTerminator(data: Buffer, terminator: Buffer, from: number): number {
  if (terminator.length === 1) return data.indexOf(terminator[0]!, from);
  let at = from;
  do at = data.indexOf(terminator[1]!, at + 1);
  while (at >= 0 && data[at - 1] !== terminator[0]);
  return at < 0 ? at : at - 1;
}
