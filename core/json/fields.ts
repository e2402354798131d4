// Finds a few fields of a JSON object, in any order and at any depth, without parsing the rest.
import type { JsonDocument } from './document.ts';
import type { JsonValue } from './objects.ts';
import { numberFromJson, parseJson, VERBATIM } from './parse.ts';
import {
  BACKSLASH,
  ENTRY_SIZE,
  INVALID,
  KEY_AT,
  KEY_END,
  NEXT_ENTRY,
  OPEN_LIST,
  OPEN_OBJECT,
  QUOTE,
  VALUE_AT,
  VALUE_END,
} from './punctuation.ts';
import { JsonScanner, Key } from './scan.ts';

/** A wanted field, and where the last document had its value. */
export class Field extends Key {
  readonly children: Field[] = [];
  start = INVALID;
  end = INVALID;

  /** Adds a field of this one to those that are wanted. */
  child(name: string): Field {
    let child = this.children.find((each) => each.name === name);
    if (!child) this.children.push((child = new Field(name)));
    return child;
  }
}

function forgetChildren({ children }: Field): void {
  for (let at = 0; at < children.length; at++) {
    const child = children[at]!;
    child.start = INVALID;
    if (child.children.length > 0) forgetChildren(child);
  }
}

/** Takes JSON piece by piece. */
export interface JsonOutput {
  bytes(source: DataView, start: number, end: number): void;
  text(json: string): void;
}

const NOTHING_SCANNED = new JsonScanner();

export class FieldFinder {
  /** The document itself. */
  readonly root = new Field('');
  #scanner = NOTHING_SCANNED;

  /** Unless the document is a valid JSON object, no field is found, not even `root`. */
  find(document: JsonDocument | undefined): void {
    const { root } = this;
    if (!document?.isObject()) {
      root.start = INVALID;
      return forgetChildren(root);
    }
    if (this.#scanner !== document.scanner) this.#scanner = document.scanner;
    root.start = document.objectAt;
    root.end = document.objectEnd;
    this.#findChildren(root, document.outline, 0, document.outlined);
  }

  /** Of two fields with one name the last counts, as in JSON.parse. */
  #findChildren(field: Field, outline: Int32Array, first: number, end: number): void {
    const scanner = this.#scanner;
    forgetChildren(field);
    for (let entry = first; entry < end; entry = outline[entry + NEXT_ENTRY]!) {
      const child = scanner.keyAmong(field.children, outline[entry + KEY_AT]!, outline[entry + KEY_END]!);
      if (child === undefined) continue;
      child.start = outline[entry + VALUE_AT]!;
      child.end = outline[entry + VALUE_END]!;
      if (child.children.length > 0)
        this.#findChildren(child, outline, entry + ENTRY_SIZE, outline[entry + NEXT_ENTRY]!);
    }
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
      return scanner.plainNumberAt(start, end) ?? numberFromJson(scanner.textAt(start, end), true);
    if (first === OPEN_OBJECT || first === OPEN_LIST) return parseJson(scanner.textAt(start, end), VERBATIM);
    return first === 0x6e ? null : first === 0x74;
  }

  /** Copies the JSON of a field that was found. White space is left out, since a line break would split a line of output. */
  copy({ start, end }: Field, output: JsonOutput): void {
    const scanner = this.#scanner;
    if (scanner.sawSpace) copyWithoutSpace(scanner, start, end, output);
    else output.bytes(scanner.words, start, end);
  }
}

function copyWithoutSpace(
  { bytes, words }: JsonScanner,
  from: number,
  end: number,
  output: JsonOutput,
): void {
  for (let at = from, inString = false; at < end; at++) {
    const byte = bytes[at]!;
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) inString = !inString;
    else if (byte <= 0x20 && !inString) {
      output.bytes(words, from, at);
      from = at + 1;
    }
  }
  output.bytes(words, from, end);
}
