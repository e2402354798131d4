import { fail, quote } from './failure.ts';
import {
  ANY_TEXT,
  characterCost,
  choiceCost,
  lookaroundCost,
  NOTHING,
  repeatCost,
  sequenceCost,
  type Cost,
} from './regex-cost.ts';

const BREAKS = '\\n\\r\\x85\\u2028\\u2029';
const START = '(?<![^])';
const END = '(?![^])';
const LAST_LINE_END = `(?=(?:\\r\\n|[${BREAKS}])?${END})`;
const table = (entries: Record<string, string>) => new Map(Object.entries(entries));
const ANCHORS = table({
  A: START,
  z: END,
  Z: LAST_LINE_END,
  b: '\\b',
  B: '\\B',
  R: `(?:\\r\\n|[\\v\\f${BREAKS}])`,
});
const CONTROLS = table({ t: '\t', n: '\n', r: '\r', f: '\f', a: '\x07', e: '\x1b' });
const SETS = table({
  d: '0-9',
  w: '\\w',
  s: ' \\t-\\r',
  h: '\\t\\p{Zs}',
  v: `\\v\\f${BREAKS}`,
  Lower: 'a-z',
  Upper: 'A-Z',
  Alpha: 'a-zA-Z',
  Digit: '0-9',
  Alnum: 'a-zA-Z0-9',
  XDigit: '0-9a-fA-F',
  ASCII: '\\0-\\x7f',
  Punct: '!-\\/:-@\\[-`\\{-~',
  Graph: '!-~',
  Print: ' -~',
  Blank: ' \\t',
  Space: ' \\t-\\r',
  Cntrl: '\\0-\\x1f\\x7f',
});
const LETTERS = Array.from({ length: 26 }, (_, index) => String.fromCharCode(97 + index));

const escaped = (char: string) =>
  /\w/.test(char) ? char : `\\u{${(char.codePointAt(0) ?? 0).toString(16)}}`;

/** A translated piece. It is `loose` if it can match one run of text in many ways when repeated. */
interface Piece {
  source: string;
  cost: Cost;
  optional?: boolean;
  loose?: boolean;
  wild?: boolean;
}

const oneCharacter = (source: string): Piece => ({ source, cost: characterCost(source) });
const position = (source: string): Piece => ({ source, cost: NOTHING });

/** Rewrites Java's dialect as JavaScript's: flags, anchors, quoting, class algebra, possessive and atomic forms. */
export class Translator {
  readonly groups = new Map([['0', 0]]);
  unicodeCase = false;
  private readonly pattern: string;
  private rest: string;
  private flags = '';
  private captures = 0;
  private atomics = 0;

  constructor(pattern: string) {
    this.pattern = pattern;
    this.rest = pattern.replace(
      /\\Q([^]*?)(?:\\E|$)|\\[^]/g,
      (all, text?: string) => text?.replace(/[^\w\x80-\uffff]/g, '\\$&') ?? all,
    );
  }

  invalid(reason: string): never {
    return fail(
      'value',
      `The pattern ${quote(this.pattern)} is invalid: ${reason}.`,
      'Put a backslash before a character meant literally.',
    );
  }

  whole(): Piece {
    const piece = this.alternatives();
    return this.rest ? this.invalid('a ")" closes nothing') : piece;
  }

  private eat(token: RegExp): string[] | undefined {
    const match = token.exec(this.rest) ?? undefined;
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }

  private alternatives(): Piece {
    const branches: Piece[] = [];
    do branches.push(this.sequence());
    while (this.eat(/^\|/));
    const sources = branches.map((branch) => branch.source);
    return {
      source: sources.join('|'),
      cost: branches.map((branch) => branch.cost).reduce(choiceCost),
      loose: branches.some((branch) => branch.loose) || new Set(sources).size < sources.length,
    };
  }

