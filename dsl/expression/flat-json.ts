// A stream's messages mostly share one layout of fields. A regular expression made for that layout checks
// a whole document and finds the wanted fields several times faster than it can be parsed. Whatever it does not
// match is parsed as usual, so it decides only the speed.
import { numberFromJson, parseJson } from './json.ts';
import { children } from './reads.ts';
import type { Node } from './syntax.ts';
import { isList, isMap } from './values.ts';

const MAX_VALUES = 128;
const MAX_CHARACTERS = 16 * 1024;
/** A stream of many layouts must not pay for a new pattern with each message. */
const MISSES_PER_LESSON = 4096;

// Only spellings that `toJson` would write again as they are.
const CHARACTERS = String.raw`[^"\\\x00-\x1f\ud800-\udfff]*`;
const TEXT = String.raw`"${CHARACTERS}(?:\\["\\nrt]${CHARACTERS})*"`;
const NUMBER = String.raw`-?(?:[1-9]\d{0,6}\.(?:\d{0,6}[1-9]|0)|[1-9]\d{0,99}|0\.(?!000)\d{0,6}[1-9])|0`;
const SCALAR = `${TEXT}|${NUMBER}|true|false|null`;
const SPACE = String.raw`[ \t\r\n]*`;

/** The name in `payload.name`. */
export function payloadField(node: Node): string | undefined {
  if (node.kind !== 'property' || node.target?.kind !== 'property') return undefined;
  return node.target.name === 'payload' && !node.target.target ? node.name : undefined;
}

/** The fields that the expression reads as `payload.name`. Undefined if it may use the payload in any other way. */
export function payloadFields(tree: Node): string[] | undefined {
  const names = new Set<string>();
  const usesOnlyFields = (node: Node): boolean => {
    const name = payloadField(node);
    if (name !== undefined) return Boolean(names.add(name));
    if (node.kind === 'variable' || node.kind === 'each') return false;
    if ('target' in node && !node.target) return node.kind === 'property' && node.name === 'headers';
    return children(node).every(usesOnlyFields);
  };
  return usesOnlyFields(tree) ? [...names] : undefined;
}

export function valueFrom(spelling: string): unknown {
  const first = spelling[0];
  if (first === '{' || first === '[') return parseJson(spelling);
  if (first === '"') return spelling.includes('\\') ? JSON.parse(spelling) : spelling.slice(1, -1);
  return first === 'n' ? null : first === 't' || first === 'f' ? first === 't' : numberFromJson(spelling);
}

function sampleOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function objectPattern(keys: string[], space: string, patternOf: (key: string) => string): string {
  const nameOf = (key: string) => JSON.stringify(key).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const fields = keys.map((key) => `${nameOf(key)}:${space}${patternOf(key)}`);
  return `\\{${space}${fields.join(`,${space}`)}${keys.length > 0 ? space : ''}\\}`;
}

/** Matches values that are laid out like the sample: the same keys, and lists of what its lists start with. */
function patternLike(sample: unknown, space: string, budget: { values: number }): string {
  if (--budget.values < 0) return '';
  const inner = (value: unknown) => `(?:${patternLike(value, space, budget)})`;
  if (isList(sample))
    return `\\[${space}(?:${inner(sample[0])}${space}(?:,${space}(?![\\s\\]])|(?=\\])))*\\]|null`;
  return isMap(sample)
    ? `${objectPattern(Object.keys(sample), space, (key) => inner(sample[key]))}|null`
    : SCALAR;
}

export class FlatJson {
  /** For each wanted field, where a match holds its spelling. */
  places: number[] = [];
  readonly #wanted: readonly string[];
  #pattern: RegExp | undefined;
  #misses = 0;

  constructor(wanted: readonly string[]) {
    this.#wanted = wanted;
  }

  match(text: string): RegExpExecArray | null {
    if (text.length > MAX_CHARACTERS) return null;
    const match = this.#pattern?.exec(text) ?? null;
    if (!match && this.#misses++ % MISSES_PER_LESSON === 0) this.#learn(text);
    return match;
  }

  #learn(text: string): void {
    const document = sampleOf(text);
    if (!isMap(document)) return;
    const keys = Object.keys(document);
    if (!this.#wanted.every((name) => keys.includes(name))) return;
    const budget = { values: MAX_VALUES };
    // A wanted field may be copied as it is, so it must be as compact as `toJson` would write it.
    const source = objectPattern(keys, SPACE, (key) =>
      this.#wanted.includes(key)
        ? `(${patternLike(document[key], '', budget)})`
        : `(?:${patternLike(document[key], SPACE, budget)})`,
    );
    if (budget.values < 0) return;
    const pattern = new RegExp(`^${source}${SPACE}$`);
    if (!pattern.test(text)) return;
    const captured = keys.filter((key) => this.#wanted.includes(key));
    this.places = this.#wanted.map((name) => captured.indexOf(name) + 1);
    this.#pattern = pattern;
  }
}
