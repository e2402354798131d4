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

/** The names that lead to a field, from the payload on. */
export type Path = readonly string[];

/** The names in `root.a.b`. */
function pathFrom(root: string, node: Node): Path | undefined {
  if (node.kind !== 'property') return undefined;
  if (!node.target) return node.name === root ? [] : undefined;
  const before = pathFrom(root, node.target);
  return before && [...before, node.name];
}

export const payloadPath = (node: Node) => pathFrom('payload', node);
export const leadsTo = (prefix: Path, path: Path) => prefix.every((name, at) => name === path[at]);

/**
 * The fields that the expression reads, none within another, and with `deep` those of nested objects. Undefined if
 * it may use the payload in any other way.
 */
export function payloadFields(tree: Node, deep = false): Path[] | undefined {
  const paths: Path[] = [];
  const usesOnlyFields = (node: Node): boolean => {
    const path = payloadPath(node);
    if (path) return path.length > 0 && Boolean(paths.push(path));
    if (node.kind === 'variable' || node.kind === 'each') return false;
    // Other text may equal the payload, and would then be given an object that holds only some of its fields.
    if (node.kind === 'property' && (pathFrom('headers', node)?.length ?? 2) > 1) deep = false;
    if ('target' in node && !node.target) return node.kind === 'property' && node.name === 'headers';
    return children(node).every(usesOnlyFields);
  };
  if (!usesOnlyFields(tree)) return undefined;
  const fields: Path[] = [];
  for (const path of paths
    .map((each) => (deep ? each : each.slice(0, 1)))
    .sort((a, b) => a.length - b.length)) {
    if (!fields.some((field) => leadsTo(field, path))) fields.push(path);
    if (fields.length > MAX_VALUES) return undefined;
  }
  return fields;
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
  readonly #wanted: readonly Path[];
  #pattern: RegExp | undefined;
  #misses = 0;

  constructor(wanted: readonly Path[]) {
    this.#wanted = wanted;
  }

  match(text: string): RegExpExecArray | null {
    if (text.length > MAX_CHARACTERS) return null;
    const match = this.#pattern?.exec(text) ?? null;
    if (!match && this.#misses++ % MISSES_PER_LESSON === 0) this.#learn(text);
    return match;
  }

  #learn(text: string): void {
    const budget = { values: MAX_VALUES };
    const captured: Path[] = [];
    const holding = (sample: unknown, paths: readonly Path[], depth: number): string => {
      if (!isMap(sample) || !paths.every((path) => Object.hasOwn(sample, path[depth]!))) {
        budget.values = -1;
        return '';
      }
      return objectPattern(Object.keys(sample), SPACE, (key) => {
        const within = paths.filter((path) => path[depth] === key);
        if (!within[0]) return `(?:${patternLike(sample[key], SPACE, budget)})`;
        if (within[0].length > depth + 1)
          return --budget.values < 0 ? '' : holding(sample[key], within, depth + 1);
        captured.push(within[0]);
        // A wanted field may be copied as it is, so it must be as compact as `toJson` would write it.
        return `(${patternLike(sample[key], '', budget)})`;
      });
    };
    const source = holding(sampleOf(text), this.#wanted, 0);
    if (budget.values < 0) return;
    const pattern = new RegExp(`^${source}${SPACE}$`);
    if (!pattern.test(text)) return;
    this.places = this.#wanted.map((path) => captured.indexOf(path) + 1);
    this.#pattern = pattern;
  }
}
