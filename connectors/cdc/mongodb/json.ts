// Writes a document as Extended JSON that keeps the type of each number, and is otherwise as plain as it can be.
import { BSON } from 'mongodb';

/** The driver's options for reading documents with their types. */
export const TYPED = { promoteValues: false, bsonRegExp: true } as const;

function doubleJson(value: number): string {
  if (!Number.isFinite(value) || Object.is(value, -0))
    return `{"$numberDouble":"${value === 0 ? '-0.0' : value}"}`;
  if (Number.isSafeInteger(value)) return `${value}.0`;
  return Number.isInteger(value) ? value.toExponential() : String(value);
}

export function documentJson(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(documentJson).join()}]`;
  if (Object.getPrototypeOf(value) === Object.prototype) {
    const fields = Object.entries(value).map(
      ([name, item]) => `${JSON.stringify(name)}:${documentJson(item)}`,
    );
    return `{${fields.join()}}`;
  }
  if (value instanceof BSON.Int32) return String(value.value);
  if (value instanceof BSON.Double) return doubleJson(value.value);
  if (value instanceof BSON.ObjectId) return `{"$oid":"${value.toHexString()}"}`;
  // A small one would be read back as an int.
  if (value instanceof BSON.Long && value._bsontype === 'Long' && value.toBigInt() !== BigInt(value.toInt()))
    return value.toString();
  return BSON.EJSON.stringify(value, { relaxed: value instanceof Date });
}
