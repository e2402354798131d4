// SpEL as a function of a message. The payload is decoded only if the expression needs it whole.
import { formatOf } from '../core/content-type.ts';
import { PermanentError } from '../core/errors.ts';
import { JsonDocument } from '../core/json/document.ts';
import type { JsonOptions } from '../core/json/index.ts';
import { type Headers, JSON_CONTENT_TYPE, Message } from '../core/message.ts';
import {
  compileExpression,
  compileUrlExpression,
  type Expression,
  type ExpressionInput,
  toJson,
  toKey,
  toText,
  WRITTEN,
} from '../dsl/expression/index.ts';
import { PayloadWriter } from '../core/payload-writer.ts';
import { displayText } from '../formats/text/decode.ts';
import { uuidOf } from './kit/messages/uuid.ts';

const JSON_HEADERS = { contentType: JSON_CONTENT_TYPE };
const springHeaders = new WeakMap<Message, Headers>();

/**
 * The message's headers, with the `id` and `timestamp` that Spring gives every message on arrival. They follow from
 * the message's own id and time, and are made on the first call, since few apps read them.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { headersWithIdentity } from 'millrace/kit/expressions';
 *
 * const { id, timestamp } = headersWithIdentity(new Message('hello'));
 * ```
 */
export function headersWithIdentity(message: Message): Headers {
  let headers = springHeaders.get(message);
  if (!headers) {
    headers = { id: uuidOf(message), timestamp: message.time || Date.now(), ...message.headers };
    springHeaders.set(message, headers);
  }
  return headers;
}

/** Expressions and edits that read one message in turn share one scan of it. */
const document = new JsonDocument();
let lastRead: Message | undefined;

/** Undefined unless the payload is UTF-8 text in a buffer. It stands for this message until another is read. */
export function documentOf(message: Message): JsonDocument | undefined {
  if (message === lastRead) return document;
  const { isText, charset } = formatOf(message.contentType);
  if (!isText || charset) return undefined;
  const { body, start, end } = message;
  if (typeof body === 'string') return undefined;
  lastRead = message;
  return document.set(body, start, end);
}

/** Gives a function that turns a message into what the expression reads of it. Each call overwrites the last result. */
export function inputFor({ reads: { payload, headers } }: Expression): (message: Message) => ExpressionInput {
  const needsIdentity = headers === 'all' || headers.includes('id') || headers.includes('timestamp');
  const readsHeaders = needsIdentity || headers.length > 0;
  const input: ExpressionInput = { payload: '', headers: {} };
  return (message) => {
    if (payload) input.payload = documentOf(message) ?? message.payload;
    if (readsHeaders) input.headers = needsIdentity ? headersWithIdentity(message) : message.headers;
    return input;
  };
}

function onMessage<Result>(
  text: string,
  formOf: (expression: Expression) => (input: ExpressionInput) => Result,
) {
  const expression = compileExpression(text);
  const [evaluate, inputOf] = [formOf(expression), inputFor(expression)];
  return (message: Message): Result => evaluate(inputOf(message));
}

/**
 * Compiles an expression that gives a plain value. Its numbers are as `message.json(options)` gives them, so none is
 * rounded. Bytes are a `Uint8Array`, and dates and UUIDs are text.
 *
 * @example
 * ```ts
 * import { Message, messageExpression } from 'millrace';
 *
 * const totalOf = messageExpression('payload.cents * payload.count');
 * totalOf(new Message('{"cents":250,"count":2}')); // 500
 * ```
 */
export function messageExpression(text: string, options?: JsonOptions): (message: Message) => unknown {
  return onMessage(text, (expression) => (options?.verbatim ? expression.verbatim : expression));
}

/**
 * Compiles an expression that must give true or false.
 *
 * @example
 * ```ts
 * import { Message, messageCondition } from 'millrace';
 *
 * const isLarge = messageCondition('payload.total > 50');
 * isLarge(new Message('{"total":59}')); // true
 * ```
 */
export function messageCondition(text: string): (message: Message) => boolean {
  return onMessage(text, ({ test }) => test);
}

/**
 * Compiles an expression whose result keeps its Java type, for `toText`, `toJson`, `toKey` and `withTypedPayload`.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messageTyped, toText } from 'millrace/kit/expressions';
 *
 * toText(messageTyped('payload.total / 2.0')(new Message('{"total":6}'))); // 3.0
 * ```
 */
