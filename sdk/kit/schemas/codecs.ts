// Loads a format's library, and the schema that an option names.
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { SchemaRegistry, type SchemaType } from '../../../connectors/schema-registry/index.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { invalidOption } from '../../../core/invalid-option.ts';
import { textOf } from '../../../formats/text/decode.ts';
import type { CodecSettings, Decode, Encode, Schema } from '../../../formats/values/codec.ts';
import type { AppContext } from '../../define.ts';
import type { Part, SchemaFormat, SchemaOptions } from './options.ts';

/** A record of a registry starts with a zero, and the id of its schema in four bytes. */
export const FRAME_BYTES = 5;
/** No path starts as JSON does, or holds a brace and a semicolon. */
const IS_TEXT = /^\s*[{["]|\{[^]*;/;

export interface Codecs {
  type: SchemaType;
  contentType: string;
  decoder: (settings: CodecSettings) => Decode;
  encoder: (settings: CodecSettings) => Encode;
  importsOf?: (text: string) => string[];
}

export const CODECS: Record<SchemaFormat, () => Promise<Codecs>> = {
  async avro() {
    const { avroDecoder, avroEncoder } = await import('../../../formats/avro/index.ts');
    return { type: 'AVRO', contentType: 'application/avro', decoder: avroDecoder, encoder: avroEncoder };
  },
  async protobuf() {
    const { protobufDecoder, protobufEncoder, importsOf } =
      await import('../../../formats/protobuf/index.ts');
    return {
      type: 'PROTOBUF',
      contentType: 'application/x-protobuf',
      decoder: protobufDecoder,
      encoder: protobufEncoder,
      importsOf,
    };
  },
  async 'json-schema'() {
    const { jsonSchemaDecoder, jsonSchemaEncoder } = await import('../../../formats/json-schema/index.ts');
    return {
      type: 'JSON',
      contentType: 'application/json',
      decoder: jsonSchemaDecoder,
      encoder: jsonSchemaEncoder,
    };
  },
};

/** A comment of Protobuf ends only at a line feed. */
const readSchema = async (path: string) => textOf(await readFile(path)).replace(/\r\n?/g, '\n');

async function withImports(
  text: string,
  directory: string,
  codecs: Codecs,
  importers: string[],
): Promise<Schema> {
  const references = (codecs.importsOf?.(text) ?? []).map(async (name) => {
    if (importers.includes(name)) throw new Error(`${name} imports itself.`);
    const imported = await readSchema(resolve(directory, name));
    return { name, schema: await withImports(imported, directory, codecs, [...importers, name]) };
  });
  return { text, references: await Promise.all(references) };
}

/** Undefined if the options give none. It is compiled once, so that a mistake in it stops the stage at its start. */
export async function ownSchema(
  { schema: given, messageType, flag }: Part,
  codecs: Codecs,
): Promise<Schema | undefined> {
  if (!given) return undefined;
  const isText = IS_TEXT.test(given);
  try {
    const text = isText ? given : await readSchema(given);
    const schema = await withImports(text, isText ? '.' : dirname(given), codecs, []);
    codecs.encoder({ schema, messageType });
    return schema;
  } catch (error) {
    return invalidOption(
      `${flag}schema${isText ? '' : `=${given}`} cannot be used: ${describeError(error).replace(/\.?$/, '.')}`,
      `Give a schema of the ${flag}format, as a file that the stage can read or as text.`,
    );
  }
}

export function openRegistry(
  options: SchemaOptions,
  { onClose }: Pick<AppContext, 'onClose'>,
): SchemaRegistry | undefined {
  if (!options.schemaRegistry) return undefined;
  const registry = new SchemaRegistry(options);
  onClose(() => registry.close());
  return registry;
}

/** Goes on at once unless the value is a promise, since nearly every message finds its schema loaded. */
export function andThen<Value, Result>(
  value: Value | Promise<Value>,
  next: (value: Value) => Result | Promise<Result>,
): Result | Promise<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}
