// From what a reader finds to messages and dead letters.
import { LINE_BREAK_HEADER } from '../../../formats/text/index.ts';
import { type HandlerContext, JSON_CONTENT_TYPE, type Message } from '../../../sdk/index.ts';
import { FIRST_LINE_HEADER, JOINED_LINES_HEADER } from '../../../sdk/kit/files/index.ts';
import { withJson } from '../../../sdk/kit/messages/index.ts';
import type { Line, Results } from './reader.ts';

const ROW_HEADERS = {
  contentType: JSON_CONTENT_TYPE,
  [FIRST_LINE_HEADER]: undefined,
  [LINE_BREAK_HEADER]: undefined,
  [JOINED_LINES_HEADER]: undefined,
};

export function fileOf({ headers }: Message): string {
  const name = headers.file_originalFile ?? headers.file_remoteFile ?? headers.file_name;
  return typeof name === 'string' ? name : '';
}

/** Adds each row of a message to `rows`, and dead-letters each that fails. */
export function resultsOf(origin: Message, rows: Message[], { reject, log }: HandlerContext): Results {
  const place = ({ number }: Line) =>
    `${number ? `Line ${number}` : 'A line'}${fileOf(origin) && ` of ${fileOf(origin)}`}`;
  return {
    row: (json) => rows.push(withJson(origin, json, ROW_HEADERS)),
    fail: (line, problem) =>
      reject(
        origin.with({ payload: line.text, headers: { contentType: 'text/plain' } }),
        `${place(line)} cannot be read. ${problem}`,
      ),
    skipTitle: (line) =>
      log.warn(`${place(line)} is above the header, and was skipped: ${line.text.slice(0, 100)}`),
  };
}
