import { type Message, messageExpression, parseJson, stringifyJson, VERBATIM } from '../../../sdk/index.ts';
import { payloadJson } from '../../../sdk/kit/messages/index.ts';

/** A message, with the values of all the functions' arguments. */
export interface Event {
  message: Message;
  time: number;
  values: unknown[];
}

export interface Argument {
  value(event: Event): unknown;
  /** The value as JSON text, which is `null` for a null. */
  json(event: Event): string;
}

/** In an expression, `payload` is text. On its own as an argument, it is the document that the text holds. */
const WHOLE_PAYLOAD: Argument = {
  value: ({ message }) => parseJson(payloadJson(message), VERBATIM),
  json: ({ message }) => payloadJson(message),
};

const NO_VALUES: unknown[] = [];

/** Evaluates the arguments of all functions as one list, so that a payload is searched once. */
export class Arguments {
  readonly #expressions: string[] = [];

  declare(expression: string): Argument {
    if (expression === 'payload') return WHOLE_PAYLOAD;
    if (!this.#expressions.includes(expression)) this.#expressions.push(expression);
    const at = this.#expressions.indexOf(expression);
    return { value: ({ values }) => values[at], json: ({ values }) => stringifyJson(values[at]) };
  }

  compile(): (message: Message) => unknown[] {
    const [first, second] = this.#expressions;
    if (first === undefined) return () => NO_VALUES;
    if (second !== undefined)
      return messageExpression(`{${this.#expressions.join(', ')}}`, VERBATIM) as (
        message: Message,
      ) => unknown[];
    const evaluate = messageExpression(first, VERBATIM);
    return (message) => [evaluate(message)];
  }
}
