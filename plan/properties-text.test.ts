import { expect, test } from 'vitest';
import { refusal } from '../test/support/definitions.ts';
import { parsePropertiesText, parsePropertyList } from './properties-text.ts';

test('a comma splits a list only before another property', () => {
  expect(
    parsePropertyList("app.a.x=1,2,apple=3, deployer.*.count = 2,app.b.y=f('a','b'),version.a="),
  ).toEqual({
    'app.a.x': '1,2,apple=3',
    'deployer.*.count': '2',
    'app.b.y': "f('a','b')",
    'version.a': '',
  });
  expect(parsePropertyList(' ')).toEqual({});
  expect(refusal(() => parsePropertyList('app.a.x')).code).toBe('invalid-properties');
});

test('reads a properties file as people save it', () => {
  const text = '\uFEFFa = 1  \r\n\r\n# note\r\nb: x,\\\r\n   y\r\n__proto__=caf\\u00e9\\ ';
  expect(Object.entries(parsePropertiesText(text))).toEqual([
    ['a', '1'],
    ['b', 'x,y'],
    ['__proto__', 'café '],
  ]);
});

test('a backslash that would be lost is refused', () => {
  const read = (line: string) => parsePropertiesText(`# C:\\data\n${line}`).a;
  for (const line of [String.raw`a=\d+`, String.raw`a=x\.csv`, String.raw`a=C:\new`, String.raw`a=\\\users`])
    expect(refusal(() => read(line)).message).toContain('Line 2');
  expect(read(String.raw`a=C\:\\new\\d\tx\=\u00e9`)).toBe('C:\\new\\d\tx=é');
});
