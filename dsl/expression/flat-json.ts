// A stream's messages mostly share one layout of plain fields. A regular expression made for that layout checks
// a whole document and finds the wanted fields several times faster than it can be parsed. Whatever it does not
// match is parsed as usual, so it decides only the speed.
import { numberFromJson } from './json.ts';
import { children } from './reads.ts';
import type { Node } from './syntax.ts';
import { isMap } from './values.ts';

const MAX_FIELDS = 64;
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

export function scalarFrom(spelling: string): unknown {
  const first = spelling[0];
  if (first === '"') return spelling.includes('\\') ? JSON.parse(spelling) : spelling.slice(1, -1);
  return first === 'n' ? null : first === 't' || first === 'f' ? first === 't' : numberFromJson(spelling);
}

function keysOf(text: string): string[] {
  try {
    const document: unknown = JSON.parse(text);
    return isMap(document) ? Object.keys(document) : [];
  } catch {
    return [];
  }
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
    const keys = keysOf(text);
    if (keys.length > MAX_FIELDS || !this.#wanted.every((name) => keys.includes(name))) return;
    const fields = keys.map((key) => {
      const name = JSON.stringify(key).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
      return `${name}:${SPACE}(${this.#wanted.includes(key) ? '' : '?:'}${SCALAR})`;
    });
    const pattern = new RegExp(`^\\{${SPACE}${fields.join(`,${SPACE}`)}${SPACE}\\}${SPACE}$`);
    if (!pattern.test(text)) return;
    const captured = keys.filter((key) => this.#wanted.includes(key));
    this.places = this.#wanted.map((name) => captured.indexOf(name) + 1);
    this.#pattern = pattern;
  }
}
