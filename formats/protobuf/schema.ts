import protobuf, { type Field, type Namespace, type Root, type Type } from 'protobufjs';
import descriptor from 'protobufjs/ext/descriptor/index.js';
import { suggest } from '../../core/diagnostic.ts';
import { referencesOf, type Schema } from '../values/codec.ts';

/** Registries know these files, so no schema refers to them. Those that only define options are not needed. */
const BUILT_IN = /^(google\/(protobuf|type)|confluent)\//;
const inPackage = (name: string, messages: string) => `syntax = "proto3"; package ${name}; ${messages}`;
/** Those that the library lacks. */
const OTHER_FILES: Partial<Record<string, string>> = {
  'confluent/type/decimal.proto': inPackage(
    'confluent.type',
    'message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }',
  ),
  'google/type/date.proto': inPackage(
    'google.type',
    'message Date { int32 year = 1; int32 month = 2; int32 day = 3; }',
  ),
  'google/type/timeofday.proto': inPackage(
    'google.type',
    'message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }',
  ),
  'google/type/money.proto': inPackage(
    'google.type',
    'message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }',
  ),
  'google/type/decimal.proto': inPackage('google.type', 'message Decimal { string value = 1; }'),
  'google/type/latlng.proto': inPackage(
    'google.type',
    'message LatLng { double latitude = 1; double longitude = 2; }',
  ),
};

interface FileDescriptor {
  package: string;
  syntax: string;
  dependency: string[];
  messageType: unknown[];
  enumType: unknown[];
}
/** What importing the library's `descriptor` adds to its classes. */
type FromDescriptor<Made> = { fromDescriptor: (described: unknown, edition: string) => Made };

export const messagesIn = (parent: Namespace) =>
  parent.nestedArray.filter((nested) => nested instanceof protobuf.Type);

export const isMap = ({ repeated, resolvedType }: Field) =>
  repeated && Boolean(resolvedType?.options?.map_entry ?? resolvedType?.options?.mapEntry);

/** Whether a field that is not set differs from one that is zero or empty. */
export const hasPresence = (field: Field) => field.hasPresence || field.resolvedType instanceof protobuf.Type;

/** Some clients register a file's compiled descriptor, in Base64, and some registries hand that out as it came. */
function addFile(root: Root, text: string): { package: string; imports: string[] } {
  if (!/^[\w+/]+=*$/.test(text)) {
    const parsed = protobuf.parse(text.replace(/^\ufeff/, ''), root, { keepCase: true });
    return {
      package: parsed.package ?? '',
      imports: [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])],
    };
  }
  const file = descriptor.FileDescriptorProto.decode(
    Buffer.from(text, 'base64'),
  ) as unknown as FileDescriptor;
  const edition = file.syntax === 'editions' ? '2023' : file.syntax || 'proto2';
  const parent = file.package ? root.define(file.package) : root;
  for (const each of file.messageType)
    parent.add((protobuf.Type as unknown as FromDescriptor<Type>).fromDescriptor(each, edition));
  for (const each of file.enumType)
    parent.add((protobuf.Enum as unknown as FromDescriptor<protobuf.Enum>).fromDescriptor(each, edition));
  return { package: file.package, imports: file.dependency };
}

/** On the wire a map is a list of entries. The library's own maps garble keys that are booleans or 64 bits long. */
function listMapEntries(parent: Namespace): void {
  for (const nested of parent.nestedArray) if (nested instanceof protobuf.Namespace) listMapEntries(nested);
  if (!(parent instanceof protobuf.Type)) return;
  for (const field of parent.fieldsArray.slice()) {
    if (field instanceof protobuf.MapField) {
      parent.remove(field);
      const entry = new protobuf.Type(`MapEntry${field.id}`, { map_entry: true })
        .add(new protobuf.Field('key', 1, field.keyType))
        .add(new protobuf.Field('value', 2, field.type));
      parent.add(entry).add(new protobuf.Field(field.name, field.id, entry.name, 'repeated'));
    }
  }
}

/**
 * The files that a schema imports, without those that registries know. Give them as its `references`.
 *
 * @example
 * ```ts
 * import { importsOf } from 'millrace/formats/protobuf';
 *
 * importsOf('syntax = "proto3"; import "money.proto"; import "google/protobuf/any.proto";'); // ['money.proto']
 * ```
 */
export function importsOf(text: string): string[] {
  return addFile(new protobuf.Root(), text).imports.filter((name) => !BUILT_IN.test(name));
}

/** The messages at the top of the schema's own file, in order. */
export function messagesOf(schema: Schema): Type[] {
  const root = new protobuf.Root();
  const own = addFile(root, schema.text);
  const messages = messagesIn(own.package ? root.define(own.package) : root);
  const references = referencesOf(schema);
  const imports = new Set(own.imports);
  for (const name of imports) {
    const common = protobuf.common.get(name);
    const text =
      OTHER_FILES[name] ?? (name.startsWith('google/protobuf/') ? undefined : references.get(name)?.text);
    if (common) root.addJSON(common.nested!);
    else if (text) for (const next of addFile(root, text).imports) imports.add(next);
  }
  listMapEntries(root);
  root.resolveAll();
  if (messages.length === 0) throw new Error('It defines no message.');
  return messages;
}

/** A message by its full or its own name, and by default the first. `indexes` lead to it from the top of the file. */
export function findMessage(messages: Type[], name: string | undefined): { type: Type; indexes: number[] } {
  const all = messages.map((type, at) => ({ type, indexes: [at] }));
  for (const { type, indexes } of all)
    all.push(...messagesIn(type).map((nested, at) => ({ type: nested, indexes: [...indexes, at] })));
  const found = all.find(({ type }) => !name || type.fullName === name || type.fullName.endsWith(`.${name}`));
  if (found) return found;
  throw new Error(
    `It has no message ${name}. ${suggest(
      name!,
      all.map(({ type }) => type.name),
    )}`,
  );
}
