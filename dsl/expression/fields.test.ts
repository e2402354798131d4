// Fields that are found in the payload's bytes must give what parsing the whole payload gives.
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Message } from '../../core/message.ts';
import { messageTransform } from '../../sdk/index.ts';
import { messageTyped, withTypedPayload } from '../../sdk/kit/expressions/index.ts';
import { anyJsonText, isValidJson } from '../../test/support/json.ts';
import { SEEDED } from '../../test/support/messages.ts';
import { parseJson, stringifyJson, VERBATIM } from '../../core/json/index.ts';

const NAMES = ['a', 'b', 'é', 'size', 'empty', 'bytes', '__proto__'];

/** The message lies between others, whose bytes must not be taken for its own. */
function among(payload: Uint8Array | string, after = '"}]}'): Message {
  const bytes = Buffer.from(payload);
  return new Message(
    Buffer.concat([Buffer.from('{"'), bytes, Buffer.from(after)]),
    undefined,
    undefined,
    2,
    2 + bytes.length,
  );
}

function outcome(run: () => Message) {
  try {
    const text = run().text();
    return isValidJson(text) ? stringifyJson(parseJson(text, VERBATIM)) : text;
  } catch (error) {
    return `failed: ${error.message}`;
  }
}

/** Only a bare `payload` is searched for fields, so `#root.payload` is parsed. */
function expectAgreement(text: string, messages: Message[]) {
  const [finding, parsing] = [
    messageTransform(`{${text}}`),
    messageTyped(`{${text.replaceAll('payload', '#root.payload')}}`),
  ];
  for (const message of messages) {
    expect(outcome(() => finding(message))).toBe(outcome(() => withTypedPayload(message, parsing(message))));
  }
}

const key = fc.constantFrom(...NAMES.map((name) => `"${name}"`), '"\\u0061"', '"other"');
const objectOf = (value) =>
  fc
    .tuple(fc.array(fc.tuple(key, value), { minLength: 2, maxLength: 7 }), fc.constantFrom('', '', ' ', '\n'))
    .map(
      ([fields, space]) => `{${space}${fields.map((field) => field.join(`:${space}`)).join(`,${space}`)}}`,
    );
const leaf = fc.oneof(
  anyJsonText.map(({ spaced }) => spaced),
  fc.constantFrom('1', '2.0', 'null', '"{\\"a\\":1}"'),
);
const document = objectOf(fc.oneof(leaf, objectOf(leaf)));

test('expressions that read one message in turn give what each gives alone', () => {
  const path = fc.array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 2 });
  const paths = fc.array(path, { minLength: 2, maxLength: 4 });
  const wide = `{${Array.from({ length: 2000 }, (_, at) => `"f${at}":0,`).join('')}"a":1,"b":2}`;
  const broken = document.map((text) => text.slice(0, -1));
  const documents = fc.array(fc.oneof(document, document, broken, fc.constant(wide)), { maxLength: 3 });
  fc.assert(
    fc.property(paths, documents, (paths, texts) => {
      const readers = paths.map((names) => messageTransform(`{found: payload.${names.join('.')}}`));
      for (const text of texts) {
        const alone = readers.map((read) => outcome(() => read(among(text))));
        const shared = among(text);
        expect(readers.map((read) => outcome(() => read(shared)))).toEqual(alone);
      }
    }),
    SEEDED,
  );
});

test('a whole number is read exactly, whatever its length', () => {
  const numbers = ['0', '-0', '-7', '1e2', '1.0', '999999999999999', '-99999999999999', '9007199254740993'];
  const messages = numbers.map((number) => among(`{"a":${number}}`));
  expectAgreement("sum: payload.a + 1, text: '' + payload.a, same: payload.a ?: 1", messages);
});

test('an expression gives the same on any document, with fields that are missing, reordered or repeated', () => {
  const names = fc.array(fc.constantFrom(...NAMES), { minLength: 1, maxLength: 2 });
  const read = fc
    .tuple(
      names,
      fc.constantFrom(
        'payload.$',
        'payload?.$',
        "payload.$ + ''",
        'payload.$?.size()',
        "#jsonPath(payload, '$')",
      ),
    )
    .map(([path, form]) => form.replace('$', path.join('.')));
  const expression = fc.oneof(
    read,
    fc.tuple(read, read).map(([x, y]) => `{x: ${x}, 1: {${y}}}`),
  );
  fc.assert(
    fc.property(expression, fc.array(document, { minLength: 3, maxLength: 3 }), (text, documents) =>
      expectAgreement(
        text,
        documents.flatMap((each) => [among(each), new Message(each)]),
      ),
    ),
    SEEDED,
  );
});

test('a payload that is damaged anywhere is refused as it is when parsed', () => {
  const byte = fc.oneof(fc.constantFrom(...Buffer.from('"\\,:{}[]0.-e \n\0u')), fc.nat(255));
  const after = fc.constantFrom('', '}', '"}', '1]}', ' ');
  fc.assert(
    fc.property(document, fc.array(fc.tuple(fc.nat(), byte, after), { minLength: 10 }), (text, damages) => {
      const messages = damages.flatMap(([place, value, rest]) => {
        const bytes = Buffer.from(text);
        const at = place % bytes.length;
        return [among(bytes.subarray(0, at), text.slice(at)), among(bytes.with(at, value), rest)];
      });
      expectAgreement('payload.a', messages);
    }),
    SEEDED,
  );
});

test.each(['c080', 'e08080', 'eda080', 'f08f8080', 'f4908080', 'f5808080', 'e282', '80'])(
  'the bytes %s are refused in a field that is not read',
  (hex) => {
    const payload = Buffer.concat([Buffer.from('{"a":1,"b":"'), Buffer.from(hex, 'hex'), Buffer.from('"}')]);
    expect(() => messageTyped('payload.a')(among(payload))).toThrow('not utf-8 text');
  },
);

test('fields that are only moved are copied, without white space, and nothing is parsed', () => {
  const transform = messageTransform(
    "{2: payload.to.city, 1: #jsonPath(payload, '$.items'), next: payload.id + 1}",
  );
  const message = among(
    '\ufeff{"items": [\n {"n": 1.0, "s": "a \\" b"} ], "id": 9007199254740993, "to": {"city": "Tromsø"}}',
  );
  const parse = vi.spyOn(JSON, 'parse');
  const text = transform(message).text();
  expect(parse).not.toHaveBeenCalled();
  parse.mockRestore();
  expect(text).toBe('{"2":"Tromsø","1":[{"n":1.0,"s":"a \\" b"}],"next":9007199254740994}');
});

test('a document too deep for the search is still read', () => {
  const payload = `{"deep":${'['.repeat(1500)}${']'.repeat(1500)},"a":1}`;
  expect(messageTyped('payload.a')(among(payload))).toBe(1);
});

test('payloads of any size keep their bytes while later ones are written', () => {
  const transform = messageTransform('{s: payload.s, t: payload.s + "é"}');
  const texts = [10, 70_000, 50, 300_000, 60_000, 1].map((length) => 'x'.repeat(length));
  const outputs = texts.map((s) => transform(among(JSON.stringify({ s }))));
  expect(outputs.map((output) => output.json())).toEqual(texts.map((s) => ({ s, t: `${s}é` })));
});
