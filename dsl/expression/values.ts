import { hashDouble, javaHash } from './hash.ts';

/*
 * Values stay plain JavaScript wherever that tells their Java type. A whole number within 32 bits is an int;
 * a larger safe integer, or any bigint, is a long; any other number is a double. Only the rest is boxed.
 */

export type Fields = Record<string, unknown>;

/** A Java value with no plain counterpart. Expressions see only the methods that the library lists for its type. */
export abstract class Boxed {
  abstract readonly type: string;
  abstract toString(): string;

  /** What a caller receives. */
  plain(): unknown {
    return this.toString();
  }

  hashCode(): number {
    return javaHash(this.toString());
  }

  /** The place among values of the same type, if they have an order. */
  rank(): number | bigint | undefined {
    return undefined;
  }
}

/** A float, or a double that would pass for an integer. */
class Real extends Boxed {
  readonly type: 'Double' | 'Float';
  readonly value: number;

  constructor(value: number, type: 'Double' | 'Float') {
    super();
    this.value = value;
    this.type = type;
  }

  override plain(): number {
    if (this.type === 'Double') return this.value;
    for (let digits = 1; digits < 9; digits++) {
      const shortest = Number(this.value.toPrecision(digits));
      if (Math.fround(shortest) === this.value) return shortest;
    }
    return Number(this.value.toPrecision(9));
  }

  override hashCode(): number {
    if (this.type === 'Double') return hashDouble(this.value);
    return new DataView(Float32Array.of(this.value).buffer).getInt32(0, true);
  }

  toString(): string {
    return Object.is(this.value, -0) ? '-0.0' : printDouble(this.plain());
  }
}

/** A value known by its type and text alone: a character, UUID, charset, class or codec. */
export class Named extends Boxed {
  readonly type: string;
  readonly text: string;

  constructor(type: string, text: string) {
    super();
    this.type = type;
    this.text = text;
  }

  override rank(): number | undefined {
    return this.type === 'Character' ? this.text.charCodeAt(0) : undefined;
  }

  toString(): string {
    return this.text;
  }
}

/** Whether Java writes this double, which is not zero, without an exponent. */
export const printsPlainly = (value: number): boolean => Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7;

export function printDouble(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0 || printsPlainly(value)) return Number.isInteger(value) ? `${value}.0` : String(value);
  return value
    .toExponential()
    .replace(/^(-?\d)e/, '$1.0e')
    .replace(/e\+?/, 'E');
}

export const double = (value: number): number | Real =>
  Number.isSafeInteger(value) ? new Real(value, 'Double') : value;
export const float = (value: number): Real => new Real(Math.fround(value), 'Float');
export const character = (text: string): Named => new Named('Character', text);
export const isInt = (value: unknown): value is number => typeof value === 'number' && (value | 0) === value;
export const isLong = (value: bigint): boolean => BigInt.asIntN(64, value) === value;
export const isList = (value: unknown): value is unknown[] => Array.isArray(value);

export type Numeric = number | bigint | Real;

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof Real;
}

export function isWhole(value: unknown): value is number | bigint {
  return typeof value === 'bigint' || Number.isSafeInteger(value);
}

export const numberOf = (value: Numeric): number => (value instanceof Real ? value.value : Number(value));

export function isMap(value: unknown): value is Fields {
  if (typeof value !== 'object' || value === null) return false;
  return !Array.isArray(value) && !(value instanceof Boxed) && !(value instanceof Uint8Array);
}

/** The only way that expressions read a key: nothing inherited, and no function, is ever a value. */
export function field(map: Fields, key: string): unknown {
  const value = Object.hasOwn(map, key) ? map[key] : undefined;
  return typeof value === 'function' ? undefined : value;
}

export function setField(map: Fields, key: string, value: unknown): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

export function typeOf(value: unknown): string {
  if (typeof value === 'string') return 'String';
  if (typeof value === 'boolean') return 'Boolean';
  if (typeof value === 'number')
    return isInt(value) ? 'Integer' : Number.isSafeInteger(value) ? 'Long' : 'Double';
  if (typeof value === 'bigint') return isLong(value) ? 'Long' : 'BigInteger';
  if (typeof value !== 'object' || value === null) return 'null';
  if (Array.isArray(value)) return 'List';
  if (value instanceof Boxed) return value.type;
  return value instanceof Uint8Array ? 'byte[]' : 'Map';
}
