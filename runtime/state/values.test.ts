import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Decimal, parseJson, stringifyJson, VERBATIM } from '../../core/json/index.ts';
import { LocalStore } from './disk/local-store.ts';
import { EntryBytes } from './entry.ts';
import { StateStore } from './store.ts';
import { decode, encode } from './values.ts';

const ODD = [
  parseJson('{"b":1,"2":2,"1":3}', VERBATIM),
  JSON.parse('{"__proto__":{"a":1}}'),
  [Decimal.from('5'), -0, 1e17, NaN, undefined],
  { toJSON: () => 'other' },
  { when: new Date(0), missing: undefined },
];

test('a value reads the same from memory as from its commit', () => {
  const anything = fc.anything({ withBigInt: true, withMap: true, withSparseArray: true, maxDepth: 8 });
  fc.assert(
    fc.property(
      fc.oneof(anything, fc.jsonValue(), fc.constantFrom(...ODD)),
      fc.boolean(),
      (value, immutable) => {
        const store = new StateStore(new LocalStore());
        store.put('k', encode([value], immutable), 0, null);
        const before = decode(store.get('k'), immutable);
        const committed = EntryBytes.of(store.takeChanges()).entryAt(0);
        expect(committed.value).toBe(stringifyJson([value]));
        // An immutable value comes back as the very object, with its -0 and its undefined fields.
        expect(before).toEqual(
          immutable && store.get('k').object ? [value] : decode({ value: committed.value }),
        );
        expect(stringifyJson(before)).toBe(stringifyJson([value]));
      },
    ),
    { seed: 1, numRuns: 150 },
  );
});

test('changing an object after it was set or read does not change the state', () => {
  const store = new StateStore(new LocalStore());
  const value = { list: [{ n: 1 }] };
  store.put('k', encode(value), 0, null);
  value.list[0].n = 2;
  decode(store.get('k')).list[0].n = 3;
  store.begin();
  store.put('k', encode({ list: [] }), 0, null);
  store.rollBack();
  expect(EntryBytes.of(store.takeChanges()).entryAt(0).value).toBe('{"list":[{"n":1}]}');
});
