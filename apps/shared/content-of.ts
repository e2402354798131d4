import type { Message } from '../../binders/message.ts';

/** The payloads one after another, with `lines` each followed by a line break. */
export function contentOf(messages: Message[], lines: boolean): Buffer {
  const content = Buffer.allocUnsafe(
    messages.reduce((size, message) => size + message.size + Number(lines), 0),
  );
  let offset = 0;
  for (const { body, start, end } of messages) {
    offset += typeof body === 'string' ? content.write(body, offset) : body.copy(content, offset, start, end);
    if (lines) content[offset++] = 0x0a;
  }
  return content;
}
