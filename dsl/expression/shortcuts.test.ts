import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compileExpression, toJson } from './index.ts';

const spelling = fc.oneof(
  fc.stringMatching(/^-?\d{1,9}(\.\d{1,9})?$/),
  fc.stringMatching(/^-?[01]\.[01]{1,8}$/),
  fc.stringMatching(/^-?[1-9]\d{14,20}$/),
  fc
    .string({ unit: fc.constantFrom('a', 'é', '"', '\\', '\n', '\x01', '😀', ',', '}') })
    .map((text) => JSON.stringify(text)),
  fc.constantFrom(
    'true',
    'false',
    'null',
    '0',
    '-0',
    '0.0',
    '1e3',
    '1'.repeat(1001),
    '"\\u00e9"',
    '"\\/"',
    '"a',
    '[1]',
    '{"x":1}',
    '1,"a":2',
    '',
  ),
);
const attempt = (run) => {
  try {
    return run();
  } catch (error) {
    return error.message;
  }
};

test.each([
  '{b: payload.b, a: payload.a}',
  "{x: payload.a, y: payload.b + '', z: headers['h']}",
  'payload.a > 5',
  "payload.b + ''",
  '{a: payload.a, b: payload.b.size(), same: payload.a == payload.b}',
  // A header may hold the very text of the payload.
  "payload.a + '' + headers.copy.c",
  "{a: payload.a, again: headers.copy.a, all: #jsonPath(headers.copy, '$')}",
])('%s gives the same on a layout that it has learnt as when all is parsed', (text) => {
  const learnt = compileExpression(text);
  // A variable rules out the shortcuts.
  const parsing = compileExpression(`#unset == null ? (${text}) : 0`);
  const result = (expression, payload) => {
    const input = { payload, headers: { h: 1, copy: payload } };
    return attempt(() => expression.json(input) ?? toJson(expression.typed(input)));
  };
  const agree = (a, b, c) => {
    const payload = `{"a":${a}, "c": ${c},"b":${b}}`;
    expect(result(learnt, payload)).toBe(result(parsing, payload));
  };
  agree(1, 2, 3);
  fc.assert(fc.property(spelling, spelling, spelling, agree), { seed: 1, numRuns: 1500 });
});

test('a map is spliced from the second message of a layout on', () => {
  const { json } = compileExpression('{n: payload.n, s: payload.s.toUpperCase()}');
  const input = { payload: '{"s":"a\\n","skipped":null,"n":3.0}', headers: {} };
  expect([json(input), json(input)]).toEqual([undefined, '{"n":3.0,"s":"A\\n"}']);
});

test.each([
  '{m: payload.m, l: payload.l}',
  "{x: payload.m.x + '', first: payload.l[0], l: payload.l}",
  'payload.l.size() + payload.m.toString()',
  'payload.m',
])('%s gives the same on a nested layout that it has learnt', (text) => {
  const learnt = compileExpression(text);
  const result = (expression, payload) =>
    attempt(
      () => expression.json({ payload, headers: {} }) ?? toJson(expression.typed({ payload, headers: {} })),
    );
  result(learnt, '{"m":{"x":1,"y":[2]},"l":[{"k":3}],"other":[{"z":[]}]}');
  const mostly = (usual, rare) => fc.oneof({ weight: 6, arbitrary: usual }, rare);
  const value = mostly(fc.constantFrom('1', '2.0', '"]"', 'null'), spelling);
  const gap = mostly(fc.constant(','), fc.constantFrom(', ', ',,', '', ' ,'));
  const end = mostly(fc.constant(']'), fc.constantFrom(',]', ' ]', ', ]', ''));
  const list = (item) =>
    fc
      .tuple(fc.array(item, { maxLength: 3 }), gap, end)
      .map(([all, comma, close]) => `[${all.join(comma)}${String(close)}`);
  const [objects, others] = [
    value.map((k) => `{"k":${String(k)}}`),
    list(value).map((z) => `{"z": ${String(z)}}`),
  ].map(list);
  const agree = (x, y, l, other) => {
    const payload = `{"m":{"x":${x},"y":${y}},"l":${l},"other":${other}}`;
    expect(result(learnt, payload)).toBe(result(compileExpression(text), payload));
  };
  fc.assert(fc.property(value, list(value), objects, others, agree), { seed: 2, numRuns: 1500 });
});

test('a nested field is copied as it is', () => {
  const { json } = compileExpression('{items: payload.items, city: payload.to.city}');
  const input = { payload: '{"to":{"city":"Oslo"},"items":[{"n":1.0},{"n":2}]}', headers: {} };
  expect([json(input), json(input)]).toEqual([undefined, '{"items":[{"n":1.0},{"n":2}],"city":"Oslo"}']);
});
