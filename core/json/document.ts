import { ENTRY_SIZE, INVALID, OPEN_OBJECT } from './punctuation.ts';
import { JsonScanner } from './scan.ts';

const USUAL_FIELDS = 1024;

/**
 * UTF-8 text that may be a JSON object. It is scanned once, when first needed, however many expressions and edits
 * read it. One object serves message after message, so that they cost no allocation.
 */
export class JsonDocument {
  bytes: Uint8Array = new Uint8Array(0);
  start = 0;
  end = 0;
  readonly scanner = new JsonScanner();
  readonly #usualOutline = new Int32Array(ENTRY_SIZE * USUAL_FIELDS);
  /** Where its fields are, once `isObject` has said true. */
  outline = this.#usualOutline;
  outlined = 0;
  objectAt = INVALID;
  objectEnd = INVALID;
  #isScanned = false;

  set(bytes: Uint8Array, start: number, end: number): this {
    if (bytes !== this.bytes) this.bytes = bytes;
    this.start = start;
    this.end = end;
    this.#isScanned = false;
    return this;
  }

  /** Whether all of it is a valid JSON object. */
  isObject(): boolean {
    if (!this.#isScanned) this.#scan();
    return this.objectEnd !== INVALID;
  }

  #scan(): void {
    const { scanner, bytes } = this;
    const at = (this.objectAt = scanner.open(bytes, this.start, this.end));
    if (this.outline !== this.#usualOutline) this.outline = this.#usualOutline;
    const end = bytes[at] === OPEN_OBJECT ? scanner.skipValue(at, 0, this.outline) : INVALID;
    this.objectEnd = scanner.isDocumentEnd(end) ? end : INVALID;
    this.outlined = scanner.outlined;
    this.#isScanned = true;
    if (this.objectEnd !== INVALID && this.outlined > this.outline.length)
      scanner.skipValue(at, 0, (this.outline = new Int32Array(this.outlined)));
  }
}
