// Finds a few fields of a JSON object, in any order and at any depth, without parsing the rest.
import type { JsonValue } from './objects.ts';
import { numberFromJson, parseJson, VERBATIM } from './parse.ts';
import { BACKSLASH, CLOSE_OBJECT, COMMA, INVALID, OPEN_LIST, OPEN_OBJECT, QUOTE } from './punctuation.ts';
import { JsonScanner, type Key, keyOf } from './scan.ts';

/** A wanted field, and where the last document had its value. */
export class Field implements Key {
  readonly name: string;
  readonly utf8: Uint8Array;
  readonly children: Field[] = [];
  start = INVALID;
  end = INVALID;

  constructor(name: string) {
    ({ name: this.name, utf8: this.utf8 } = keyOf(name));
  }

  /** Adds a field of this one to those that are wanted. */
  child(name: string): Field {
    let child = this.children.find((each) => each.name === name);
    if (!child) this.children.push((child = new Field(name)));
    return child;
  }

  forget(): void {
    if (this.start === INVALID) return;
    this.start = INVALID;
    for (const child of this.children) child.forget();
  }
}

/** Takes JSON piece by piece. */
export interface JsonOutput {
  bytes(source: Uint8Array, start: number, end: number): void;
  text(json: string): void;
}

/** Five numbers for each field: the start and end of its key, 1 if the key has an escape, and those of its value. */
const OUTLINE_STEP = 5;
const MAX_OUTLINED_FIELDS = 1024;

/**
 * Where the top-level fields of the last valid document are. A stage's key, time and other expressions read the same
 * message in turn, and only the first has to scan it.
 */
const outline = {
  document: undefined as object | undefined,
  places: new Int32Array(OUTLINE_STEP * MAX_OUTLINED_FIELDS),
  length: 0,
  end: 0,
  sawSpace: false,
};

function addToOutline(keyAt: number, keyEnd: number, hasEscape: boolean, start: number, end: number): void {
  const { places, length } = outline;
  outline.length += OUTLINE_STEP;
  if (length >= places.length) return;
  places[length] = keyAt;
  places[length + 1] = keyEnd;
  places[length + 2] = hasEscape ? 1 : 0;
  places[length + 3] = start;
  places[length + 4] = end;
}

export class FieldFinder {
  /** The document itself. */
  readonly root = new Field('');
  readonly #scanner = new JsonScanner();

  /**
   * Checks the whole document. Unless it is a valid JSON object, no field is found, not even `root`. `document` is
   * any object that stands for these very bytes, if they never change.
   */
  find(bytes: Uint8Array, start: number, end: number, document?: object): void {
    const scanner = this.#scanner;
    const at = scanner.open(bytes, start, end);
    const { root } = this;
    root.forget();
    if (bytes[at] !== OPEN_OBJECT) return;
    if (document !== undefined && document === outline.document) return this.#followOutline(at);
    outline.document = undefined;
    outline.length = 0;
    if (!scanner.isDocumentEnd(this.#visit(root, at, 0))) return root.forget();
    if (outline.length === 0 || outline.length > outline.places.length) return;
    outline.document = document;
    outline.end = root.end;
    outline.sawSpace = scanner.sawSpace;
  }

  #followOutline(start: number): void {
    const scanner = this.#scanner;
    const { root } = this;
    const { places, length } = outline;
    root.start = start;
    root.end = outline.end;
    scanner.sawSpace = outline.sawSpace;
    for (let at = 0; at < length; at += OUTLINE_STEP) {
      scanner.sawEscape = places[at + 2] === 1;
      const field = scanner.keyAmong(root.children, places[at]!, places[at + 1]!);
      if (!field) continue;
      if (field.children.length > 0) this.#visit(field, places[at + 3]!, 1);
      field.start = places[at + 3]!;
      field.end = places[at + 4]!;
    }
  }

  #visit(field: Field, start: number, depth: number): number {
    const scanner = this.#scanner;
    const { bytes } = scanner;
    // Of two fields with one name the last counts, as in JSON.parse.
    field.forget();
    field.start = start;
    if (field.children.length === 0 || bytes[start] !== OPEN_OBJECT)
      return (field.end = scanner.skipValue(start, depth));
    let at = scanner.skipSpace(start + 1);
    if (bytes[at] === CLOSE_OBJECT) return (field.end = at + 1);
    while (bytes[at] === QUOTE) {
      scanner.sawEscape = false;
      const keyAt = at;
      const keyEnd = scanner.skipString(at);
      const { sawEscape } = scanner;
      const valueAt = scanner.skipColon(keyEnd);
      if (valueAt === INVALID) break;
      const child = scanner.keyAmong(field.children, at, keyEnd);
      at = child ? this.#visit(child, valueAt, depth + 1) : scanner.skipValue(valueAt, depth + 1);
      if (at === INVALID) break;
      if (depth === 0) addToOutline(keyAt, keyEnd, sawEscape, valueAt, at);
      at = scanner.skipSpace(at);
      if (bytes[at] !== COMMA) return bytes[at] === CLOSE_OBJECT ? (field.end = at + 1) : INVALID;
      at = scanner.skipSpace(at + 1);
    }
    return INVALID;
  }

  has({ start }: Field): boolean {
    return start !== INVALID;
  }

  isObject({ start }: Field): boolean {
    return start !== INVALID && this.#scanner.bytes[start] === OPEN_OBJECT;
  }

  /** Whether the field holds an object or a list. */
  isContainer(field: Field): boolean {
    return (
      this.isObject(field) || (field.start !== INVALID && this.#scanner.bytes[field.start] === OPEN_LIST)
    );
  }

  /** The field's value, read verbatim. Null if it is missing. */
  value({ start, end }: Field): JsonValue {
    if (start === INVALID) return null;
    const scanner = this.#scanner;
    const first = scanner.bytes[start]!;
    if (first === QUOTE) return scanner.stringAt(start, end);
    if (first <= 0x39)
      return scanner.integerAt(start, end) ?? numberFromJson(scanner.textAt(start, end), true);
    if (first === OPEN_OBJECT || first === OPEN_LIST) return parseJson(scanner.textAt(start, end), VERBATIM);
    return first === 0x6e ? null : first === 0x74;
  }

  /** Copies the JSON of a field that was found. White space is left out, since a line break would split a line of output. */
  copy({ start, end }: Field, output: JsonOutput): void {
    const { bytes, sawSpace } = this.#scanner;
    let from = start;
    for (let at = start, inString = false; sawSpace && at < end; at++) {
      const byte = bytes[at]!;
      if (byte === BACKSLASH) at++;
      else if (byte === QUOTE) inString = !inString;
      else if (byte <= 0x20 && !inString) {
        output.bytes(bytes, from, at);
        from = at + 1;
      }
    }
    output.bytes(bytes, from, end);
  }
}
