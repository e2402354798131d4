import { asDecimal, asInt, mismatch } from '../convert.ts';
import { Decimal, ROUNDINGS } from '../decimal.ts';
import { toText } from '../text.ts';
import { double, isInt, isNumeric, isWhole, numberOf } from '../values.ts';
import { constants, type JavaType, type Methods } from './method.ts';

/** The scale at which a quotient that still goes on counts as endless. */
const EXACT_PLACES = 200;

function rounding(mode: unknown): string {
  return (
    ROUNDINGS.find((name, index) => (isInt(mode) ? index === mode : name === toText(mode))) ??
    mismatch('a RoundingMode', mode)
  );
}

/** `new BigDecimal(0.1)` holds every digit of the binary fraction. */
function create(value: unknown): Decimal {
  if (!isNumeric(value) || isWhole(value) || !Number.isFinite(numberOf(value))) return asDecimal(value);
  let [number, scale] = [numberOf(value), 0];
  for (; !Number.isInteger(number); scale++) number *= 2;
  return new Decimal(BigInt(number) * 5n ** BigInt(scale), scale);
}

const negate = ({ units, scale }: Decimal) => new Decimal(-units, scale);

export const DECIMAL_METHODS: Methods<Decimal> = {
  add: (self, other) => self.plus(asDecimal(other)),
  subtract: (self, other) => self.plus(asDecimal(other), -1n),
  multiply: (self, other) => self.times(asDecimal(other)),
  divide: [
    (self, other) =>
      self
        .over(asDecimal(other), self.scale + EXACT_PLACES, 'UNNECESSARY')
        .stripped(self.scale - asDecimal(other).scale),
    (self, other, mode) => self.over(asDecimal(other), self.scale, rounding(mode)),
    (self, other, scale, mode) => self.over(asDecimal(other), asInt(scale), rounding(mode)),
  ],
  setScale: [
    (self, scale) => self.rounded(asInt(scale), 'UNNECESSARY'),
    (self, scale, mode) => self.rounded(asInt(scale), rounding(mode)),
  ],
  movePointLeft: ({ units, scale }, places) => new Decimal(units, scale + asInt(places)),
  movePointRight: ({ units, scale }, places) => new Decimal(units, scale - asInt(places)),
  stripTrailingZeros: (self) => self.stripped(),
  negate,
  abs: (self) => (self.units < 0n ? negate(self) : self),
  signum: ({ units }) => Math.sign(Number(units)),
  scale: ({ scale }) => scale,
  toPlainString: toText,
  doubleValue: (self) => double(Number(self.toString())),
  longValue: (self) => BigInt.asIntN(64, self.rounded(0, 'DOWN').units),
  intValue: (self) => Number(BigInt.asIntN(32, self.rounded(0, 'DOWN').units)),
};

export const DECIMAL_TYPES: Record<string, JavaType> = {
  BigDecimal: {
    package: 'java.math',
    create,
    statics: { valueOf: asDecimal },
    fields: {
      ZERO: new Decimal(0n),
      ONE: new Decimal(1n),
      TEN: new Decimal(10n),
      ...Object.fromEntries(ROUNDINGS.map((name, index) => [`ROUND_${name}`, index])),
    },
  },
  RoundingMode: { package: 'java.math', fields: constants('RoundingMode', ROUNDINGS) },
};
