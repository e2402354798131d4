import { formatOf } from '../../../core/content-type.ts';
import { stringifyJson, tryParseJson, VERBATIM } from '../../../core/json/index.ts';
import { JsonScanner } from '../../../core/json/scan.ts';
import type { Message } from '../../../core/message.ts';

const scanner = new JsonScanner();

function isCompactJson({ body, start, end }: Message): boolean {
  if (typeof body === 'string') return false;
  return scanner.isDocumentEnd(scanner.skipValue(scanner.open(body, start, end), 0)) && !scanner.sawSpace;
}

/**
 * The payload as JSON text on one line, to put inside another document. JSON keeps the spelling of its numbers, other
 * text becomes a string, and bytes become Base64.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { payloadJson } from 'millrace/kit/messages';
 *
 * `{"order":${payloadJson(new Message('{ "price": 19.90 }'))}}`; // {"order":{"price":19.90}}
 * ```
 */
export function payloadJson(message: Message): string {
  const { isText, charset } = formatOf(message.contentType);
  if (!isText) return stringifyJson(message.bytes());
  const text = message.text();
  if (!charset && isCompactJson(message) && text[0] !== '\ufeff') return text;
  const value = tryParseJson(text, VERBATIM);
  return stringifyJson(value === undefined ? text : value);
}
