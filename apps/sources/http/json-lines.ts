// Cuts a body of JSON Lines into messages. All are checked before any is sent.
import { isUtf8 } from 'node:buffer';
import { JSON_CONTENT_TYPE, Message, PermanentError, type SourceRun } from '../../../sdk/index.ts';
import { formatOf, joinHeaders } from '../../../sdk/kit/messages/index.ts';
import { textOf, UTF8_BOM } from '../../../formats/text/index.ts';

/** A message takes memory however short it is, so --max-size alone does not bound a request. */
const MAX_LINES = 100_000;
const JSON_LINES = /^application\/(x-)?(ndjson|jsonl|jsonlines)\s*(;|$)/i;
const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
const UTF16_BOMS = new Set([0xfffe, 0xfeff]);

export class TooManyLinesError extends PermanentError {}

export interface Lines {
  messages: Message[];
  /** The number of each message's line, from 1. */
  numbers: number[];
}

export const isJsonLines = (contentType = '') => JSON_LINES.test(contentType);

const isBlank = (byte?: number) => byte === SPACE || byte === LF || byte === CR || byte === TAB;

function asUtf8(request: Message): Buffer {
  const [bytes, { charset }] = [request.bytes(), formatOf(request.contentType)];
  if (charset || (bytes.length > 1 && UTF16_BOMS.has(bytes.readUInt16BE())))
    return Buffer.from(textOf(bytes, charset));
  return bytes;
}

function checkJson(line: Message): void {
  if (!isUtf8(line.bytes())) throw new Error('It is not UTF-8. Name its character set in the Content-Type.');
  try {
    JSON.parse(line.text());
  } catch (error) {
    throw new Error(`It is not JSON: ${(error as Error).message}. Put each value on a line of its own.`);
  }
}

/** Leaves out blank lines. Throws a `PermanentError` that names the first line that cannot be sent. */
export function linesOf(request: Message, { check }: Pick<SourceRun, 'check'>): Lines {
  const bytes = asUtf8(request);
  const headers = joinHeaders(request.headers, { contentType: JSON_CONTENT_TYPE });
  const lines: Lines = { messages: [], numbers: [] };
  for (let at = 0, number = 1; at < bytes.length;) {
    if (isBlank(bytes[at])) {
      const byte = bytes[at++];
      if (byte === LF || (byte === CR && bytes[at] !== LF)) number++;
      continue;
    }
    // Files that were joined may each start with one.
    if (bytes[at] === UTF8_BOM[0] && UTF8_BOM.equals(bytes.subarray(at, at + UTF8_BOM.length))) {
      at += UTF8_BOM.length;
      continue;
    }
    if (lines.messages.length === MAX_LINES)
      throw new TooManyLinesError(`The body has over ${MAX_LINES} lines. Send them in several requests.`);
    const start = at;
    while (at < bytes.length && bytes[at] !== LF && bytes[at] !== CR) at++;
    while (isBlank(bytes[at - 1])) at--;
    const message = new Message(bytes, headers, undefined, start, at);
    try {
      checkJson(message);
      check(message);
    } catch (cause) {
      throw new PermanentError(`No line was sent, because of line ${number}.`, { cause });
    }
    lines.messages.push(message);
    lines.numbers.push(number);
  }
  return lines;
}
