import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from '../../test/support/messages.ts';
import { Decimal } from './decimal.ts';

test('short decimals, which are computed with doubles, give what bigints give', () => {
  const short = fc.oneof(
    fc.stringMatching(/^-?(0|[1-9]\d{0,14})(\.\d{1,14})?$/),
    fc.constantFrom('999999999999999', '94906266', '-0', '-0.0', '0.0000000000001', '1e3'),
  );
  const step = fc.tuple(fc.constantFrom('plus', 'minus', 'times'), short);
  const asBigint = (text: string) => Decimal.from(text.includes('e') ? text : `${text}e0`);
  const shown = (value: Decimal) => [value.toPlainString(), value.units, value.scale];
  fc.assert(
    fc.property(short, fc.array(step, { maxLength: 4 }), (first, steps) => {
      const quick = steps.reduce((value, [name, text]) => value[name](text), Decimal.from(first));
      const slow = steps.reduce((value, [name, text]) => value[name](asBigint(text)), asBigint(first));
      expect(shown(quick)).toEqual(shown(slow));
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});
