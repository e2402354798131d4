// Compiles a schema into one function from JSON to the values that avsc writes.
import type { Type, types } from 'avsc';
import type { JsonValue } from '../../core/json/index.ts';
import { type CodecSettings, type Encode, recursive } from '../values/codec.ts';
import {
  entriesOf,
  fromJson,
  listOf,
  Misfit,
  misfit,
  objectOf,
  refuse,
  refuseUnknown,
  within,
} from '../values/misfit.ts';
import { booleanOf, bytesOf, doubleOf, floatOf, integerOf, textOf } from '../values/scalars.ts';
import { conversionOf } from './logical.ts';
import { avroType, kindOf } from './schema.ts';

type Convert = (value: JsonValue) => unknown;

const SLAB_BYTES = 64 * 1024;
const PLAIN: Partial<Record<string, Convert>> = {
  null: (value) => (value === null ? null : misfit(value, 'null')),
  boolean: booleanOf,
  int: (value) => integerOf(value, 32),
  long: (value) => integerOf(value, 64),
  float: floatOf,
  double: doubleOf,
  string: textOf,
  bytes: bytesOf,
};

const branchesOf = (type: Type) =>
  kindOf(type) === 'union' ? (type as types.WrappedUnionType).types : [type];
const isNullable = (type: Type) => branchesOf(type).some((branch) => kindOf(branch) === 'null');
/** Text would also pass for bytes or a decimal, so the branches that keep it as text are tried first. */
const rankOf = (type: Type) => (kindOf(type) === 'enum' ? 0 : kindOf(type) === 'string' ? 1 : 2);

function unionConverter(union: Type, made: Map<Type, Convert>): Convert {
  const takesNull = isNullable(union);
  const branches = branchesOf(union)
    .filter((type) => kindOf(type) !== 'null')
    .sort((a, b) => rankOf(a) - rankOf(b))
    .map((type) => ({ name: type.branchName!, convert: converter(type, made) }));
  return (value) => {
    if (value === null && takesNull) return null;
    for (const { name, convert } of branches) {
      try {
        const wrapped: Record<string, unknown> = {};
        wrapped[name] = convert(value);
        return wrapped;
      } catch (error) {
        if (branches.length === 1 || !(error instanceof Misfit)) throw error;
      }
    }
    return misfit(value, branches.map(({ name }) => name).join(' or ') || 'null');
  };
}

function recordConverter(record: types.RecordType, made: Map<Type, Convert>): Convert {
  const fields = record.fields.map((field) => ({
    name: field.name,
    convert: converter(field.type, made),
    absent:
      field.defaultValue() === undefined && isNullable(field.type) ? null : (field.defaultValue() as unknown),
  }));
  const make = record.recordConstructor as new (...values: unknown[]) => unknown;
  return (value) => {
    const object = objectOf(value);
    const values: unknown[] = [];
    let [present, name] = [0, ''];
    try {
      for (const field of fields) {
        if (Object.hasOwn(object, (name = field.name))) {
          values.push(field.convert(object[name]!));
          present++;
        } else
          values.push(field.absent === undefined ? refuse('is missing, and has no default.') : field.absent);
      }
      const keys = Object.keys(object);
      if (keys.length === present) return new make(...values);
      name = keys.find((key) => !record.field(key))!;
      return refuseUnknown();
    } catch (error) {
      throw within(error, name);
    }
  };
}

function converter(type: Type, made: Map<Type, Convert>): Convert {
  const kind = kindOf(type);
  const plain = conversionOf(type)?.fromJson ?? PLAIN[kind];
  if (plain) return plain;
  if (kind === 'union') return unionConverter(type, made);
  if (kind === 'record') return recursive(made, type, () => recordConverter(type as types.RecordType, made));
  if (kind === 'enum')
    return (value) => (type.isValid(value) ? value : misfit(value, `a symbol of ${type.name}`));
  if (kind === 'fixed')
    return (value) =>
      type.isValid(bytesOf(value))
        ? bytesOf(value)
        : misfit(value, `${(type as types.FixedType).size} bytes`);
  const convert = converter(
    kind === 'array' ? (type as types.ArrayType).itemsType : ((type as types.MapType).valuesType as Type),
    made,
  );
  if (kind === 'array') return (value) => listOf(value, convert);
  return (value) =>
    Object.fromEntries(entriesOf(value, (key, item) => [textOf(key), convert(item)] as const));
}

/**
 * Compiles a schema for writing. A field that is absent gets its default, or else null if it may be. A value that
 * the schema would change, and a field that it lacks, are refused.
 *
 * @example
 * ```ts
 * import { avroEncoder } from 'millrace/formats/avro';
 *
 * const encode = avroEncoder({ schema: { text: '{"type":"array","items":"long"}' } });
 * const record = encode('[9007199254740993]');
 * ```
 */
export function avroEncoder({ schema }: CodecSettings): Encode {
  const type = avroType(schema);
  const convert = converter(type, new Map());
  // Records are written side by side, since a buffer for each would cost more than filling it.
  let [slab, used] = [Buffer.allocUnsafe(0), 0];
  return (json, prefix) => {
    const value = fromJson(json, convert);
    for (;;) {
      // If the record does not fit, this is minus the number of bytes that are lacking.
      const end = type.encode(value, slab, used + (prefix?.length ?? 0));
      if (end < 0) [slab, used] = [Buffer.allocUnsafe(slab.length - used - end + SLAB_BYTES), 0];
      else {
        if (prefix) slab.set(prefix, used);
        return slab.subarray(used, (used = end));
      }
    }
  };
}
