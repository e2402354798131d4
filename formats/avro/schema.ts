import avsc, { type ForSchemaOptions, type Schema as AvroSchema, type Type } from 'avsc';
import { parseJson } from '../../core/json/index.ts';
import { referencesOf, type Schema } from '../values/codec.ts';

/** The attributes of a logical type, which avsc would drop. */
export interface Logical {
  logicalType: string;
  precision?: number;
  scale?: number;
}

export const logicalTypes = new WeakMap<Type, Logical>();

const scratch = Buffer.alloc(8);

/** avsc's own `long` is a double. */
const exactLong = () =>
  avsc.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer(value: number | bigint) {
      if (typeof value === 'bigint') scratch.writeBigInt64LE(value);
      else scratch.writeInt32LE(Math.floor(value / 2 ** 32), scratch.writeInt32LE(value | 0));
      return scratch;
    },
    fromJSON: (value: number | bigint) => value,
    toJSON: (value: number | bigint) => value,
    isValid: (value: unknown) => typeof value === 'bigint' || Number.isInteger(value),
    compare: (a: bigint, b: bigint) => Number(a > b) - Number(a < b),
  }) as Type;

/** The kind of a type, as the specification names it. */
export const kindOf = ({ typeName }: Type) =>
  typeName === 'error' ? 'record' : typeName.replace('abstract:', '').replace(':wrapped', '');

export function avroType(schema: Schema): Type {
  const seen = new WeakSet<object>();
  const typeHook = (given: AvroSchema, options: Partial<ForSchemaOptions>): Type | undefined => {
    if (given === 'long') return exactLong();
    if (typeof given !== 'object' || Array.isArray(given) || seen.has(given)) return undefined;
    seen.add(given);
    const attributes = given as unknown as Partial<Logical> & { type: unknown };
    const type = attributes.type === 'long' ? exactLong() : avsc.Type.forSchema(given, options);
    if (attributes.logicalType) logicalTypes.set(type, attributes as Logical);
    return type;
  };
  const registry = {};
  const parse = ({ text }: Schema) =>
    avsc.Type.forSchema(parseJson(text) as AvroSchema, { registry, typeHook, wrapUnions: true });
  referencesOf(schema).forEach(parse);
  return parse(schema);
}
