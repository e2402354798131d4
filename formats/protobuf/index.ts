// Protobuf messages as plain JSON: fields have the names of the schema, and 64-bit integers are numbers.
export type { CodecSettings, Decode, Encode, Schema } from '../values/codec.ts';
export { protobufDecoder } from './decode.ts';
export { protobufEncoder } from './encode.ts';
export { importsOf } from './schema.ts';
