import fc from 'fast-check';
import { expect, test } from 'vitest';
import { headerFilter } from './header-filter.ts';
import { sizeWithBytes, stringifyWithBytes } from './header-json.ts';

const name = fc.constantFrom('a', 'b', 'cookie', '7', '__proto__', '$bytes', 'é"');
const value = fc.oneof(
  fc.string(),
  fc.string({ unit: 'binary', maxLength: 2 }),
  fc.uint8Array(),
  fc.maxSafeInteger(),
  fc.constantFrom('same', 0, -0, 1.5, true, null, [1]),
);
const headers = fc.array(fc.tuple(name, value), { maxLength: 3 }).map(Object.fromEntries);

test('headers are measured as they are written', () => {
  const isSame = (each) => sizeWithBytes(each) === Buffer.byteLength(stringifyWithBytes(each));
  fc.assert(fc.property(headers, isSame), { seed: 1, numRuns: 500 });
});

test('a filter keeps the wanted headers of each message, and changes none that it gave before', () => {
  const property = fc.property(fc.array(headers, { minLength: 30, maxLength: 30 }), (all) => {
    const filtered = all.map(headerFilter((each) => each !== 'cookie'));
    expect(filtered.map(Object.entries)).toEqual(
      all.map((each) => Object.entries(each).filter(([name]) => name !== 'cookie')),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

test('neighbours that differ only in unwanted headers share one object', () => {
  const filter = headerFilter((each) => each !== 'cookie');
  const first = filter({ a: 1, cookie: 'x' });
  expect(filter({ cookie: 'y', a: 1 })).toBe(first);
  expect(filter({ a: 1 })).toBe(first);
});