  private sequence(): Piece {
    const pieces: Piece[] = [];
    for (;;) {
      if (this.flags.includes('x')) this.eat(/^(?:\s|#.*)+/);
      if (/^(?:$|[|)])/.test(this.rest)) break;
      pieces.push(this.quantified(this.atom()));
    }
    const loose = pieces.some(
      (piece) => piece.loose && (piece.wild || pieces.every((other) => other === piece || other.optional)),
    );
    const cost = pieces.map((piece) => piece.cost).reduce(sequenceCost, NOTHING);
    return { source: pieces.map((piece) => piece.source).join(''), cost, loose };
  }

  private quantified(atom: Piece): Piece {
    const [, count, least, most = least, mode = ''] = this.eat(/^([*+?]|\{(\d+)(?:,(\d*))?\})([?+]?)/) ?? [];
    if (!count) return atom;
    const min = Number(least ?? count === '+');
    const max = count === '?' ? 1 : Number(most || Infinity);
    const [optional, unbounded] = [min === 0, max === Infinity];
    const cost = repeatCost(atom.cost, min, max);
    if (mode === '+') return { source: this.atomic(`(?:${atom.source})${count}`), cost, optional };
    if (unbounded && atom.loose) {
      const remedy = 'Remove one of the repeats, or make the inner one possessive, as in (a++)+.';
      fail(
        'limit',
        `The pattern ${quote(this.pattern)} repeats a repeat, which can take exponential time.`,
        remedy,
      );
    }
    return {
      source: `(?:${atom.source})${count}${mode}`,
      cost,
      optional,
      loose: unbounded || atom.loose,
      wild: atom.wild,
    };
  }

  private atomic(source: string): string {
    const name = `a${this.atomics++}`;
    return `(?=(?<${name}>${source}))\\k<${name}>`;
  }

  private atom(): Piece {
    if (this.eat(/^\(/)) return this.group();
    if (this.eat(/^\[/)) return oneCharacter(this.characterClass());
    if (this.eat(/^\./))
      return { ...oneCharacter(this.flags.includes('s') ? '[^]' : `[^${BREAKS}]`), wild: true };
    const lines = this.flags.includes('m');
    if (this.eat(/^\^/)) return position(lines ? `(?<![^${BREAKS}])(?!(?<=\\r)\\n)(?=[^])` : START);
    if (this.eat(/^\$/)) return position(`${lines ? `(?![^${BREAKS}])` : LAST_LINE_END}(?!(?<=\\r)\\n)`);
    if (/^[*+?{]/.test(this.rest)) this.invalid(`"${this.rest.charAt(0)}" has nothing to repeat`);
    const anchor = ANCHORS.get(this.eat(/^\\([AzZbBR])/)?.[1] ?? '');
    if (anchor) return position(anchor);
    const reference = this.eat(/^\\(?:([1-9])|k<(\w+)>)/);
    if (reference)
      return { source: `\\k<g${this.groups.get(reference[1] ?? reference[2] ?? '')}>`, cost: ANY_TEXT };
    return oneCharacter(this.namedSet() ?? this.set(escaped(this.character())));
  }

  private group(): Piece {
    const outer = this.flags;
    const [, on = '', off = '', ending] = this.eat(/^\?([imsxu]*)(?:-([imsxu]+))?([:)])/) ?? [];
    this.flags = (this.flags + on).replace(new RegExp(`[${off}]`, 'g'), '');
    this.unicodeCase ||= this.flags.includes('i') && this.flags.includes('u');
    if (ending === ')') return { ...position(''), optional: true };
    let opener = ending ? '?:' : this.eat(/^\?(?:<?[=!]|>)/)?.[0];
    if (!opener) {
      const name = this.eat(/^\?<([a-zA-Z][a-zA-Z\d]*)>/)?.[1];
      opener = `?<g${++this.captures}>`;
      for (const key of [String(this.captures), name]) if (key) this.groups.set(key, this.captures);
    }
    const inner = this.alternatives();
    if (!this.eat(/^\)/)) this.invalid('a "(" is never closed');
    this.flags = outer;
    const cost = /[=!]$/.test(opener) ? lookaroundCost(inner.cost) : inner.cost;
    return opener === '?>'
      ? { source: this.atomic(inner.source), cost }
      : { source: `(${opener}${inner.source})`, cost, loose: inner.loose };
  }

  private character(): string {
    const code = this.eat(
      /^\\(?:x\{(10[\da-fA-F]{4}|[\da-fA-F]{1,5})\}|x([\da-fA-F]{2})|u([\da-fA-F]{4})|0([0-3]?[0-7]{1,2}))/,
    );
    if (code)
      return String.fromCodePoint(
        Number.parseInt(code[1] ?? code[2] ?? code[3] ?? code[4] ?? '', code[4] ? 8 : 16),
      );
    const [, slash, char = ''] = this.eat(/^(\\)([^])|^(?!\\)/u) ?? this.invalid('it ends in a backslash');
    if (!slash) return this.eat(/^[^]/u)?.[0] ?? this.invalid('a "[" is never closed');
    return /[a-z\d]/i.test(char) ? (CONTROLS.get(char) ?? this.invalid(`\\${char} is not supported`)) : char;
  }

  private namedSet(): string | undefined {
    const [, letter = '', long, short] = this.eat(/^\\([dwshv]|p(?=\{(\w+)\}|(\w)))/i) ?? [];
    if (!letter) return undefined;
    if (long ?? short) this.eat(/^(?:\{\w+\}|\w)/);
    const name = long ?? short ?? letter.toLowerCase();
    const property = name
      .replace(/^Is(?=Latin|Greek|Cyrillic|Han|Arabic|Hebrew|Hiragana|Katakana|Thai)/, 'Script=')
      .replace(/^Is/, '');
    return `[${letter === letter.toLowerCase() ? '' : '^'}${SETS.get(name) ?? `\\p{${property}}`}]`;
  }

  /** Java ignores the case of ASCII letters only, and can do so for part of a pattern. */
  private set(members: string): string {
    if (!this.flags.includes('i')) return `[${members}]`;
    const test = new RegExp(`[${members}]`, 'iu');
    const both = LETTERS.filter((letter) => test.test(letter)).join('');
    return `[${members}${both}${both.toUpperCase()}]`;
  }

  private characterClass(): string {
    const negated = this.eat(/^\^/);
    const unions: string[] = [];
    let first = true;
    do {
      let members = '';
      const others: string[] = [];
      for (; first || !/^(?:\]|&&)/.test(this.rest); first = false) {
        const inner = this.eat(/^\[/) ? this.characterClass() : this.namedSet();
        if (inner === undefined)
          members +=
            escaped(this.character()) + (this.eat(/^-(?![[\]])/) ? `-${escaped(this.character())}` : '');
        else if (/^\[(?!\^)/.test(inner)) members += inner.slice(1, -1);
        else others.push(inner);
      }
      // The lookahead keeps overlapping members from becoming choices to backtrack over.
      unions.push(
        others.length > 0 ? `(?:(?=${[this.set(members), ...others].join('|')})[^])` : this.set(members),
      );
    } while (this.eat(/^&&/));
    this.eat(/^\]/);
    const all =
      unions.length === 1 ? unions.join('') : `(?:${unions.map((union) => `(?=${union})`).join('')}[^])`;
    return !negated ? all : all.startsWith('[') ? `[^${all.slice(1)}` : `(?:(?!${all})[^])`;
  }
}
