import { DiagnosticError } from '../../core/diagnostic.ts';
import type { JsonOutput } from '../../core/json/fields.ts';
import { displayBytes } from '../../core/text.ts';
import { compileValue, compileWriter, type Evaluate, WRITTEN } from './compile.ts';
import { asBoolean } from './convert.ts';
import { endEvaluation } from './evaluation.ts';
import { Failure } from './failure.ts';
import { javaHash } from './hash.ts';
import { printMoment } from './library/date-pattern.ts';
import { Moment } from './library/moment.ts';
import { parse } from './parser.ts';
import { findReads, varies, type Reads } from './reads.ts';
import type { Node } from './syntax.ts';
import * as printers from './text.ts';
import { withEncodedValues } from './url.ts';

export { javaHash, type Reads, WRITTEN };

/** The message on which an expression is evaluated. */
export interface ExpressionInput {
  payload: unknown;
  headers: Readonly<Record<string, unknown>>;
}

/** A compiled expression. Each of its forms evaluates it, and throws a `DiagnosticError` if that fails. */
export interface RootExpression<Root = object> {
  /** The result as a plain value. Bytes are a Uint8Array, and a number that a double cannot hold is a bigint or a Decimal. */
  (root: Root): unknown;
  /** The result as Java prints it, for people to read. Unlike the plain value, this still knows 3.0 from 3. */
  text: (root: Root) => string;
  /** The result as a condition: a boolean, or text such as `true` or `no`. Anything else is an error. */
  test: (root: Root) => boolean;
  /** The result as a plain value, except that a number whose spelling a double would change is a Decimal. */
  verbatim: (root: Root) => unknown;
  /** The result with its Java type kept, for `toText`, `toJson` and `toKey`. Text, bytes, booleans, lists and null are plain. */
  typed: (root: Root) => unknown;
}

/** A compiled expression whose root is a message. */
export interface Expression extends RootExpression<ExpressionInput> {
  reads: Reads;
  /** Whether the result can be kept: nothing is read from the message, the clock or a random source. */
  constant: boolean;
  /** @internal Like `typed`, but it may write the result to `output` as JSON, and then gives WRITTEN. */
  write: (input: ExpressionInput, output: JsonOutput) => unknown;
}

function diagnose(error: unknown, source?: string): unknown {
  const failure =
    error instanceof RangeError
      ? new Failure(
          'limit',
          `A value is too large or too deeply nested (${error.message}).`,
          'Use a smaller value or a shorter expression.',
        )
      : error;
  if (!(failure instanceof Failure)) return error;
  const { code, message, remedy } = failure;
  const span = source === undefined ? undefined : (failure.span ?? { start: 0, end: source.length });
  return new DiagnosticError({ code: `expression-${code}`, message, remedy, span, source });
}

/** Writing a result can meet a limit too. */
function print(printer: (value: unknown) => string, value: unknown): string {
  try {
    return printer(value);
  } catch (error) {
    throw diagnose(error);
  } finally {
    endEvaluation();
  }
}

/**
 * A typed result as JSON. Bytes become Base64, and dates become text.
 *
 * @example
 * ```ts
 * import { compileRootExpression, toJson } from 'millrace/kit/expressions';
 *
 * toJson(compileRootExpression('{half: total / 2.0}').typed({ total: 6 })); // {"half":3.0}
 * ```
 */
export const toJson = (value: unknown): string => print(printers.toJson, value);

/**
 * A typed result as Java's `String.valueOf` prints it. A number from a payload keeps its text.
 *
 * @example
 * ```ts
 * import { compileRootExpression, toText } from 'millrace/kit/expressions';
 *
 * toText(compileRootExpression('{half: total / 2.0}').typed({ total: 6 })); // {half=3.0}
 * ```
 */
export const toText = (value: unknown): string =>
  typeof value === 'string' ? value : print(printers.toText, value);

/**
 * A typed result as text to group or compare by. Unlike with `toText`, 19.9 and 19.90 give the same.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messageTyped, toKey } from 'millrace/kit/expressions';
 *
 * toKey(messageTyped('payload.price')(new Message('{"price":19.90}'))); // 19.9
 * ```
 */
export const toKey = (value: unknown): string =>
  typeof value === 'string' ? value : print(printers.toKey, value);

function prepare(source: string, rootIsMessage: boolean, rewrite = (tree: Node) => tree) {
  const form =
    <Result>(evaluate: Evaluate, finish: (value: unknown) => Result) =>
    (input: unknown, output?: JsonOutput): Result => {
      try {
        return finish(evaluate(input, output));
      } catch (error) {
        throw diagnose(error, source);
      } finally {
        endEvaluation();
      }
    };
  try {
    const tree = rewrite(parse(source));
    const code = compileValue(tree, rootIsMessage);
    // Built on first use. Checking an expression then needs no `eval`, and works under any content security policy.
    let [value, writer]: (Evaluate | undefined)[] = [];
    const evaluate: Evaluate = (input) => (value ??= code.build<Evaluate>())(input);
    const write: Evaluate = (input, output) =>
      (writer ??= compileWriter(tree).build<Evaluate>())(input, output);
    const run = Object.assign(form(evaluate, printers.toPlain), {
      text: form(evaluate, (result) => printers.printWith(displayBytes, result)),
      test: form(evaluate, asBoolean),
      verbatim: form(evaluate, printers.toVerbatim),
      typed: form(evaluate, (result) => result),
    });
    return { run, write: form(write, (result) => result), reads: findReads(tree), varying: varies(tree) };
  } catch (error) {
    throw diagnose(error, source);
  }
}

/**
 * Compiles SpEL whose root is a message. Compiling and evaluating both throw `DiagnosticError`.
 *
 * @example
 * ```ts
 * import { compileExpression } from 'millrace/dsl';
 *
 * const large = compileExpression('payload.total > 50');
 * large({ payload: '{"total": 59.0}', headers: {} }); // true
 * ```
 */
export function compileExpression(text: string): Expression {
  return onMessage(prepare(text, true));
}

/** @internal Like `compileExpression`, but the values in a URL's path and query are percent-encoded. */
export const compileUrlExpression = (text: string): Expression =>
  onMessage(prepare(text, true, withEncodedValues));

function onMessage({ run, write, reads, varying }: ReturnType<typeof prepare>): Expression {
  const constant = !varying && !reads.payload && reads.headers !== 'all' && reads.headers.length === 0;
  return Object.assign(run, { write, reads, constant });
}

/**
 * Compiles SpEL whose root is any plain object. `size()` calls the root's own function `size`, or reads its own value
 * of that name.
 *
 * @example
 * ```ts
 * import { compileRootExpression } from 'millrace/kit/expressions';
 *
 * compileRootExpression('size() >= 10').test({ size: 12 }); // true
 * ```
 */
export function compileRootExpression(text: string): RootExpression {
  return prepare(text, false).run;
}

/** @internal Whether the expression reads neither the clock nor a random source. Throws if it is not valid. */
export const isRepeatable = (text: string): boolean => !prepare(text, false).varying;

/**
 * The local time in a Java date pattern.
 *
 * @example
 * ```ts
 * import { printNow } from 'millrace/kit/expressions';
 *
 * const fileName = `orders-${printNow('yyyy-MM-dd')}.csv`;
 * ```
 */
export function printNow(pattern: string): string {
  try {
    return printMoment(Moment.at('ZonedDateTime', Date.now()), pattern);
  } catch (error) {
    throw diagnose(error, pattern);
  }
}
