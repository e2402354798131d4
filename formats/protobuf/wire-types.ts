// The library reads a field as its schema says, whatever was written, so bytes in an int64 would give a wrong number.
import protobuf, { type Field, type Reader, type Type } from 'protobufjs';

const [VARINT, LENGTH, GROUP] = [0, 2, 3];
const NAMES = [
  'an integer',
  '64 fixed bits',
  'text, bytes or a message',
  'a group',
  "a group's end",
  '32 fixed bits',
];

interface Expected {
  field: Field;
  wireType: number;
  nested: Type | undefined;
}

/** By the fields' numbers. */
const known = new WeakMap<Type, (Expected | undefined)[]>();

function expectedOf(type: Type) {
  let fields = known.get(type);
  if (fields) return fields;
  known.set(type, (fields = []));
  for (const field of type.fieldsArray) {
    const nested = field.resolvedType instanceof protobuf.Type ? field.resolvedType : undefined;
    const scalar = (protobuf.types.basic as Partial<Record<string, number>>)[field.type] ?? VARINT;
    fields[field.id] = { field, nested, wireType: nested ? (field.delimited ? GROUP : LENGTH) : scalar };
  }
  return fields;
}

/** Reads up to `end`, or to a group's `endTag`, and throws at a field that was written as another type. */
export function checkWireTypes(reader: Reader, type: Type, end: number, endTag?: number): void {
  const fields = expectedOf(type);
  while (reader.pos < end) {
    const tag = reader.uint32();
    if (tag === endTag) return;
    const wireType = tag & 7;
    const expected = fields[tag >>> 3];
    // A list of numbers may be packed.
    if (
      expected &&
      wireType !== expected.wireType &&
      !(wireType === LENGTH && expected.field.repeated && !expected.nested)
    ) {
      const { name, type: declared } = expected.field;
      throw new Error(
        `The ${declared} field "${name}" was written as ${NAMES[wireType] ?? 'an unknown type'}.`,
      );
    }
    if (!expected?.nested) reader.skipType(wireType);
    else if (wireType === GROUP) checkWireTypes(reader, expected.nested, end, tag + 1);
    else checkWireTypes(reader, expected.nested, Math.min(end, reader.uint32() + reader.pos));
  }
}
