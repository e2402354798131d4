// YAML in which every value is text as typed, so that `007`, `1.10` and `no` reach an app unchanged.
import { isNode, LineCounter, parseAllDocuments, visit, type Document } from 'yaml';
import { DiagnosticError } from './diagnostic.ts';

const MAX_DEPTH = 32;
const QUOTE_IT =
  'Use plain spaces, not tabs or no-break ones, and quote a value that holds ": " or " #" or starts with punctuation.';

export interface YamlNode {
  /** Text, an array, a `Map`, or null. */
  value: unknown;
  /** The file and line. */
  place: string;
  child(key: string | number): YamlNode;
}

export function misread(place: string, message: string, remedy: string): DiagnosticError {
  return new DiagnosticError({ code: 'invalid-file', subject: place, message, remedy });
}

function rootOf(document: Document, placeAt: (offset: number) => string): YamlNode {
  function nodeAt(path: (string | number)[], value: unknown, outer: string): YamlNode {
    if (path.length > MAX_DEPTH)
      throw misread(outer, `It nests over ${MAX_DEPTH} deep.`, 'Join keys with dots.');
    return {
      value,
      // Looked up only when asked for, since it searches each map on the way.
      get place() {
        const source = document.getIn(path, true);
        return isNode(source) && source.range ? placeAt(source.range[0]) : outer;
      },
      child: (key) =>
        nodeAt(
          [...path, key],
          value instanceof Map ? value.get(key) : (value as unknown[])[Number(key)],
          outer,
        ),
    };
  }
  return nodeAt(
    [],
    document.toJS({ mapAsMap: true, maxAliasCount: 10_000 }),
    placeAt(document.range?.[0] ?? 0),
  );
}

/** Each document that is not empty. No error quotes a line, which may hold a password. */
export function readYaml(text: string, file: string): YamlNode[] {
  const lineCounter = new LineCounter();
  const placeAt = (offset: number) => `${file}:${lineCounter.linePos(offset).line}`;
  const documents = parseAllDocuments(text, {
    schema: 'failsafe',
    merge: true,
    prettyErrors: false,
    lineCounter,
  });
  for (const document of documents) {
    const [fault] = [...document.errors, ...document.warnings];
    if (fault) throw misread(placeAt(fault.pos[0]), `${fault.message}.`, QUOTE_IT);
    visit(document, {
      Scalar(_key, { type, comment, range }) {
        // In `filter --expression=a && #jsonPath(…)`, YAML would silently drop the second half.
        if (type !== 'PLAIN' || !range || !/^[a-z]/i.test(comment ?? '')) return;
        if (!/^[ \t]*#/.test(text.slice(range[1], range[2]))) return;
        const remedy = 'Quote the value, or put a space after "#" if it is a comment.';
        throw misread(
          placeAt(range[0]),
          'YAML takes the rest of this line, from "#", for a comment.',
          remedy,
        );
      },
    });
  }
  return documents.map((document) => rootOf(document, placeAt)).filter(({ value }) => value);
}

export function textOf(node: YamlNode, what: string): string {
  if (typeof node.value === 'string') return node.value;
  throw misread(node.place, `${what} must be text.`, QUOTE_IT);
}

/** The entries of a map. A key with nothing after it counts as an empty map. */
export function entriesOf(node: YamlNode, what: string): [string, YamlNode][] {
  if (!node.value) return [];
  if (node.value instanceof Map && [...node.value.keys()].every((key) => typeof key === 'string')) {
    return [...node.value.keys()].map((key) => [key, node.child(key)]);
  }
  throw misread(
    node.place,
    `${what} must be a map.`,
    'Write "key: value" on each line, with a space after ":".',
  );
}

function flatten(node: YamlNode, name: string): [string, string][] {
  if (Array.isArray(node.value)) {
    return node.value.flatMap((_item, index) => flatten(node.child(index), `${name}[${index}]`));
  }
  if (!(node.value instanceof Map)) return [[name, textOf(node, `The value of ${name}`)]];
  return entriesOf(node, name).flatMap(([key, child]) => flatten(child, `${name}.${key}`));
}

/** Nested keys are joined with dots, as Spring does. */
export function propertiesOf(node: YamlNode): Record<string, string> {
  const properties = new Map<string, string>();
  for (const [key, child] of entriesOf(node, 'The properties')) {
    for (const [name, value] of flatten(child, key)) {
      if (properties.has(name)) throw misread(child.place, `${name} is set twice.`, 'Keep one.');
      properties.set(name, value);
    }
  }
  return Object.fromEntries(properties);
}
