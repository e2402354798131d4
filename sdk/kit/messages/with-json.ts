import { type Headers, JSON_CONTENT_TYPE, Message, type MessageChanges } from '../../../core/message.ts';
import { PayloadWriter } from '../../../core/payload-writer.ts';

const AS_JSON = { contentType: JSON_CONTENT_TYPE };
const writer = new PayloadWriter();

/**
 * Like `message.with`, for an app that builds JSON text itself, which must be well formed. The text becomes bytes at
 * once. Kept as strings, a batch of payloads would be copied by the garbage collector again and again.
 *
 * @example
 * ```ts
 * import type { Message } from 'millrace';
 * import { quoted, withJson } from 'millrace/kit/messages';
 *
 * const wrapped = (message: Message) => withJson(message, `{"line":${quoted(message.text())}}`);
 * ```
 */
export function withJson(
  message: Message,
  json: string,
  headers: MessageChanges['headers'] = AS_JSON,
): Message {
  return jsonMessage(json, message.with({ headers }).headers, message.key);
}

/**
 * Like `withJson`, for a source, which has no message to start from.
 *
 * @example
 * ```ts
 * import { DEFAULT_HEADERS, jsonMessage } from 'millrace/kit/messages';
 *
 * jsonMessage('{"id":7}', DEFAULT_HEADERS, '7');
 * ```
 */
export function jsonMessage(json: string, headers: Headers, key?: string): Message {
  writer.begin();
  writer.text(json);
  return new Message(writer.chunk, headers, key, writer.start, writer.end);
}
