import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { anyJsonText, anyNumberText, isValidJson } from '../../test/support/json.ts';
import { SEEDED } from '../../test/support/messages.ts';
import { Decimal, orderedObject, parseJson, stringifyJson, tryParseJson, VERBATIM } from './index.ts';
import { jsonPieces } from './stringify.ts';

const RUNS = { ...SEEDED, numRuns: 1000 };

describe('reading', () => {
  test.each([
    ['19.90', 19.9],
    ['1e3', 1000],
    ['0.30000000000000004', 0.1 + 0.2],
    ['1.500000000000000000000', 1.5],
    ['1e300', 1e300],
    ['9007199254740991', 2 ** 53 - 1],
    ['9007199254740992', 2n ** 53n],
    ['-9007199254740993', -9007199254740993n],
    ['1234567890123456.78', Decimal.from('1234567890123456.78')],
    ['1.00000000000000000001', Decimal.from('1.00000000000000000001')],
    ['1e400', Decimal.from('1e400')],
    ['1E-400', Decimal.from('1E-400')],
  ])('%s', (text, value) => {
    expect(parseJson(text)).toStrictEqual(value);
    expect(parseJson(`\ufeff{"a" : [ ${text} ]}`)).toStrictEqual({ a: [value] });
  });

  test('digits inside a string stay text', () => {
    const text = '{"note":"ids: 9007199254740993, [1.50]","id":9007199254740992}';
    expect(parseJson(text)).toEqual({ note: 'ids: 9007199254740993, [1.50]', id: 9007199254740992n });
    expect(stringifyJson(parseJson(text, VERBATIM))).toBe(text);
  });

  test('a string that looks like a placeholder stays', () => {
    expect(parseJson('["\\u00000",9007199254740993]')).toEqual(['\x000', 9007199254740993n]);
  });

  test.each(['{"__proto__":9007199254740993}', '{"b":1,"2":2,"__proto__":{"a":1}}'])('%s is data', (text) => {
    const value = parseJson(text, VERBATIM);
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(stringifyJson(value)).toBe(text);
  });

  test('a verbatim document is written again as it was', () => {
    fc.assert(
      fc.property(anyJsonText, ({ compact, spaced }) => {
        expect(stringifyJson(parseJson(compact, VERBATIM))).toBe(compact);
        expect(stringifyJson(parseJson(spaced, VERBATIM))).toBe(compact);
      }),
      RUNS,
    );
  });

  test('no number changes its value', () => {
    fc.assert(
      fc.property(anyNumberText, (text) => {
        const { a } = parseJson(`{"a":${text}}`);
        expect(Decimal.from(a).compare(text)).toBe(0);
      }),
      RUNS,
    );
  });

  test('exactly the text that JSON.parse refuses is refused', () => {
    const damage = fc.constantFrom('', '"', ',', ':', '0', '.', '-', 'e', '\\', '}', ']', ' ');
    fc.assert(
      fc.property(anyJsonText, fc.nat(), damage, fc.boolean(), ({ spaced }, place, put, verbatim) => {
        const at = place % spaced.length;
        const text = spaced.slice(0, at) + put + spaced.slice(at + 1);
        expect(tryParseJson(text, { verbatim }) !== undefined).toBe(isValidJson(text));
      }),
      RUNS,
    );
  });

  test('a number of more than 1,000 digits is refused', () => {
    expect(parseJson(`[${'7'.repeat(1000)}]`)).toEqual([BigInt('7'.repeat(1000))]);
    expect(() => parseJson(`[${'7'.repeat(1001)}]`)).toThrow('more than 1000 digits');
    expect(parseJson(`["a:${'7'.repeat(1001)},"]`)).toHaveLength(1);
  });
});

describe('writing', () => {
  test('plain values are written as JSON.stringify writes them', () => {
    fc.assert(
      fc.property(fc.jsonValue(), fc.constantFrom(0, 2, '\t'), (value, indent) => {
        expect(stringifyJson(value, { indent })).toBe(JSON.stringify(value, undefined, indent));
      }),
      RUNS,
    );
  });

  test('values that JSON.stringify loses are kept', () => {
    const value = [
      2n ** 64n,
      Buffer.of(1, 2),
      new Map([[2, new Set([NaN])]]),
      new Date(0),
      undefined,
      { a: undefined },
    ];
    expect(stringifyJson(value)).toBe(
      '[18446744073709551616,"AQI=",{"2":["NaN"]},"1970-01-01T00:00:00.000Z",null,{}]',
    );
  });

  test('an ordered object keeps its order as it is changed', () => {
    const object = orderedObject([
      ['b', 1],
      ['2', 2],
      ['1', 3],
    ]);
    object[0] = 4;
    object.b = 5;
    delete object[2];
    expect(stringifyJson(object)).toBe('{"b":5,"1":3,"0":4}');
  });
});

describe('Decimal', () => {
  test('computes exactly', () => {
    expect(String(Decimal.from(0.1).plus(0.2))).toBe('0.3');
    expect(String(Decimal.from('1234567890123456.78').times(3n).minus('1e3'))).toBe('3703703670369370.34');
    expect(String(Decimal.from(-1).dividedBy(8, 2))).toBe('-0.12');
    expect(String(Decimal.from('2.5').round(0, 'HALF_UP'))).toBe('3');
    expect(Decimal.from('1.5e3').toPlainString()).toBe('1500');
  });

  test('turns other spellings into JSON, and refuses what is no number', () => {
    expect(['+.50', '007', '-1.'].map((text) => Decimal.from(text).text)).toEqual(['0.50', '7', '-1']);
    for (const text of ['', '.', '-', '1,5', 'NaN', '1e']) expect(Decimal.parse(text)).toBeUndefined();
    expect(() => Decimal.from('1e999999999').plus(1)).toThrow('more than 1000 digits');
  });
});

test('the pieces of a value are its JSON', () => {
  const values = [
    { gone: undefined, id: 1n, 'é"': { list: [Decimal.from('1.50')] }, at: new Date(0) },
    { id: 1n, toJSON: () => 'own' },
    Object.assign(Object.create({ id: 1n }) as object, { gone: undefined }),
    [1n],
    { plain: 1 },
    null,
  ];
  expect(values.map((value) => jsonPieces(value).join(''))).toEqual(
    values.map((value) => stringifyJson(value)),
  );
});
