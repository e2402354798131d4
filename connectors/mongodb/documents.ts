// Relaxed Extended JSON, as MongoDB's Java driver reads and writes it. Node's own rounds 64-bit integers.
import JSON5 from 'json5';
import { BSON, type Document } from 'mongodb';
import { describeError } from '../../core/diagnostic.ts';
import { PermanentError } from '../../core/errors.ts';
import { invalidOption } from '../../core/invalid-option.ts';
import { Decimal, fitsDouble } from '../../core/json/decimal.ts';
import { isJsonObject, orderedObject, stringifyJson, VERBATIM } from '../../core/json/index.ts';
import { numberFromJson } from '../../core/json/parse.ts';
import type { Message } from '../../core/message.ts';
import { checkWellFormed } from '../../core/text.ts';

const TYPE_KEY =
  /^\$(oid|date|number(Int|Long|Double|Decimal)|binary|uuid|timestamp|regularExpression|(min|max)Key|code|symbol)$/;
const STRING_OR_NUMBER =
  /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|(?<![\w.$])-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\w.])/g;
const DIGIT_KEY = /[{,]"\d+":/;

const fitsBits = (bits: number, value: bigint) => BigInt.asIntN(bits, value) === value;

function decimal128(text: string): BSON.Decimal128 {
  try {
    return BSON.Decimal128.fromString(text);
  } catch {
    throw new PermanentError(
      `MongoDB cannot hold ${text.slice(0, 60)}, since its decimals have 34 digits. Send it as text.`,
    );
  }
}

/** The first of int, long, double and decimal that holds the number's value. */
function bsonNumber(value: number | bigint | Decimal): unknown {
  // The driver would store a whole number past 32 bits as a double.
  if (typeof value === 'number')
    return Number.isSafeInteger(value) && (value | 0) !== value ? BigInt(value) : value;
  if (typeof value === 'bigint') return fitsBits(64, value) ? value : decimal128(String(value));
  return fitsDouble(value.text) ? new BSON.Double(Number(value)) : decimal128(value.text);
}

/** Why the driver would change the value of `{"$date": …}` or its kin, if it would. */
function lossIn(key: string, content: unknown, value: unknown): string | undefined {
  if (value instanceof Date && Number.isNaN(value.getTime())) return 'is not a date. Write it in ISO 8601';
  if (typeof content !== 'string') return undefined;
  if (key === '$date' && /:\d\d\.\d{3}0*[1-9]/.test(content))
    return 'is finer than the milliseconds that MongoDB keeps. Round it, or send it as plain text';
  if (key === '$date' && /[T ][\d:.]+$/.test(content))
    return 'has no offset. End it with Z or one such as +01:00';
  const bits = key === '$numberInt' ? 32 : key === '$numberLong' ? 64 : undefined;
  return bits && !fitsBits(bits, BigInt(content)) ? `does not fit in ${bits} bits` : undefined;
}

/** Turns parsed JSON into what the driver stores. Objects and lists are changed in place. */
function toBson(value: unknown): unknown {
  if (typeof value === 'string') return checkWellFormed(value);
  if (typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal)
    return bsonNumber(value);
  if (typeof value !== 'object' || value === null) return value;
  const fields = value as Document;
  for (const key in fields) {
    if (key.startsWith('$') && TYPE_KEY.test(key)) {
      const json = stringifyJson(fields);
      const special: unknown = BSON.EJSON.parse(json, { relaxed: key === '$date' });
      const loss = lossIn(key, fields[key], special);
      if (loss) throw new PermanentError(`${json} ${loss}.`);
      return special;
    }
    const item = toBson(fields[checkWellFormed(key)]);
    if (item !== fields[key]) fields[key] = item;
  }
  return fields;
}

/** Turns parsed Extended JSON into a document, in place. */
export const toDocument = (fields: object) => toBson(fields) as Document;

/** The document that a message's payload describes. */
export function readDocument(message: Message): Document {
  const value = message.json<unknown>(VERBATIM);
  if (isJsonObject(value)) return toBson(value) as Document;
  throw new PermanentError(
    'The payload is not a JSON object. Put a splitter before this stage if it is a list.',
  );
}

/** Spells a number that JSON5 would round as Extended JSON. */
function withoutRounding(token: string): string {
  const number = /^["']/.test(token) ? 0 : numberFromJson(token, false);
  if (typeof number === 'number') return token;
  return `{"${typeof number === 'bigint' && fitsBits(64, number) ? '$numberLong' : '$numberDecimal'}":"${token}"}`;
}

/** Reads the query or update that a user typed as the option `name`. Its names need no quotes. */
export function readOption(name: string, text: string): Document {
  try {
    const value: unknown = JSON5.parse(text.replace(STRING_OR_NUMBER, withoutRounding));
    if (typeof value !== 'object' || value === null) throw new Error('it is not an object');
    return toBson(value) as Document;
  } catch (error) {
    return invalidOption(
      `Cannot read --${name}: ${describeError(error)}.`,
      'Write it like { status: "new", since: { $gt: { $date: "2026-01-01T00:00:00Z" } } }.',
    );
  }
}

/** Gives the JSON of a value that JSON itself has no type for. */
function toExtended(value: unknown): unknown {
  if (typeof value === 'number') {
    if (!Number.isFinite(value)) return { $numberDouble: String(value) };
    // Without an exponent, the next reader would take the double's digits for an exact whole number.
    return Math.abs(value) > Number.MAX_SAFE_INTEGER ? new Decimal(value.toExponential()) : value;
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value ?? null;
  if (Object.getPrototypeOf(value) === Object.prototype) return value;
  if (value instanceof BSON.ObjectId) return { $oid: value.toHexString() };
  return value instanceof BSON.Long && value._bsontype === 'Long'
    ? value.toBigInt()
    : BSON.EJSON.serialize(value);
}

/** The driver builds plain objects, in which keys of digits come first. `offset` is where the value starts in `bytes`. */
function inStoredOrder(value: unknown, bytes: Uint8Array, offset: number): unknown {
  const isPlain = isJsonObject(value) && Object.getPrototypeOf(value) === Object.prototype;
  if (!isPlain && !Array.isArray(value)) return value;
  const entries = Array.from(
    BSON.onDemand.parseToElements(bytes, offset),
    ([, nameAt, nameLength, valueAt]) => {
      const name = Buffer.from(bytes.subarray(nameAt, nameAt + nameLength)).toString();
      return [name, inStoredOrder((value as Document)[name], bytes, valueAt)] as const;
    },
  );
  return isPlain ? orderedObject(entries) : entries.map(([, item]) => item);
}

/** A stored document, and its JSON. Takes what a query with `raw: true` gives. */
export function readStored(bytes: Uint8Array): { document: Document; json: string } {
  const document = BSON.deserialize(bytes, { bsonRegExp: true });
  const write = (value: unknown) => stringifyJson(value, { replace: toExtended });
  const json = write(document);
  return { document, json: DIGIT_KEY.test(json) ? write(inStoredOrder(document, bytes, 0)) : json };
}
