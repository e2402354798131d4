import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runDefinition } from '../../runtime/run/index.ts';
import { runApp } from '../../runtime/testing.ts';
import { Message, parseJson, stringifyJson, VERBATIM } from '../../sdk/index.ts';
import { messageEditor } from '../../sdk/kit/expressions/index.ts';
import { texts } from '../../test/support/apps.ts';
import { anyJsonText, isValidJson } from '../../test/support/json.ts';
import { SEEDED } from '../../test/support/messages.ts';
import transform from './transform.ts';

const edit = (payload, set = {}, remove = []) =>
  messageEditor({ set, remove })(new Message(Buffer.from(payload))).text();

test('--set and --remove leave the rest of the document as it was', async () => {
  const outputs = [];
  await runDefinition({
    definition:
      'stdin | transform --set.total=#decimal(payload.price)*2 --set.to.zip_code=payload.zip --set.lines[*].n=7 --remove=zip,lines[*].cost | stdout',
    input: [
      new Message(
        '{ "price": 19.90, "7": "\\u00e9", "zip": "0150", "lines": [{"n": 1e3, "cost": 1}, {"cost": 2}] }',
      ),
    ],
    output: (messages) => outputs.push(...messages),
  });
  expect(texts(outputs)).toEqual([
    '{ "price": 19.90, "7": "\\u00e9", "lines": [{"n": 7}, {"n":7}],"total":39.80,"to":{"zip_code":"0150"} }',
  ]);
});

test.each([
  ['{"a":1,"b":2}', { a: 'payload.b', b: 'payload.a' }, [], '{"a":2,"b":1}'],
  ['{"a":null}', { 'a.b': "'x'", c: 'null' }, [], '{"a":{"b":"x"},"c":null}'],
  ['{"a.b":1}', { "['a.b']": '{payload.missing}' }, [], '{"a.b":[null]}'],
  [
    '{"l":[{"a":1},{}],"v":{"k":1.0}}',
    { 'l[*].a': 'payload.v', 'none[*].a': '1' },
    [],
    '{"l":[{"a":{"k":1.0}},{"a":{"k":1.0}}],"v":{"k":1.0}}',
  ],
  ['{"pin":1,"a":2,"\\u0070in":3}', {}, ['pin'], '{"a":2}'],
  ['{"a":1}', { b: '2' }, ['a', 'missing.x'], '{"b":2}'],
  ['[1,2,3]', {}, ['[0]', '[2]', '[9]'], '[2]'],
])('%s with %j and without %j', (payload, set, remove, expected) => {
  expect(edit(payload, set, remove)).toBe(expected);
});

test.each([
  ['{"a":5}', { 'a.b': '1' }, [], '"a" is not an object'],
  ['{"a":[{"pin":1}]}', {}, ['a.pin'], 'write [*]'],
  ['{"a":[]}', { 'a[0]': '1' }, [], 'no element [0]'],
  ['[{"pin":1}]', {}, ['pin'], 'not a JSON object'],
  ['{"a":1,}', {}, ['a'], 'not JSON'],
  [Buffer.from('{"a":"\xff"}', 'latin1'), {}, ['a'], 'not utf-8'],
  [`{"a":${'['.repeat(2000)}${']'.repeat(2000)}}`, {}, ['b'], 'more than 1000 levels'],
  ['{}', { 'a.b': '1' }, ['a'], 'overlap'],
  ['{}', { 'a[*].b': '1' }, ['a[0]'], 'overlap'],
  ['{}', {}, ['a..b'], 'not a path'],
])('a mistake is refused: %#', (payload, set, remove, problem) => {
  expect(() => edit(payload, set, remove)).toThrow(problem);
});

test.each([
  ['transform --set.a=payload.b+*2', '*', 'not a valid expression'],
  ['transform --set.lines[x]=1', '--set.lines[x]', 'not a path'],
  ['transform --remove=a,b..c,d', 'b..c', 'not a path'],
  ['transform --remove=payload.pin', 'payload.pin', 'field named payload'],
  ['transform --remove=a --set.a.b=1', '--set.a.b', 'overlap'],
  ['http-request --url=http://localhost --into=$.a', '$.a', 'field named $'],
])('%s is refused at create, with a caret', async (stage, marked, problem) => {
  const definition = `stdin | ${stage} | stdout`;
  const { span, message } = await runDefinition({ definition, onFailed() {} }).catch((error) => error);
  expect([definition.slice(span.start, span.end), message]).toEqual([
    marked,
    expect.stringContaining(problem),
  ]);
});

test('paths keep their spelling', async () => {
  const outputs = [];
  await runDefinition({
    definition: `stdin | transform --set.Total_Due=1 --set.total-due=2 --set.totalDue.X=3 --set['a.b']=4 --set['payload'].c=5 | stdout`,
    input: [new Message('{}')],
    output: (messages) => outputs.push(...messages),
  });
  expect(texts(outputs)).toEqual([
    '{"Total_Due":1,"total-due":2,"totalDue":{"X":3},"a.b":4,"payload":{"c":5}}',
  ]);
});

test('a payload in another character set, or labelled as bytes, becomes JSON in UTF-8', async () => {
  const inputs = [
    {
      payload: Buffer.from('{"a":"é"}', 'latin1'),
      headers: { contentType: 'text/plain;charset=windows-1252' },
    },
    { payload: Buffer.from('{"a":"é"}'), headers: { contentType: 'application/octet-stream' } },
  ];
  const { outputs } = await runApp(transform, { 'set.b': 'payload.a' }, inputs);
  expect(outputs.map((output) => [output.contentType, output.text()])).toEqual(
    inputs.map(() => ['application/json', '{"a":"é","b":"é"}']),
  );
  await expect(runApp(transform, { expression: '1', remove: 'a' }, [])).rejects.toThrow('cannot be combined');
});

test('editing the bytes agrees with editing the parsed document, and refuses what is not JSON', () => {
  const names = ['a', 'b', 'c', '7'];
  const fields = fc.array(fc.tuple(fc.constantFrom(...names), anyJsonText), { maxLength: 4 });
  fc.assert(
    fc.property(
      fields,
      fc.shuffledSubarray(names, { minLength: 1 }),
      fc.nat(),
      (given, [removed, ...set], place) => {
        const payload = `{ ${given.map(([name, { spaced }]) => `"${name}":${spaced}`).join(' , ')} }`;
        const run = (text) => edit(text, Object.fromEntries(set.map((name) => [name, '0'])), [removed]);
        const expected = new Map(Object.entries(parseJson(payload, VERBATIM)));
        expected.delete(removed);
        for (const name of Object.keys(Object.fromEntries(set.map((each) => [each, 0]))))
          expected.set(name, 0);
        expect(stringifyJson(parseJson(run(payload), VERBATIM))).toBe(stringifyJson(expected));

        const damaged =
          payload.slice(0, place % payload.length) + payload.slice((place % payload.length) + 1);
        fc.pre(damaged.isWellFormed() && !isValidJson(damaged));
        expect(() => run(damaged)).toThrow('not JSON');
      },
    ),
    SEEDED,
  );
});
