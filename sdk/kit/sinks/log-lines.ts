import { formatOf } from '../../../core/content-type.ts';
import { viewOf } from '../../../core/view.ts';
import { oneLine } from '../../../core/logger.ts';
import { Message } from '../../../core/message.ts';
import { layOut } from '../../../formats/text/content-of.ts';
import { displayText } from '../../../formats/text/decode.ts';

function isPrintableAscii(words: DataView, start: number, end: number): boolean {
  if (end - start < 4) return false;
  let flags = 0;
  for (let at = start; at < end; at += 4) {
    const word = words.getInt32(Math.min(at, end - 4), true);
    // The top bit of some byte ends up set if any is below 0x20 or above 0x7e.
    flags |= (word - 0x20202020) | (word + 0x01010101);
  }
  return (flags & 0x80808080) === 0;
}

/**
 * A line for each payload, after `prefix`, with line breaks and control characters escaped. A payload that needs no
 * escaping is mostly copied without being decoded.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { linePrefix, payloadLines } from 'millrace/kit/sinks';
 *
 * process.stdout.write(payloadLines(linePrefix('INFO', 'orders'), [new Message('one'), new Message('two')]));
 * ```
 */
export function payloadLines(prefix: string, messages: readonly Message[]): Buffer {
  let viewed: Buffer | undefined;
  let words: DataView;
  const lines = messages.map((message) => {
    const { body, start, end } = message;
    if (typeof body !== 'string' && !formatOf(message.contentType).charset) {
      if (body !== viewed) words = viewOf((viewed = body));
      if (isPrintableAscii(words, start, end)) return message;
    }
    return new Message(oneLine(displayText(message)));
  });
  const head = Buffer.from(prefix);
  const sizes = lines.map(({ size }) => size);
  const content = layOut(lines, sizes, head.length, 1);
  let at = 0;
  for (const size of sizes) {
    content.set(head, at);
    at += head.length + size;
    content[at++] = 0x0a;
  }
  return content;
}
