// The messages that stand for a single value in JSON.
import { Decimal, type JsonValue } from '../../core/json/index.ts';
import { misfit } from '../values/misfit.ts';
import { isNumber, unitsFromBytes, unitsToBytes } from '../values/scalars.ts';
import { fractionText, timestampOf, timestampText } from '../values/times.ts';

/** A 64-bit integer, as the library reads and writes one. */
export interface Long {
  low: number;
  high: number;
}

export function longJson({ low, high }: Long, isSigned: boolean): string {
  const upper = isSigned ? high : high >>> 0;
  return String(
    Math.abs(upper) < 2 ** 20 ? upper * 2 ** 32 + (low >>> 0) : (BigInt(upper) << 32n) + BigInt(low >>> 0),
  );
}

interface Seconds {
  seconds: Long;
  nanos: number;
}

interface WellKnown {
  /** Undefined for a value that has no such form, and stays an object. */
  toJson: (message: never) => string | undefined;
  /** For any value but an object. */
  fromJson: (value: JsonValue) => object;
}

const DURATION = /^(-?)(\d{1,12})(?:\.(\d{1,9}))?s$/;

export const WELL_KNOWN: Partial<Record<string, WellKnown>> = {
  '.google.protobuf.Timestamp': {
    toJson({ seconds, nanos }: Seconds) {
      const text =
        nanos >= 0 && nanos < 1e9 && timestampText({ seconds: Number(longJson(seconds, true)), nanos });
      return text ? `"${text}Z"` : undefined;
    },
    fromJson(value) {
      const { seconds, nanos } = timestampOf(value, true);
      return { seconds: seconds || undefined, nanos: nanos || undefined };
    },
  },
  '.google.protobuf.Duration': {
    toJson({ seconds, nanos }: Seconds) {
      const whole = Number(longJson(seconds, true));
      if (whole * nanos < 0 || Math.abs(nanos) >= 1e9 || Math.abs(whole) >= 1e12) return undefined;
      return `"${whole < 0 || nanos < 0 ? '-' : ''}${Math.abs(whole)}${fractionText(Math.abs(nanos))}s"`;
    },
    fromJson(value) {
      const [, sign, whole, fraction = ''] =
        (typeof value === 'string' && DURATION.exec(value)) || misfit(value, 'a duration such as 1.5s');
      return {
        seconds: Number(sign! + whole!) || undefined,
        nanos: Number(sign! + fraction.padEnd(9, '0')) || undefined,
      };
    },
  },
  '.confluent.type.Decimal': {
    toJson: ({ value, scale }: { value: Uint8Array; scale: number }) =>
      Decimal.of(unitsFromBytes(Buffer.from(value)), scale).text,
    fromJson(value) {
      const decimal = isNumber(value) || typeof value === 'string' ? Decimal.parse(String(value)) : undefined;
      const { units, scale } = decimal ?? misfit(value, 'a decimal');
      return {
        value: unitsToBytes(units),
        precision: String(units).replace('-', '').length,
        scale: scale || undefined,
      };
    },
  },
};

/** Each of these has one field, and stands for that. */
export const WRAPPER =
  /^\.google\.protobuf\.((Double|Float|U?Int(32|64)|Bool|String|Bytes|List)Value|Struct)$/;
/** Any JSON value, in one of its six fields. */
export const ANY_VALUE = '.google.protobuf.Value';
