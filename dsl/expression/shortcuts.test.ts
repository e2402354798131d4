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
])('%s gives the same on a layout that it has learnt as on a first message', (text) => {
  const learnt = compileExpression(text);
  const result = (expression, input) =>
    attempt(() => expression.json(input) ?? toJson(expression.typed(input)));
  result(learnt, { payload: '{"a":1,"c":2,"b":3}', headers: {} });
  const agree = (a, b, c) => {
    const input = { payload: `{"a":${a}, "c": ${c},"b":${b}}`, headers: { h: 1 } };
    expect(result(learnt, input)).toBe(result(compileExpression(text), input));
  };
  fc.assert(fc.property(spelling, spelling, spelling, agree), { seed: 1, numRuns: 3000 });
});

test('a map is spliced from the second message of a layout on', () => {
  const { json } = compileExpression('{n: payload.n, s: payload.s.toUpperCase()}');
  const input = { payload: '{"s":"a\\n","skipped":null,"n":3.0}', headers: {} };
  expect([json(input), json(input)]).toEqual([undefined, '{"n":3.0,"s":"A\\n"}']);
});
