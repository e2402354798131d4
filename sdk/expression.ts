import type { Headers, Message } from '../binders/message.ts';
import { compileExpression } from '../dsl/expression/index.ts';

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
