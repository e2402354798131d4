import protobuf, { type Field, type Reader, type Type } from 'protobufjs';
import { describeError } from '../../core/diagnostic.ts';
import { PermanentError } from '../../core/errors.ts';
import { quoted } from '../../core/json/stringify.ts';
import { decodeUtf8 } from '../../core/text.ts';
import { type CodecSettings, type Decode, recursive } from '../values/codec.ts';
import { doubleJson, shortestFloat } from '../values/scalars.ts';
import { findMessage, hasPresence, isMap, messagesIn, messagesOf } from './schema.ts';
import { ANY_VALUE, type Long, longJson, WELL_KNOWN, WRAPPER } from './well-known.ts';
import { checkWireTypes } from './wire-types.ts';

type Fields = Record<string, never>;
type Show = (value: never) => string;

const PLAIN: Partial<Record<string, Show>> = {
  string: quoted,
  bytes: (bytes: Uint8Array) => `"${Buffer.from(bytes).toString('base64')}"`,
  double: doubleJson,
  float: (float: number) => doubleJson(shortestFloat(float)),
};

/** The library's own reader takes a string that is cut short as it is, and replaces bytes that are not UTF-8. */
class StrictReader extends protobuf.BufferReader {
  override string(): string {
    const length = this.uint32();
    const start = this.pos;
    this.skip(length);
    return decodeUtf8(this.buf, start, this.pos);
  }
}

function itemShower({ type, resolvedType }: Field, made: Map<Type, Show>): Show {
  if (resolvedType instanceof protobuf.Type) return messageShower(resolvedType, made);
  // A number that a later schema has added stays a number.
  if (resolvedType)
    return (id: number) => (resolvedType.valuesById[id] ? `"${resolvedType.valuesById[id]}"` : String(id));
  const isSigned = type !== 'uint64' && type !== 'fixed64';
  return PLAIN[type] ?? (type.endsWith('64') ? (long: Long) => longJson(long, isSigned) : String);
}

function joined(open: string, close: string, show: Show): Show {
  return (items: never[]) => {
    let json = '';
    for (let at = 0; at < items.length; at++) json += at === 0 ? show(items[at]!) : `,${show(items[at]!)}`;
    return open + json + close;
  };
}

function fieldShower(field: Field, made: Map<Type, Show>): Show {
  if (!isMap(field))
    return field.repeated ? joined('[', ']', itemShower(field, made)) : itemShower(field, made);
  const { key, value } = (field.resolvedType as Type).fields;
  const [showKey, showValue] = [itemShower(key!, made), itemShower(value!, made)];
  const quote = key!.type === 'string' ? '' : '"';
  return joined('{', '}', (entry: Fields) => {
    const item = entry.value as unknown;
    return `${quote}${showKey(entry.key!)}${quote}:${item === null ? 'null' : showValue(item as never)}`;
  });
}

function messageShower(type: Type, made: Map<Type, Show>): Show {
  return recursive(made, type, () => {
    const fields = type.fieldsArray
      .toSorted((a, b) => a.id - b.id)
      .map((field, at) => ({
        name: field.name,
        label: `${at > 0 ? ',' : ''}${quoted(field.name)}:`,
        show: fieldShower(field, made),
        mayBeNull: !field.repeated && hasPresence(field),
      }));
    if (WRAPPER.test(type.fullName)) return (message: Fields) => fields[0]!.show(message[fields[0]!.name]!);
    if (type.fullName === ANY_VALUE)
      return (message: Fields) => {
        const set = fields.slice(1).find(({ name }) => Object.hasOwn(message, name));
        return set ? set.show(message[set.name]!) : 'null';
      };
    const toJson = WELL_KNOWN[type.fullName]?.toJson;
    return (message: Fields) => {
      let json = toJson?.(message as never);
      if (json !== undefined) return json;
      json = '{';
      for (const { name, label, show, mayBeNull } of fields)
        json += label + (mayBeNull && !Object.hasOwn(message, name) ? 'null' : show(message[name]!));
      return `${json}}`;
    };
  });
}

/** A count of 0 is short for the first message. */
function messageAt(reader: Reader, messages: Type[]): Type {
  let type: Type | undefined;
  for (let count = reader.sint32(); count > 0; count--) {
    type = (type ? messagesIn(type) : messages)[reader.sint32()];
    if (!type) throw new Error('It names a message that its schema lacks.');
  }
  return type ?? messages[0]!;
}

/**
 * Compiles a schema for reading. Every field is in the JSON: one that is not set is null, or zero or empty where
 * Protobuf cannot tell the difference. Fields that the schema lacks are left out.
 *
 * @example
 * ```ts
 * import { protobufDecoder } from 'millrace/formats/protobuf';
 *
 * const decode = protobufDecoder({ schema: { text: 'syntax = "proto3"; message Order { int64 id = 1; }' } });
 * decode(Buffer.of(8, 7)); // {"id":7}
 * ```
 */
export function protobufDecoder({ schema, writerSchema, messageType, hasIndexes }: CodecSettings): Decode {
  const messages = messagesOf(schema);
  const written = writerSchema ? messagesOf(writerSchema) : messages;
  const chosen = findMessage(messages, messageType).type;
  const made = new Map<Type, Show>();
  const readerTypes = new Map<Type, Type>();
  const readerTypeOf = (type: Type) => {
    if (!readerTypes.has(type)) readerTypes.set(type, findMessage(messages, type.fullName).type);
    if (!messageType || readerTypes.get(type) === chosen) return readerTypes.get(type)!;
    throw new Error(`It is a ${type.name}, and not a ${chosen.name}.`);
  };
  return (bytes, start = 0, end = bytes.length) => {
    try {
      const reader = new StrictReader(bytes);
      [reader.pos, reader.len] = [start, end];
      const type = hasIndexes ? readerTypeOf(messageAt(reader, written)) : chosen;
      // The library would skip it as a field that it does not know.
      if (reader.pos < end && bytes[reader.pos]! < 8) throw new Error('It starts with a field numbered 0.');
      const first = reader.pos;
      checkWireTypes(reader, type, end);
      reader.pos = first;
      return (made.get(type) ?? messageShower(type, made))(type.decode(reader) as never);
    } catch (error) {
      throw new PermanentError(`It is no Protobuf message of this schema: ${describeError(error)}`);
    }
  };
}
