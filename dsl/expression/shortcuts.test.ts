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

test('a map of nested fields gives the same as when all is parsed', () => {
  const names = fc.constantFrom('a', 'b', 'size', 'empty', '__proto__');
  const path = fc.array(names, { minLength: 1, maxLength: 3 }).map((all) => `payload.${all.join('.')}`);
  const read = fc
    .tuple(path, fc.constantFrom('', '', '', " + ''", '?.toString()', '?.size()'))
    .map((all) => all.join(''));
  const mapOf = (value) =>
    fc
      .array(value, { minLength: 1, maxLength: 3 })
      .map((all) => `{${all.map((each, at) => `k${at}: ${String(each)}`).join()}}`);
  const leaf = fc.oneof(
    { weight: 8, arbitrary: read },
    fc.constantFrom('headers.copy.a', 'headers.copy.a.b', '1', '{:}'),
  );
  const scalar = fc.oneof({ weight: 40, arbitrary: fc.constantFrom('1', '2.0', '"x"', 'null') }, spelling);
  const objectOf = (value) =>
    fc
      .tuple(value, value, value, value, value)
      .map(
        (all) =>
          `{${['a', 'b', 'size', 'empty', '__proto__'].map((key, at) => `"${key}":${String(all[at])}`).join()}}`,
      );
  const usual = (depth) =>
    depth === 0 ? fc.constantFrom('1', '2.0', '"x"', 'null') : objectOf(usual(depth - 1));
  let spliced = 0;
  const agree = (text, template, changes) => {
    const [learnt, parsing] = [compileExpression(text), compileExpression(`#unset == null ? (${text}) : 0`)];
    for (const [place, value] of [[-1], [-1], ...changes]) {
      let seen = 0;
      const payload = template.replace(/1|2\.0|"x"|null/g, (old) => (seen++ === place ? value : old));
      const input = { payload, headers: { copy: payload } };
      const json = attempt(() => learnt.json(input));
      spliced += Number(json?.[0] === '{');
      const expected = attempt(() => toJson(parsing.typed(input)));
      expect(json ?? attempt(() => toJson(learnt.typed(input)))).toBe(expected);
    }
  };
  const changes = fc.array(fc.tuple(fc.nat(24), fc.oneof(scalar, spelling)), { minLength: 4, maxLength: 4 });
  fc.assert(fc.property(mapOf(fc.oneof(leaf, mapOf(leaf))), usual(2), changes, agree), {
    seed: 3,
    numRuns: 600,
  });
  expect(spliced).toBeGreaterThan(200);
});
