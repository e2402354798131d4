// Turns MySQL's binary JSON into the text that a query gives. The binlog library would make strings of its decimals.
const [SMALL_OBJECT, LARGE_OBJECT, LARGE_ARRAY, LITERAL, DOUBLE, STRING] = [0, 1, 3, 4, 11, 12];
const [INT16, UINT16, INT32, UINT32, INT64, UINT64] = [5, 6, 7, 8, 9, 10];
const [TIMESTAMP, DATE, TIME, DATETIME, DECIMAL] = [7, 10, 11, 12, 246];
/** The bytes that a group of up to nine digits takes in a decimal. */
const GROUP_BYTES = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

const padded = (value: number | bigint, digits = 2) => String(value).padStart(digits, '0');

/** Bytes that follow their length, which has seven bits in each byte. */
function counted(bytes: Buffer, at: number): Buffer {
  let length = 0;
  for (let shift = 0, byte = 128; byte >= 128; shift += 7)
    length += ((byte = bytes[at++]!) & 127) * 2 ** shift;
  return bytes.subarray(at, at + length);
}

function decimalText(bytes: Buffer): string {
  const [whole, scale] = [bytes[0]! - bytes[1]!, bytes[1]!];
  const isNegative = bytes[2]! < 128;
  const data = Buffer.from(
    bytes.subarray(2).map((byte, at) => byte ^ (at === 0 ? 128 : 0) ^ (isNegative ? 255 : 0)),
  );
  const nines = (digits: number) => Array<number>(Math.floor(digits / 9)).fill(9);
  let at = 0;
  const read = (groups: number[]) =>
    groups
      .filter((digits) => digits > 0)
      .map((digits) =>
        padded(
          data.readUIntBE((at += GROUP_BYTES[digits]!) - GROUP_BYTES[digits]!, GROUP_BYTES[digits]!),
          digits,
        ),
      )
      .join('');
  const integer = BigInt(read([whole % 9, ...nines(whole)]));
  return `${isNegative ? '-' : ''}${integer}${scale > 0 ? `.${read([...nines(scale), scale % 9])}` : ''}`;
}

function timeText(type: number, packed: bigint): string {
  const size = packed < 0n ? -packed : packed;
  const bits = (from: bigint, count: number) => BigInt.asUintN(count, size >> from);
  const clock = (hours: bigint) =>
    `${padded(hours)}:${padded(bits(30n, 6))}:${padded(bits(24n, 6))}.${padded(bits(0n, 24), 6)}`;
  if (type === TIME) return (packed < 0n ? '-' : '') + clock(bits(36n, 10));
  const day = `${padded(bits(46n, 17) / 13n, 4)}-${padded(bits(46n, 17) % 13n)}-${padded(bits(41n, 5))}`;
  return type === DATE ? day : `${day} ${clock(bits(36n, 5))}`;
}

/** A value of one of SQL's own types. */
function opaqueText(type: number, data: Buffer): string {
  if (type === DECIMAL) return decimalText(data);
  const isTime = [TIMESTAMP, DATE, TIME, DATETIME].includes(type);
  return `"${isTime ? timeText(type, data.readBigInt64LE()) : `base64:type${type}:${data.toString('base64')}`}"`;
}

/** The count and the size, then an entry for each key, then one for each value. Offsets count from `start`. */
function containerText(type: number, bytes: Buffer, start: number): string {
  const width = type === LARGE_OBJECT || type === LARGE_ARRAY ? 4 : 2;
  const isObject = type === SMALL_OBJECT || type === LARGE_OBJECT;
  const count = bytes.readUIntLE(start, width);
  const keys = start + 2 * width;
  const values = keys + (isObject ? count * (width + 2) : 0);
  const items = Array.from({ length: count }, (_, index) => {
    const entry = values + index * (width + 1);
    const itemType = bytes[entry]!;
    const isInline = itemType >= LITERAL && itemType <= (width === 4 ? UINT32 : UINT16);
    const text = valueText(
      itemType,
      bytes,
      isInline ? entry + 1 : start + bytes.readUIntLE(entry + 1, width),
    );
    if (!isObject) return text;
    const keyEntry = keys + index * (width + 2);
    const keyAt = start + bytes.readUIntLE(keyEntry, width);
    return `${JSON.stringify(bytes.toString('utf8', keyAt, keyAt + bytes.readUInt16LE(keyEntry + width)))}: ${text}`;
  });
  return isObject ? `{${items.join(', ')}}` : `[${items.join(', ')}]`;
}

function doubleText(value: number): string {
  if (Math.abs(value) >= 1e15) return value.toExponential().replace('+', '');
  return Number.isInteger(value) ? `${Object.is(value, -0) ? '-0' : value}.0` : String(value);
}

function valueText(type: number, bytes: Buffer, at: number): string {
  if (type < LITERAL) return containerText(type, bytes, at);
  switch (type) {
    case LITERAL:
      return ['null', 'true', 'false'][bytes[at]!]!;
    case INT16:
    case INT32:
      return String(bytes.readIntLE(at, type === INT16 ? 2 : 4));
    case UINT16:
    case UINT32:
      return String(bytes.readUIntLE(at, type === UINT16 ? 2 : 4));
    case INT64:
      return String(bytes.readBigInt64LE(at));
    case UINT64:
      return String(bytes.readBigUInt64LE(at));
    case DOUBLE:
      return doubleText(bytes.readDoubleLE(at));
    case STRING:
      return JSON.stringify(counted(bytes, at).toString());
    default:
      return opaqueText(bytes[at]!, counted(bytes, at + 1));
  }
}

export const jsonText = (bytes: Buffer) => (bytes.length === 0 ? 'null' : valueText(bytes[0]!, bytes, 1));