export function messageTyped(text: string): (message: Message) => unknown {
  return onMessage(text, ({ typed }) => typed);
}

/**
 * Compiles an expression that gives text for people to read. Null is `null`, and bytes that are not text show as `\xNN`.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messagePrinter } from 'millrace/kit/expressions';
 *
 * console.log(messagePrinter("'Got ' + payload")(new Message('hello')));
 * ```
 */
export function messagePrinter(text: string): (message: Message) => string {
  const print = onMessage(text, (expression) => expression.text);
  return (message) => {
    try {
      return print(message);
    } catch (error) {
      // Of the errors here, only a payload that cannot be decoded is not a DiagnosticError.
      if (!(error instanceof PermanentError)) throw error;
      return print(new Message(displayText(message), message.headers, message.key));
    }
  };
}

function notNull(text: string, value: unknown): unknown {
  if (value !== null && value !== undefined) return value;
  throw new PermanentError(`${text} gave null. Add a fallback with ?:, or a filter before this stage.`);
}

/**
 * Compiles an expression that names something, such as a file or a topic. Null is a `PermanentError`.
 *
 * @example
 * ```ts
 * import { Message, messageText } from 'millrace';
 *
 * const fileOf = messageText("payload.country + '.csv'");
 * fileOf(new Message('{"country":"no"}')); // no.csv
 * ```
 */
export function messageText(text: string): (message: Message) => string {
  const evaluate = messageTyped(text);
  return (message) => toText(notNull(text, evaluate(message)));
}

/**
 * Like `messageText`, for a URL: each value that follows a literal `/` or `?` of the path is percent-encoded.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messageUrl } from 'millrace/kit/expressions';
 *
 * messageUrl("'http://shop/search?q=' + payload")(new Message('a&b')); // http://shop/search?q=a%26b
 * ```
 */
export function messageUrl(text: string): (message: Message) => string {
  const expression = compileUrlExpression(text);
  const inputOf = inputFor(expression);
  return (message) => toText(notNull(text, expression.typed(inputOf(message))));
}

/**
 * Like `messageText`, for a key to group or compare by: a number gives the same text however it was spelled.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messageKey } from 'millrace/kit/expressions';
 *
 * messageKey('payload.price')(new Message('{"price":19.90}')); // 19.9
 * ```
 */
export function messageKey(text: string): (message: Message) => string {
  const evaluate = messageTyped(text);
  return (message) => toKey(notNull(text, evaluate(message)));
}

/** The message with the JSON that was just written as its payload. */
export function withWritten(message: Message, { chunk, start, end }: PayloadWriter): Message {
  const written = new Message(chunk, message.headers, message.key, start, end);
  const { isJson, charset } = formatOf(message.contentType);
  return isJson && !charset ? written : written.with({ headers: JSON_HEADERS });
}

export function withJson(message: Message, payload: string): Message {
  const { isJson, charset } = formatOf(message.contentType);
  return message.with({ payload, headers: isJson && !charset ? undefined : JSON_HEADERS });
}

/**
 * The message with a typed result as its payload: text and bytes as they are, and anything else as JSON.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messageTyped, withTypedPayload } from 'millrace/kit/expressions';
 *
 * const message = new Message('{"order":{"id":7}}');
 * withTypedPayload(message, messageTyped('payload.order')(message)).text(); // {"id":7}
 * ```
 */
export function withTypedPayload(message: Message, value: unknown): Message {
  if (typeof value === 'string' || value instanceof Uint8Array) return message.with({ payload: value });
  return withJson(message, toJson(value));
}

/**
 * Compiles an expression that gives a message's new payload. Fields that it only moves are copied as they are.
 *
 * @example
 * ```ts
 * import { Message, messageTransform } from 'millrace';
 *
 * const shorten = messageTransform('{id: payload.id, price: payload.price}');
 * shorten(new Message('{"id":7,"note":"…","price":19.90}')).text(); // {"id":7,"price":19.90}
 * ```
 */
export function messageTransform(text: string): (message: Message) => Message {
  const expression = compileExpression(text);
  const inputOf = inputFor(expression);
  const writer = new PayloadWriter();
  return (message) => {
    writer.begin();
    const value = expression.write(inputOf(message), writer);
    return value === WRITTEN ? withWritten(message, writer) : withTypedPayload(message, notNull(text, value));
  };
}
