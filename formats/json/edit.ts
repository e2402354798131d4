// Sets and removes fields of a JSON document, and copies all the rest byte for byte.
import { PermanentError } from '../../core/errors.ts';
import type { JsonDocument } from '../../core/json/document.ts';
import {
  CLOSE_LIST,
  CLOSE_OBJECT,
  COMMA,
  INVALID,
  KEY_AT,
  KEY_END,
  NEXT_ENTRY,
  OPEN_LIST,
  OPEN_OBJECT,
  QUOTE,
  VALUE_AT,
  VALUE_END,
} from '../../core/json/punctuation.ts';
import { JsonScanner, Key, utf8Of } from '../../core/json/scan.ts';
import type { PayloadWriter } from '../../core/payload-writer.ts';
import { DistinctPaths, EVERY_ELEMENT, type Step } from '../../dsl/field-path.ts';

const LETTER_N = 0x6e;

/** What happens at one place of the document, or below it. */
class Edit<Input> extends Key {
  /** `,"name":` */
  readonly label: DataView;
  readonly step: Step;
  /** The first path that led here, for errors. */
  readonly path: string;
  readonly children: Edit<Input>[] = [];
  action: 'remove' | ((input: Input) => void) | undefined;
  /** Whether this or an edit below sets a value, so that the place must be created if it is missing. */
  creates = false;
  /** Whether the object or list that is being edited has had this place. */
  isFound = false;

  constructor(step: Step, path: string) {
    super(String(step));
    this.label = utf8Of(`,${JSON.stringify(this.name)}:`);
    this.step = step;
    this.path = path;
  }

  get isForList(): boolean {
    return typeof this.children[0]?.step === 'number';
  }
}

const editOfElement = <Input>(edits: Edit<Input>[], index: number) =>
  edits.find(({ step }) => step === index || step === EVERY_ELEMENT);

/** `Input` is what the functions that write new values are given. */
export class JsonEditor<Input> {
  readonly #root = new Edit<Input>('', '');
  readonly #paths = new DistinctPaths();
  #scanner = new JsonScanner();
  readonly #writer: PayloadWriter;

  constructor(writer: PayloadWriter) {
    this.#writer = writer;
  }

  add(path: string, action: NonNullable<Edit<Input>['action']>): void {
    const steps = this.#paths.add(path);
    let edit = this.#root;
    steps.forEach((step, at) => {
      let child = edit.children.find((each) => each.step === step);
      if (!child) edit.children.push((child = new Edit(step, path)));
      // A list that is missing or empty has no elements to set anything in.
      child.creates ||= action !== 'remove' && !steps.includes(EVERY_ELEMENT, at);
      edit = child;
    });
    edit.action = action;
  }

