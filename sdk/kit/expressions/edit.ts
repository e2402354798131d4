import { formatOf } from '../../../core/content-type.ts';
import { PermanentError } from '../../../core/errors.ts';
import { JsonDocument } from '../../../core/json/document.ts';
import { MAX_DEPTH } from '../../../core/json/scan.ts';
import { JSON_CONTENT_TYPE, type Message } from '../../../core/message.ts';
import { compileExpression, toJson, WRITTEN } from '../../../dsl/expression/index.ts';
import { JsonEditor } from '../../../formats/json/edit.ts';
import { PayloadWriter } from '../../../core/payload-writer.ts';
import { documentOf, inputFor, withWritten } from '../../expression.ts';

/**
 * Compiles changes to a JSON payload, the rest of which stays byte for byte as it was. `set` maps paths to
 * expressions, which all see the message as it came. A path is like `customer.city`, `lines[0].sku` or `lines[*].sku`.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { messageEditor } from 'millrace/kit/expressions';
 *
 * const edit = messageEditor({ set: { total: 'payload.cents / 100.0' }, remove: ['cents'] });
 * edit(new Message('{"id":7,"cents":250}')).text(); // {"id":7,"total":2.5}
 * ```
 */
export function messageEditor(changes: {
  set: Record<string, string>;
  remove: string[];
}): (message: Message) => Message {
  const writer = new PayloadWriter();
  const editor = new JsonEditor<Message>(writer);
  let documents = 0;
  for (const path of new Set(changes.remove)) editor.add(path, 'remove');
  for (const [path, text] of Object.entries(changes.set)) {
    const expression = compileExpression(text);
    const inputOf = inputFor(expression);
    let [writtenIn, from, to] = [0, 0, 0];
    editor.add(path, (message) => {
      // A path with [*] fits many places. Evaluating once for each would read the payload as many times.
      if (writtenIn === documents) return writer.repeat(from, to);
      from = writer.end - writer.start;
      const value = expression.write(inputOf(message), writer);
      if (value !== WRITTEN) writer.text(toJson(value));
      to = writer.end - writer.start;
      writtenIn = documents;
    });
  }

  const write: Write = (document, text) => {
    documents++;
    return editor.write(document, text);
  };
  return (message) => edited(message, writer, write);
}

/**
 * Makes a function that puts a value, given as JSON, at a path of a message's JSON payload. The rest stays byte for
 * byte as it was.
 *
 * @example
 * ```ts
 * import { Message } from 'millrace';
 * import { fieldSetter } from 'millrace/kit/expressions';
 *
 * const setCustomer = fieldSetter('customer');
 * setCustomer(new Message('{"id":7}'), '{"name":"Ada"}').text(); // {"id":7,"customer":{"name":"Ada"}}
 * ```
 */
export function fieldSetter(path: string): (message: Message, json: string) => Message {
  const writer = new PayloadWriter();
  const editor = new JsonEditor<string>(writer);
  editor.add(path, (json) => writer.text(json));
  return (message, json) => edited(message, writer, (document) => editor.write(document, json));
}

/** Is given the payload in UTF-8, and the message as text. Returns false if it is not JSON. */
type Write = (document: JsonDocument, text: Message) => boolean;

const converted = new JsonDocument();

function edited(message: Message, writer: PayloadWriter, write: Write): Message {
  const document = documentOf(message);
  writer.begin();
  if (document && write(document, message)) return withWritten(message, writer);
  // Text in any other form is turned into UTF-8. So are bytes, whose fields an expression could not read.
  const utf8 = Buffer.from(message.text());
  const asText = formatOf(message.contentType).isText
    ? message
    : message.with({ payload: utf8, headers: { contentType: JSON_CONTENT_TYPE } });
  writer.begin();
  if (write(converted.set(utf8, 0, utf8.length), asText)) return withWritten(asText, writer);
  // This throws the usual error unless the payload is valid, which leaves only its depth.
  message.json();
  throw new PermanentError(`The payload is nested more than ${MAX_DEPTH} levels deep.`);
}
