// XML documents as JSON.
import { SaxesParser } from 'saxes';
import { PermanentError } from '../../core/errors.ts';
import { quoted } from '../../core/json/stringify.ts';

const MAX_DEPTH = 200;
const NIL = /^[^:]+:nil$/;

/** How `readXml` maps a document. An element may be named with or without its namespace prefix. */
export interface XmlOptions {
  /** Each element of this name is a record. By default the root is the only one. */
  element?: string;
  /** Elements that are a list even where there is only one. */
  lists?: readonly string[];
  /** Gives the JSON for the text of an element, or of an attribute, whose name starts with `@`. By default a string. */
  convert?: (name: string, text: string) => string;
}

/** An element of the document. */
export interface XmlRecord {
  /** The line on which it starts, from 1. */
  line: number;
  /** Its text in the document. */
  source: string;
  /** Absent if `convert` threw. */
  json?: string;
  /** What `convert` threw. */
  error?: unknown;
}

interface OpenElement {
  text: string;
  isNil: boolean;
  /** The JSON of each attribute and child. */
  fields: Map<string, string[]> | undefined;
}

const localName = (name: string) => name.slice(name.indexOf(':') + 1);

function addField(element: OpenElement, name: string, json: string): void {
  if (!(element.fields ??= new Map<string, string[]>()).get(name)?.push(json))
    element.fields.set(name, [json]);
}

/**
 * Turns elements into JSON objects. An attribute is a field `@name`, a child that repeats is a list, and text beside
 * either is the field `#text`. Entities that a document defines are refused, and nothing is fetched. It throws a
 * `PermanentError` for a document that is not well formed.
 *
 * @example
 * ```ts
 * import { readXml } from 'millrace/formats/xml';
 *
 * const [order] = readXml('<orders><order id="7"><city>Köln</city></order></orders>', { element: 'order' });
 * console.log(order?.json); // {"@id":"7","city":"Köln"}
 * ```
 */
export function readXml(document: string, options: XmlOptions = {}): XmlRecord[] {
  const { element, lists = [], convert = (_name, text) => quoted(text) } = options;
  const records: XmlRecord[] = [];
  const open: OpenElement[] = [];
  // The parser refuses an empty line before the declaration, which templates often leave there.
  const text = document.trimStart();
  const linesBefore = document.slice(0, document.length - text.length).split('\n').length - 1;
  const parser = new SaxesParser();
  let [start, line] = [0, 0];
  let error: unknown;

  const valueIn = (name: string, value: string) => {
    try {
      return convert(name, value);
    } catch (cause) {
      error ??= cause;
      return 'null';
    }
  };
  const jsonOf = (name: string, { text, fields, isNil }: OpenElement) => {
    if (!fields && open.length > 0) return isNil ? 'null' : valueIn(name, text);
    let json = '';
    for (const [key, values] of fields ?? []) {
      const isList = values.length > 1 || lists.includes(key) || lists.includes(localName(key));
      json += `${json && ','}${quoted(key)}:${isList ? `[${values.join(',')}]` : values[0]}`;
    }
    return `{${json}${text.trim() && `${json && ','}"#text":${valueIn(name, text.trim())}`}}`;
  };

  parser.on('opentag', ({ name, attributes }) => {
    if (open.length === 0) {
      if (element !== undefined && name !== element && localName(name) !== element) return;
      [start, line, error] = [
        text.lastIndexOf('<', parser.position - 1),
        parser.line + linesBefore,
        undefined,
      ];
    }
    const opened: OpenElement = { text: '', isNil: false, fields: undefined };
    if (open.push(opened) > MAX_DEPTH) throw new Error(`Elements are nested more than ${MAX_DEPTH} deep.`);
    for (const key in attributes) {
      const value = attributes[key]!;
      if (NIL.test(key)) opened.isNil = value === 'true' || value === '1';
      else if (key !== 'xmlns' && !key.startsWith('xmlns:'))
        addField(opened, `@${key}`, valueIn(`@${key}`, value));
    }
  });
  const addText = (more: string) => {
    if (open.length > 0) open[open.length - 1]!.text += more;
  };
  parser.on('text', addText);
  parser.on('cdata', addText);
  parser.on('closetag', ({ name }) => {
    const closed = open.pop();
    if (!closed) return;
    const json = jsonOf(name, closed);
    if (open.length > 0) return addField(open[open.length - 1]!, name, json);
    const source = text.slice(start, parser.position);
    records.push(error === undefined ? { line, source, json } : { line, source, error });
  });
  try {
    parser.write(text).close();
  } catch (cause) {
    const problem = (cause as Error).message.replace(
      /^(\d+):(\d+): /,
      (_all, row: string, column: string) => `Line ${Number(row) + linesBefore}, column ${column}: `,
    );
    throw new PermanentError(`It is not a whole XML document. ${problem}`);
  }
  return records;
}

/**
 * The character set that a document's declaration names, if it names one other than UTF-8 or UTF-16.
 *
 * @example
 * ```ts
 * import { declaredCharset } from 'millrace/formats/xml';
 *
 * declaredCharset(Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a/>')); // 'ISO-8859-1'
 * ```
 */
export function declaredCharset(bytes: Buffer): string | undefined {
  return /^\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)([\w.-]+)/i.exec(bytes.toString('latin1', 0, 200))?.[1];
}