  /** Writes the edited document. Returns false if the bytes are not JSON in UTF-8, or are nested too deeply. */
  write(document: JsonDocument, input: Input): boolean {
    const { scanner, bytes, start, end } = document;
    this.#scanner = scanner;
    if (!this.#root.isForList && document.isObject())
      return this.#editContainer(this.#root, document.objectAt, 0, input, document.outline) !== INVALID;
    const at = scanner.open(bytes, start, end);
    // Unlike a part of it, the whole payload must have the right shape: else a field would not be removed, unnoticed.
    if (bytes[at] === (this.#root.isForList ? OPEN_LIST : OPEN_OBJECT))
      return scanner.isDocumentEnd(this.#editContainer(this.#root, at, 0, input));
    if (!scanner.isDocumentEnd(scanner.skipValue(at, 0))) return false;
    throw new PermanentError(
      this.#root.isForList
        ? 'The payload is not a JSON list. Start the paths with the name of a field.'
        : 'The payload is not a JSON object. If it is a list, put a splitter before this stage.',
    );
  }

  /** Writes what takes the place of the value at `at`, and returns where that value ends. */
  #editValue(edit: Edit<Input>, at: number, depth: number, input: Input): number {
    const scanner = this.#scanner;
    const { bytes } = scanner;
    if (!edit.action && bytes[at] === (edit.isForList ? OPEN_LIST : OPEN_OBJECT))
      return this.#editContainer(edit, at, depth, input);
    const end = scanner.skipValue(at, depth);
    if (end === INVALID) return INVALID;
    const isContainer = bytes[at] === OPEN_LIST || bytes[at] === OPEN_OBJECT;
    if (edit.action || (edit.creates && bytes[at] === LETTER_N)) this.#create(edit, input);
    else if (!edit.creates && !isContainer) this.#writer.bytes(scanner.words, at, end);
    else {
      const remedy = bytes[at] === OPEN_LIST ? ' For each element of a list, write [*] after its name.' : '';
      throw new PermanentError(
        `The path ${edit.path} does not fit the payload, in which "${edit.name}" is not ${edit.isForList ? 'a list' : 'an object'}.${remedy}`,
      );
    }
    return end;
  }

  /** With the object's `outline`, the fields that stay as they are need not be scanned again. */
  #editContainer(
    edit: Edit<Input>,
    start: number,
    depth: number,
    input: Input,
    outline?: Int32Array,
  ): number {
    const scanner = this.#scanner;
    const writer = this.#writer;
    const { bytes, words } = scanner;
    const { children, isForList } = edit;
    const close = isForList ? CLOSE_LIST : CLOSE_OBJECT;
    for (const child of children) child.isFound = false;
    /** Everything before this is written, or is to be left out. Untouched neighbours are copied in one go. */
    let copied = start;
    /** Where the last item ends. The comma and white space that follow belong to the next item. */
    let itemEnd = start + 1;
    let isEmpty = true;
    let at = scanner.skipSpace(itemEnd);
    for (let index = 0, entry = 0; index > 0 || bytes[at] !== close; index++) {
      const itemStart = at;
      let child: Edit<Input> | undefined;
      let knownEnd: number | undefined;
      if (isForList) child = editOfElement(children, index);
      else if (outline) {
        child = scanner.keyAmong(children, outline[entry + KEY_AT]!, outline[entry + KEY_END]!);
        at = outline[entry + VALUE_AT]!;
        knownEnd = outline[entry + VALUE_END];
        entry = outline[entry + NEXT_ENTRY]!;
      } else {
        scanner.sawEscape = false;
        const keyEnd = bytes[at] === QUOTE ? scanner.skipString(at) : INVALID;
        at = scanner.skipColon(keyEnd);
        // At least a value and a brace must follow.
        if (at === INVALID || at + 2 > scanner.end) return INVALID;
        child = scanner.keyAmong(children, itemStart, scanner.sawEscape ? -keyEnd : keyEnd);
      }
      if (child) child.isFound = true;
      if (child?.action === 'remove') {
        writer.bytes(words, copied, itemEnd);
        copied = itemEnd = knownEnd ?? scanner.skipValue(at, depth + 1);
      } else {
        // The items before were all removed, so this one needs no comma.
        if (isEmpty && index > 0) copied = itemStart;
        isEmpty = false;
        if (child) writer.bytes(words, copied, at);
        itemEnd = child
          ? (copied = this.#editValue(child, at, depth + 1, input))
          : (knownEnd ?? scanner.skipValue(at, depth + 1));
      }
      if (itemEnd === INVALID) return INVALID;
      at = scanner.skipSpace(itemEnd);
      if (bytes[at] !== COMMA) break;
      at = scanner.skipSpace(at + 1);
    }
    if (bytes[at] !== close || at >= scanner.end) return INVALID;
    writer.bytes(words, copied, itemEnd);
    this.#addMissing(children, isEmpty, input);
    writer.bytes(words, itemEnd, at + 1);
    return at + 1;
  }

  #addMissing(edits: Edit<Input>[], isEmpty: boolean, input: Input): void {
    for (const edit of edits) {
      if (edit.isFound || !edit.creates) continue;
      if (typeof edit.step === 'number')
        throw new PermanentError(`Cannot set ${edit.path}: the payload has no element [${edit.step}] there.`);
      this.#writer.bytes(edit.label, isEmpty ? 1 : 0, edit.size + 2);
      this.#create(edit, input);
      isEmpty = false;
    }
  }

  /** Writes a new value, inside any objects that lead to it. */
  #create({ action, children }: Edit<Input>, input: Input): void {
    if (typeof action === 'function') return action(input);
    for (const child of children) child.isFound = false;
    this.#writer.text('{');
    this.#addMissing(children, true, input);
    this.#writer.text('}');
  }
}
