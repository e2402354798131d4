// Avro records as plain JSON: unions are not wrapped, times are ISO 8601, decimals are numbers and bytes are Base64.
export type { CodecSettings, Decode, Encode, Schema } from '../values/codec.ts';
export { avroDecoder } from './decode.ts';
export { avroEncoder } from './encode.ts';
