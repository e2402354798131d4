// `millrace/kit/schemas`: the keys and payloads of messages as Avro, Protobuf or JSON with a schema.
export { schemaDecoder } from './decoder.ts';
export { schemaEncoder } from './encoder.ts';
export {
  checkSchemaOptions,
  isSchemaFormat,
  SCHEMA_FORMATS,
  schemaOptions,
  type SchemaOptions,
  subjectOptions,
} from './options.ts';
