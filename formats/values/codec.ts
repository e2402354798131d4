// What the formats that have a schema share.

/** The text of a schema, with the schemas that it refers to or imports. */
export interface Schema {
  text: string;
  references?: { name: string; schema: Schema }[];
}

/** What to read or write. */
export interface CodecSettings {
  schema: Schema;
  /** For reading: the schema that the record was written with, if that is another. */
  writerSchema?: Schema;
  /** For Protobuf. By default the first message of the schema. */
  messageType?: string;
  /** For Protobuf: a record starts with the position of its message in the schema, as Confluent's clients write it. */
  hasIndexes?: boolean;
}

/** Gives the JSON of the record from `start` to `end`. It throws a `PermanentError` if that is no such record. */
export type Decode = (bytes: Buffer, start?: number, end?: number) => string;

/** Gives the record for a text of JSON, after `prefix`. It throws a `PermanentError` that names a field that does not fit. */
export type Encode = (json: string, prefix?: Uint8Array) => Buffer;

/** Each once, and after those that it refers to. */
export function referencesOf(
  { references = [] }: Schema,
  found = new Map<string, Schema>(),
): Map<string, Schema> {
  for (const { name, schema } of references)
    if (!found.has(name)) referencesOf(schema, found).set(name, schema);
  return found;
}

/** A function for a type that may hold itself. `make` may ask for it again, and gets one that calls its result. */
export function recursive<Key, Given, Result>(
  made: Map<Key, (given: Given) => Result>,
  key: Key,
  make: () => (given: Given) => Result,
): (given: Given) => Result {
  if (!made.has(key)) {
    made.set(key, (given) => made.get(key)!(given));
    made.set(key, make());
  }
  return made.get(key)!;
}
