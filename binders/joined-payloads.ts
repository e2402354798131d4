// Writes the payloads of messages one behind another, with as few calls into Node as it can.
import type { Message } from '../core/message.ts';

/** Copying this many bytes in vain costs less than a further call. */
const MAX_COPIED_GAP = 512;

export interface JoinedPayloads {
  sizes: Uint32Array;
  length: number;
  /** `target` has exactly their length. */
  write: (target: Buffer) => void;
}

/** The payloads as one string, if all are ASCII text: one write is much cheaper than one for each. */
function joinedAscii(messages: readonly Message[]): string | undefined {
  let joined = '';
  for (const { source } of messages) {
    if (typeof source !== 'string') return undefined;
    joined += source;
  }
  return Buffer.byteLength(joined) === joined.length ? joined : undefined;
}

/**
 * Payloads that lie in order in one buffer, as when a stage forwards its input or a file is cut into lines, are copied
 * in one call and then moved together. That is several times quicker than a copy of each.
 */
function writePayloads(messages: readonly Message[], target: Buffer): void {
  let offset = 0;
  for (let at = 0; at < messages.length;) {
    const { body, start, end } = messages[at]!;
    if (typeof body === 'string') {
      offset += target.write(body, offset);
      at++;
      continue;
    }
    const shift = offset - start;
    let [past, runEnd] = [at + 1, end];
    for (; past < messages.length; past++) {
      const next = messages[past]!;
      const gap = next.start - runEnd;
      if (next.body !== body || gap < 0 || gap > MAX_COPIED_GAP || next.end + shift > target.length) break;
      runEnd = next.end;
    }
    target.set(runEnd - start === body.length ? body : body.subarray(start, runEnd), offset);
    for (; at < past; at++) {
      const { start: from, end: to } = messages[at]!;
      if (from + shift !== offset) target.copyWithin(offset, from + shift, to + shift);
      offset += to - from;
    }
  }
}

export function joinPayloads(messages: readonly Message[]): JoinedPayloads {
  const ascii = joinedAscii(messages);
  const sizes = new Uint32Array(messages.length);
  let length = 0;
  for (let at = 0; at < sizes.length; at++) {
    length += sizes[at] = ascii === undefined ? messages[at]!.size : messages[at]!.end;
  }
  const write = (target: Buffer) =>
    ascii === undefined ? writePayloads(messages, target) : void target.write(ascii, 'latin1');
  return { sizes, length, write };
}
