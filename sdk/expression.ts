import type { Headers, Message } from '../binders/message.ts';
import { compileExpression, toText } from '../dsl/expression/index.ts';
import { PermanentError } from './errors.ts';

const springHeaders = new WeakMap<Message, Headers>();

/** Spring gives every message an `id` and a `timestamp` on arrival. We make them only for those who look. */
export function headersWithIdentity(message: Message): Headers {
  let headers = springHeaders.get(message);
  if (!headers) {
    headers = { id: crypto.randomUUID(), timestamp: Date.now(), ...message.headers };
    springHeaders.set(message, headers);
  }
  return headers;
}

/** Compiles SpEL to a function of a message. The payload is decoded only if the expression reads it. */
export function messageExpression(text: string): (message: Message) => unknown {
  const evaluate = compileExpression(text);
  const { payload, headers } = evaluate.reads;
  const needsIdentity = headers === 'all' || headers.includes('id') || headers.includes('timestamp');
  return (message) =>
    evaluate({
      payload: payload ? message.payload : '',
      headers: needsIdentity ? headersWithIdentity(message) : message.headers,
    });
}

/** For an expression that must give true or false. */
export function messageCondition(text: string): (message: Message) => boolean {
  const evaluate = messageExpression(text);
  return (message) => {
    const result = evaluate(message);
    if (typeof result === 'boolean') return result;
    throw new PermanentError(`${text} gave ${toText(result).slice(0, 100)}. It must give true or false.`);
  };
}

/** For an expression that names something, such as a file or a topic. */
export function messageText(text: string): (message: Message) => string {
  const evaluate = messageExpression(text);
  return (message) => {
    const result = evaluate(message);
    if (result instanceof Uint8Array) return Buffer.from(result).toString();
    if (result !== null && result !== undefined) return toText(result);
    throw new PermanentError(`${text} gave null. Add a fallback with ?:.`);
  };
}
