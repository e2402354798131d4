// Avro's logical types. One that is unknown, or on the wrong type, counts as its underlying type.
import type { Type, types } from 'avsc';
import { Decimal, type JsonValue } from '../../core/json/index.ts';
import { misfit } from '../values/misfit.ts';
import { integerOf, isNumber, unitsFromBytes, unitsOf, unitsToBytes } from '../values/scalars.ts';
import {
  dateText,
  dayOf,
  type Moment,
  timeOf,
  timestampOf,
  timestampText,
  timeText,
} from '../values/times.ts';
import { kindOf, logicalTypes } from './schema.ts';

type Whole = number | bigint;

export type Conversion =
  | { from: 'integer'; toJson: (stored: Whole) => string; fromJson: (value: JsonValue) => Whole }
  | { from: 'bytes'; toJson: (stored: Buffer) => string; fromJson: (value: JsonValue) => Buffer };

const TIME_TYPE = /^(time|timestamp|local-timestamp)-(millis|micros|nanos)$/;
const PER_SECOND: Record<string, number> = { millis: 1e3, micros: 1e6, nanos: 1e9 };
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

function momentOf(stored: Whole, perSecond: number): Moment {
  const rest = typeof stored === 'number' ? stored % perSecond : Number(stored % BigInt(perSecond));
  const seconds =
    typeof stored === 'number' ? (stored - rest) / perSecond : Number(stored / BigInt(perSecond));
  return {
    seconds: seconds - Number(rest < 0),
    nanos: (rest < 0 ? rest + perSecond : rest) * (1e9 / perSecond),
  };
}

/** A time that text cannot show, such as the largest long, stays a number. So a number is taken as it is, too. */
function timeConversion(
  bits: 32 | 64,
  show: (stored: Whole) => string | undefined,
  read: (value: JsonValue) => Whole,
): Conversion {
  return {
    from: 'integer',
    toJson(stored) {
      const text = show(stored);
      return text === undefined ? String(stored) : `"${text}"`;
    },
    fromJson: (value) => integerOf(isNumber(value) ? value : read(value), bits),
  };
}

function clockConversion(bits: 32 | 64, kind: string, unit: string): Conversion {
  const perSecond = PER_SECOND[unit]!;
  const hasZone = kind === 'timestamp';
  const show = (stored: Whole) => {
    const text = (kind === 'time' ? timeText : timestampText)(momentOf(stored, perSecond));
    return text && hasZone ? `${text}Z` : text;
  };
  return timeConversion(bits, show, (value) => {
    const { seconds, nanos } = kind === 'time' ? timeOf(value) : timestampOf(value, hasZone);
    const rest = nanos / (1e9 / perSecond);
    if (!Number.isInteger(rest)) misfit(value, `a time in whole ${unit}econds`);
    const whole = seconds * perSecond;
    return Math.abs(whole) < 2 ** 52 ? whole + rest : BigInt(seconds) * BigInt(perSecond) + BigInt(rest);
  });
}

export function conversionOf(type: Type): Conversion | undefined {
  const { logicalType = '', precision = 0, scale = 0 } = logicalTypes.get(type) ?? {};
  const kind = kindOf(type);
  const size = kind === 'fixed' ? (type as types.FixedType).size : undefined;
  if (logicalType === 'decimal' && (kind === 'bytes' || kind === 'fixed') && precision > 0)
    return {
      from: 'bytes',
      toJson: (stored) => Decimal.of(unitsFromBytes(stored), Number(scale)).text,
      fromJson: (value) => unitsToBytes(unitsOf(value, precision, Number(scale)), size),
    };
  if (logicalType === 'uuid' && size === 16)
    return {
      from: 'bytes',
      toJson: (stored) => stored.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})(.+)/, '"$1-$2-$3-$4-$5"'),
      fromJson: (value) =>
        typeof value === 'string' && UUID.test(value)
          ? Buffer.from(value.replaceAll('-', ''), 'hex')
          : misfit(value, 'a UUID'),
    };
  if (logicalType === 'date' && kind === 'int')
    return timeConversion(32, (day) => dateText(Number(day)), dayOf);
  const [, clock, unit] = TIME_TYPE.exec(logicalType) ?? [];
  const isInt = logicalType === 'time-millis';
  return clock && kind === (isInt ? 'int' : 'long')
    ? clockConversion(isInt ? 32 : 64, clock, unit!)
    : undefined;
}
