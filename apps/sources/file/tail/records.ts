// Joins the lines of a log entry, such as a message and its stack trace.
import { describeError, invalidOption, Message } from '../../../../sdk/index.ts';
import { JOINED_LINES_HEADER } from '../../../../sdk/kit/files/index.ts';
import { contentOf, displayText } from '../../../../formats/text/index.ts';

export function recordStartOf(pattern: string): RegExp {
  try {
    return new RegExp(pattern);
  } catch (error) {
    return invalidOption(`--record-start is wrong: ${describeError(error)}.`, 'Write it like ^\\d{4}-.');
  }
}

/** Each record is a line that matches, and the lines after it that do not. */
export function recordsOf(lines: Message[], start: RegExp): Message[][] {
  const records: Message[][] = [];
  for (const line of lines) {
    if (records.length === 0 || start.test(displayText(line))) records.push([line]);
    else records.at(-1)!.push(line);
  }
  return records;
}

export function joined(lines: Message[]): Message {
  if (lines.length === 1) return lines[0]!;
  // One line that is not text makes the whole record bytes.
  const { contentType } = lines.find((line) => line.contentType !== 'text/plain') ?? lines[0]!;
  const headers = { ...lines[0]!.headers, contentType, [JOINED_LINES_HEADER]: lines.length };
  return new Message(contentOf(lines, true).subarray(0, -1), headers);
}
