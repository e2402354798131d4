// What a window computes: aggregate functions of expressions, and arithmetic over them.
import { DiagnosticError, type Span, suggest } from '../core/diagnostic.ts';
import { Decimal } from '../core/json/decimal.ts';
import { Failure, LIMITS, quote } from './expression/failure.ts';
import { compileExpression } from './expression/index.ts';
import { type Token, tokenize } from './expression/lexer.ts';

const EXAMPLE_ARGUMENTS = {
  count: ['payload.coupon'],
  sum: ['payload.amount'],
  avg: ['payload.amount'],
  min: ['payload.amount'],
  max: ['payload.amount'],
  first: ['payload.amount'],
  last: ['payload.amount'],
  minBy: ['payload', 'payload.price'],
  maxBy: ['payload', 'payload.price'],
  countDistinct: ['payload.user'],
  collect: ['payload.id'],
  percentile: ['payload.latency', '0.99'],
};
const NAMES = Object.keys(EXAMPLE_ARGUMENTS) as AggregateName[];
const LEVELS = [
  ['+', '-'],
  ['*', '/'],
] as const;

/** The aggregate functions. */
export type AggregateName = keyof typeof EXAMPLE_ARGUMENTS;

/** The syntax tree of an aggregation. A call's arguments are the texts of expressions on a message. */
export type Aggregation =
  | { kind: 'call'; name: AggregateName; args: string[] }
  | { kind: 'number'; value: Decimal }
  | { kind: 'arithmetic'; operator: '+' | '-' | '*' | '/'; left: Aggregation; right: Aggregation };

const aggregateNamed = (text: string) => NAMES.find((name) => name.toLowerCase() === text.toLowerCase());

class Parser {
  readonly #source: string;
  readonly #tokens: Token[];
  #position = 0;
  #depth = 0;
  #hasCall = false;

  constructor(source: string) {
    this.#source = source;
    this.#tokens = tokenize(source);
  }

  whole(): Aggregation {
    const tree = this.#arithmetic(0);
    if (this.#token.kind !== 'end') this.#unexpected('+, -, *, / or the end');
    if (this.#hasCall) return tree;
    const span = { start: 0, end: this.#source.length };
    return this.#refuse('It has no aggregate function.', 'Use one, as in sum(payload.amount).', span);
  }

  get #token(): Token {
    const end = this.#source.length;
    return this.#tokens[this.#position] ?? { kind: 'end', text: '', start: end, end };
  }

  #accept(text: string): boolean {
    const found = this.#token.text === text;
    if (found) this.#position++;
    return found;
  }

  #refuse(message: string, remedy: string, { start, end }: Span): never {
    throw new Failure('syntax', message, remedy, { start, end });
  }

