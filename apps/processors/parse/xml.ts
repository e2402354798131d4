// Reads an XML document that came as one message.
import { strictText } from '../../../formats/text/index.ts';
import { type Message, PermanentError } from '../../../sdk/index.ts';
import type { ParseOptions } from './options.ts';
import type { Results } from './reader.ts';
import type { RowWriter } from './rows.ts';

export async function xmlReader({ element, lists, charset }: ParseOptions, rows: RowWriter) {
  const { declaredCharset, readXml } = await import('../../../formats/xml/index.ts');
  const options = { element, lists, convert: (name: string, text: string) => rows.value(name, text) };
  return (message: Message, results: Results): void => {
    const text = strictText(message, charset ?? declaredCharset(message.bytes()));
    const records = readXml(text, options);
    if (records.length === 0) {
      // A document with nothing below its root is an empty export. In any other, the name is likely a mistake.
      const names = [...new Set(text.match(/(?<=<)[\p{L}_][^\s/>]*/gu))];
      if (names.length > 1)
        throw new PermanentError(
          `It has no element "${element}". Give --element one of: ${names.slice(0, 20).join(', ')}.`,
        );
    }
    for (const { line, source, json, error } of records) {
      if (json === undefined) results.fail({ text: source, number: line }, (error as Error).message);
      else results.row(json);
    }
  };
}
