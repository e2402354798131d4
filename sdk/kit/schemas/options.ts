import * as z from 'zod';
import { registryOptions } from '../../../connectors/schema-registry/index.ts';

/** The formats that have a schema. */
export const SCHEMA_FORMATS = ['avro', 'protobuf', 'json-schema'] as const;
export type SchemaFormat = (typeof SCHEMA_FORMATS)[number];

/**
 * Whether a `--format` is one that has a schema.
 *
 * @example
 * ```ts
 * import { isSchemaFormat } from 'millrace/kit/schemas';
 *
 * isSchemaFormat('csv'); // false
 * ```
 */
export const isSchemaFormat = (format: string | undefined): format is SchemaFormat =>
  SCHEMA_FORMATS.includes(format as SchemaFormat);

const text = z.string().min(1).optional();

/** The options that `schemaDecoder` and `schemaEncoder` read beside `--format`. Spread them into an app's own. */
export const schemaOptions = {
  schema: text.describe(
    'For Avro, Protobuf and JSON Schema: the path of the schema, or its text. With a registry, it is optional.',
  ),
  messageType: text.describe("For Protobuf, the message's name. By default the first in the schema."),
  keyFormat: z.enum(SCHEMA_FORMATS).optional().describe("The format of Kafka's keys, if they have a schema."),
  keySchema: text.describe('Like --schema, for keys.'),
  keyMessageType: text.describe('Like --message-type, for keys.'),
  ...registryOptions,
};

/** The further options that `schemaEncoder` reads. */
export const subjectOptions = {
  subject: text.describe('The subject in the registry. For a topic, by default `<topic>-value`.'),
  keySubject: text.describe('Like --subject, for keys. For a topic, by default `<topic>-key`.'),
};

/** The values of `schemaOptions` and `subjectOptions`, and the app's `--format`. */
export type SchemaOptions = z.output<z.ZodObject<typeof schemaOptions & typeof subjectOptions>> & {
  format?: string;
};

/** What the options say of keys, or of payloads. */
export interface Part {
  format: SchemaFormat;
  schema?: string;
  messageType?: string;
  subject?: string;
  /** What the names of its options start with. */
  flag: '--' | '--key-';
}

export function partsOf(options: SchemaOptions): { value?: Part; key?: Part } {
  const { format, schema, messageType, subject, keyFormat, keySchema, keyMessageType, keySubject } = options;
  return {
    value: isSchemaFormat(format) ? { format, schema, messageType, subject, flag: '--' } : undefined,
    key: keyFormat && {
      format: keyFormat,
      schema: keySchema,
      messageType: keyMessageType,
      subject: keySubject,
      flag: '--key-',
    },
  };
}

/**
 * The rules among `schemaOptions`.
 *
 * @example
 * ```ts
 * import { z } from 'millrace';
 * import { checkSchemaOptions, SCHEMA_FORMATS, schemaOptions } from 'millrace/kit/schemas';
 *
 * const options = z.object({ format: z.enum(SCHEMA_FORMATS), ...schemaOptions }).superRefine(checkSchemaOptions);
 * ```
 */
export function checkSchemaOptions(options: SchemaOptions, context: z.RefinementCtx): void {
  const { value, key } = partsOf(options);
  const refuse = (message: string) => context.addIssue({ code: 'custom', message });
  if (
    !value &&
    (options.schema ?? options.messageType ?? options.subject ?? (key ? undefined : options.schemaRegistry))
  )
    refuse('A schema needs --format=avro, protobuf or json-schema');
  if (!key && (options.keySchema ?? options.keyMessageType ?? options.keySubject))
    refuse('A schema for keys needs --key-format');
  for (const { format, schema, messageType, subject, flag } of [value ?? [], key ?? []].flat()) {
    if (!schema && !options.schemaRegistry)
      refuse(`${flag}format=${format} needs ${flag}schema or --schema-registry`);
    if (subject && !options.schemaRegistry) refuse(`${flag}subject needs --schema-registry`);
    if (messageType && format !== 'protobuf') refuse(`${flag}message-type is for Protobuf`);
  }
}