  #unexpected(wanted: string): never {
    const { text } = this.#token;
    return this.#refuse(
      `Expected ${wanted}, but found ${text ? quote(text) : 'the end'}.`,
      'Aggregates combine only with numbers and + - * /. Do anything else inside them, or in a transform after this stage.',
      this.#token,
    );
  }

  #arithmetic(level: number): Aggregation {
    if (level === LEVELS.length) return this.#nested();
    for (let left = this.#arithmetic(level + 1); ;) {
      const operator = LEVELS[level]!.find((symbol) => this.#accept(symbol));
      if (!operator) return left;
      left = { kind: 'arithmetic', operator, left, right: this.#arithmetic(level + 1) };
    }
  }

  #nested(): Aggregation {
    if (++this.#depth > LIMITS.nesting)
      this.#refuse(`It nests deeper than ${LIMITS.nesting} levels.`, 'Simplify it.', this.#token);
    const operand = this.#operand();
    this.#depth--;
    return operand;
  }

  #operand(): Aggregation {
    if (this.#accept('-')) {
      const zero = { kind: 'number', value: Decimal.from(0) } as const;
      return { kind: 'arithmetic', operator: '-', left: zero, right: this.#nested() };
    }
    if (this.#accept('(')) {
      const inner = this.#arithmetic(0);
      return this.#accept(')') ? inner : this.#unexpected('")"');
    }
    if (this.#token.kind === 'word') return this.#call();
    const value = Decimal.parse(this.#token.text.replace(/L$/i, ''));
    if (!value) this.#unexpected('an aggregate function or a number');
    this.#position++;
    return { kind: 'number', value };
  }

  #call(): Aggregation {
    const word = this.#tokens[this.#position++]!;
    if (!this.#accept('(')) {
      this.#refuse(
        `${quote(word.text)} is outside any aggregate function.`,
        'A window has many messages. Say how to combine them, as in sum(payload.amount) or last(payload.name).',
        word,
      );
    }
    const name =
      aggregateNamed(word.text) ??
      this.#refuse(`There is no aggregate function ${quote(word.text)}.`, suggest(word.text, NAMES), word);
    const spans = this.#argumentSpans();
    const args = spans.map(({ start, end }) => this.#source.slice(start, end));
    this.#hasCall = true;
    if (name === 'count' && ['', '*'].includes(args.join())) return { kind: 'call', name, args: [] };

    const example = EXAMPLE_ARGUMENTS[name];
    const remedy = `Write it like ${name}(${example.join(', ')}).`;
    if (args.length !== example.length) {
      const wanted =
        example.length === 2 ? 'two arguments' : `${name === 'count' ? 'at most ' : ''}one argument`;
      this.#refuse(`${name} takes ${wanted}, not ${args.length}.`, remedy, word);
    }
    if (name === 'percentile' && !(Number(args[1]) >= 0 && Number(args[1]) <= 1))
      this.#refuse('The second argument of percentile must be a number from 0 to 1.', remedy, spans[1]!);
    for (const span of name === 'percentile' ? spans.slice(0, 1) : spans) this.#checkExpression(span);
    return { kind: 'call', name, args };
  }

  /** Reads up to the bracket that closes the call. */
  #argumentSpans(): Span[] {
    const spans: Span[] = [];
    let [first, depth] = [this.#position, 0];
    if (this.#accept(')')) return spans;
    for (;;) {
      const token = this.#token;
      if (token.kind === 'end') this.#refuse('A bracket is never closed.', 'Add ")".', token);
      if (depth === 0 && (token.text === ',' || token.text === ')')) {
        if (first === this.#position) this.#refuse('An argument is missing.', 'Add it.', token);
        spans.push({ start: this.#tokens[first]!.start, end: this.#tokens[this.#position - 1]!.end });
        first = ++this.#position;
        if (token.text === ')') return spans;
        continue;
      }
      if (token.kind === 'symbol' && /[([{]$/.test(token.text)) depth++;
      else if (token.kind === 'symbol' && /[)\]}]/.test(token.text)) depth = Math.max(0, depth - 1);
      else this.#checkNotAggregate(token);
      this.#position++;
    }
  }

  #checkNotAggregate(token: Token): void {
    const [before, after] = [this.#tokens[this.#position - 1]!, this.#tokens[this.#position + 1]];
    if (after?.text === '(' && !/[.#]$/.test(before.text) && aggregateNamed(token.text))
      this.#refuse('Aggregate functions cannot be nested.', 'Use a second window after this one.', token);
  }

  #checkExpression({ start, end }: Span): void {
    try {
      compileExpression(this.#source.slice(start, end));
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      const span = error.span
        ? { start: start + error.span.start, end: start + error.span.end }
        : { start, end };
      throw new DiagnosticError({ ...error.toJSON(), span, source: this.#source });
    }
  }
}

/**
 * Parses the text of a `--compute` option. Throws a `DiagnosticError` that points at the mistake.
 *
 * @example
 * ```ts
 * import { parseAggregation } from 'millrace/dsl';
 *
 * parseAggregation('sum(payload.amount)'); // { kind: 'call', name: 'sum', args: ['payload.amount'] }
 * ```
 */
export function parseAggregation(source: string): Aggregation {
  try {
    return new Parser(source).whole();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const { code, message, remedy, span } = error;
    throw new DiagnosticError({ code: `expression-${code}`, message, remedy, span, source });
  }
}
