import protobuf, { type Field, type Type } from 'protobufjs';
import { isJsonObject, type JsonValue, tryParseJson } from '../../core/json/index.ts';
import { type CodecSettings, type Encode, recursive } from '../values/codec.ts';
import {
  entriesOf,
  fromJson,
  listOf,
  misfit,
  objectOf,
  refuse,
  refuseUnknown,
  within,
} from '../values/misfit.ts';
import { booleanOf, bytesOf, doubleOf, floatOf, integerOf, isNumber, textOf } from '../values/scalars.ts';
import { findMessage, hasPresence, isMap, messagesOf } from './schema.ts';
import { ANY_VALUE, WELL_KNOWN, WRAPPER } from './well-known.ts';

type Convert = (value: JsonValue) => unknown;
type Made = Map<Type, Convert>;

const PLAIN: Partial<Record<string, Convert>> = {
  string: textOf,
  bytes: bytesOf,
  bool: booleanOf,
  double: doubleOf,
  float: floatOf,
};

const isZero = (value: unknown) =>
  Object.is(value, 0) ||
  value === '' ||
  value === false ||
  (value instanceof Uint8Array && value.length === 0);

/** Protobuf's own JSON has 64-bit integers in quotes, so those are taken too. */
function longConverter(isSigned: boolean): Convert {
  return (value) => {
    const whole = integerOf(
      typeof value === 'string' && /^-?\d{1,20}$/.test(value) ? BigInt(value) : value,
      64,
      isSigned,
    );
    if (typeof whole === 'number' || whole === 0n) return Number(whole);
    return { low: Number(BigInt.asIntN(32, whole)), high: Number(BigInt.asIntN(32, whole >> 32n)) };
  };
}

function itemConverter({ type, resolvedType }: Field, made: Made): Convert {
  if (resolvedType instanceof protobuf.Type) return messageConverter(resolvedType, made);
  if (resolvedType) {
    const ids = new Map<unknown, number>(Object.entries(resolvedType.values));
    return (value) =>
      ids.get(value) ??
      (isNumber(value) ? integerOf(value, 32) : misfit(value, `a value of ${resolvedType.name}`));
  }
  const isSigned = !/^(uint|fixed)/.test(type);
  return (
    PLAIN[type] ?? (type.endsWith('64') ? longConverter(isSigned) : (value) => integerOf(value, 32, isSigned))
  );
}

function fieldConverter(field: Field, made: Made): Convert {
  if (isMap(field)) {
    const { key, value } = (field.resolvedType as Type).fields;
    const [keyOf, valueOf] = [itemConverter(key!, made), itemConverter(value!, made)];
    const isText = key!.type === 'string';
    return (map) =>
      entriesOf(map, (name, item) => ({
        key: keyOf(isText ? name : (tryParseJson(name) ?? name)),
        value: valueOf(item),
      }));
  }
  const convert = itemConverter(field, made);
  if (field.repeated) return (list) => listOf(list, convert);
  if (hasPresence(field)) return convert;
  // Other writers leave out a zero, and equal keys must have equal bytes.
  return (value) => {
    const converted = convert(value);
    return isZero(converted) ? undefined : converted;
  };
}

/** Which field of a `Value` holds this. */
const kindOf = (value: JsonValue) =>
  isNumber(value)
    ? 'numberValue'
    : typeof value === 'string'
      ? 'stringValue'
      : typeof value === 'boolean'
        ? 'boolValue'
        : Array.isArray(value)
          ? 'listValue'
          : 'structValue';

function messageConverter(type: Type, made: Made): Convert {
  return recursive(made, type, () => {
    const all = type.fieldsArray.map((field) => ({
      field,
      convert: fieldConverter(field, made),
      rivals: field.partOf?.oneof.filter((other) => other !== field.name) ?? [],
    }));
    const fields = new Map([
      ...all.map((each) => [protobuf.util.camelCase(each.field.name), each] as const),
      ...all.map((each) => [each.field.name, each] as const),
    ]);
    const only = (name: string, value: JsonValue) => ({ [name]: fields.get(name)!.convert(value) });
    if (WRAPPER.test(type.fullName)) return (value) => only(all[0]!.field.name, value);
    if (type.fullName === ANY_VALUE)
      return (value) => (value === null ? { nullValue: 0 } : only(kindOf(value), value));
    const fromScalar = WELL_KNOWN[type.fullName]?.fromJson;
    const required = type.fieldsArray.filter((field) => field.required);
    return (value) => {
      if (fromScalar && !isJsonObject(value)) return fromScalar(value);
      const object = objectOf(value);
      const message: Record<string, unknown> = {};
      let name = '';
      try {
        for (name in object) {
          const { field, convert, rivals } = fields.get(name) ?? refuseUnknown();
          const item = object[name]!;
          if (item === null) continue;
          for (const rival of rivals)
            if (Object.hasOwn(message, rival))
              refuse(`is set beside "${rival}", but the schema allows only one of them.`);
          message[field.name] = convert(item);
        }
        for ({ name } of required) if (!Object.hasOwn(message, name)) refuse('is missing, and is required.');
        return message;
      } catch (error) {
        throw within(error, name);
      }
    };
  });
}

/**
 * Compiles a schema for writing. A field that is null is not set. A value that the schema would change, and a field
 * that it lacks, are refused.
 *
 * @example
 * ```ts
 * import { protobufEncoder } from 'millrace/formats/protobuf';
 *
 * const encode = protobufEncoder({ schema: { text: 'syntax = "proto3"; message Order { int64 id = 1; }' } });
 * const record = encode('{"id":9007199254740993}');
 * ```
 */
export function protobufEncoder({ schema, messageType, hasIndexes }: CodecSettings): Encode {
  const { type, indexes } = findMessage(messagesOf(schema), messageType);
  const convert = messageConverter(type, new Map());
  const isFirst = indexes.length === 1 && indexes[0] === 0;
  const lead = !hasIndexes ? [] : isFirst ? [0] : [indexes.length, ...indexes];
  return (json, prefix) =>
    fromJson(json, (value) => {
      const writer = protobuf.Writer.create();
      // Room for the prefix, which saves copying the record.
      for (let at = 0; at < (prefix?.length ?? 0); at++) writer.bool(false);
      for (const index of lead) writer.sint32(index);
      const record = type.encode(convert(value) as object, writer).finish() as Buffer;
      if (prefix) record.set(prefix);
      return record;
    });
}
