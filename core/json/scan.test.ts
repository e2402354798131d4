import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { anyJsonText, anyNumberText, isValidJson } from '../../test/support/json.ts';
import { SEEDED } from '../../test/support/messages.ts';
import { JsonDocument } from './document.ts';
import { FieldFinder } from './fields.ts';
import { parseJson, VERBATIM } from './parse.ts';
import { JsonScanner } from './scan.ts';

function isAccepted(document: Uint8Array, after: string): boolean {
  const scanner = new JsonScanner();
  const at = scanner.open(Buffer.concat([document, Buffer.from(after)]), 0, document.length);
  return scanner.isDocumentEnd(scanner.skipValue(at, 0));
}

function valuesIn(text: string, names: string[]) {
  const finder = new FieldFinder();
  const fields = names.map((name) => finder.root.child(name));
  finder.find(new JsonDocument().set(Buffer.from(text), 0, Buffer.byteLength(text)));
  return fields.map((field) => finder.value(field));
}

test('it accepts just what JSON.parse does, whatever follows the document', () => {
  const byte = fc.oneof(fc.constantFrom(...Buffer.from('"\\,:{}[]0.-e \n\0u')), fc.nat(255));
  const after = fc.constantFrom('', '}', '"}', '1]}', '":1}', '    ');
  const damages = fc.array(fc.tuple(fc.nat(), byte, after), { minLength: 8 });
  fc.assert(
    fc.property(anyJsonText, fc.boolean(), damages, ({ compact, spaced }, isSpaced, damages) => {
      const whole = Buffer.from(isSpaced ? spaced : compact);
      for (const [place, value, rest] of damages) {
        const at = place % whole.length;
        const documents = [whole, whole.subarray(0, at), Buffer.from(whole.with(at, value))];
        expect(documents.map((bytes) => isAccepted(bytes, rest))).toEqual(
          documents.map((bytes) => isUtf8(bytes) && isValidJson(bytes.toString())),
        );
      }
    }),
    SEEDED,
  );
});

test('every byte is judged rightly at each place of a word', () => {
  const documents = Array.from({ length: 4 * 256 }, (_, at) =>
    Buffer.from('"abcdefgh"').fill(at >> 2, 1 + (at & 3), 2 + (at & 3)),
  );
  expect(documents.map((bytes) => isAccepted(bytes, ''))).toEqual(
    documents.map((bytes) => isUtf8(bytes) && isValidJson(bytes.toString())),
  );
});

test('keys of any length that differ in one letter are told apart', () => {
  const names = Array.from({ length: 15 }, (_, length) => 'a'.repeat(length)).flatMap((name) => [
    name,
    ...Array.from(name, (_, at) => `${name.slice(0, at)}b${name.slice(at + 1)}`),
  ]);
  const text = JSON.stringify(Object.fromEntries(names.map((name, at) => [name, at])));
  expect(valuesIn(text, names)).toEqual([...names.keys()]);
  expect(valuesIn('{"":1}', ['', 'a'])).toEqual([1, null]);
});

test('a number is read as parseJson reads it', () => {
  const short = fc.stringMatching(/^-?(0|[1-9]\d{0,9})\.\d{1,8}$/);
  fc.assert(
    fc.property(fc.array(fc.oneof(anyNumberText, short), { minLength: 8 }), (numbers) => {
      for (const text of numbers)
        expect(valuesIn(`{"a":${text}}`, ['a'])).toEqual([parseJson(text, VERBATIM)]);
    }),
    SEEDED,
  );
});

test('the fields of a very wide document are found', () => {
  const fields = Array.from({ length: 3000 }, (_, at) => `"f${at}":{"n":${at}}`);
  expect(valuesIn(`{${fields.join()},"last":7}`, ['f2999', 'last'])).toEqual([{ n: 2999 }, 7]);
});
