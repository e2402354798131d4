// JSON that is checked against a JSON Schema. The text passes as it is, so no number loses a digit.
import { Ajv, type AnySchemaObject } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { PermanentError } from '../../core/errors.ts';
import { decodeUtf8 } from '../../core/text.ts';
import { type CodecSettings, type Decode, type Encode, referencesOf, type Schema } from '../values/codec.ts';

export type { CodecSettings, Decode, Encode, Schema };

const NO_PREFIX = Buffer.alloc(0);

function checker(schema: Schema): (json: string) => string {
  const root = JSON.parse(schema.text) as AnySchemaObject;
  const draft = String(root.$schema);
  const Validator = draft.includes('2020-12') ? Ajv2020 : draft.includes('2019-09') ? Ajv2019 : Ajv;
  // Registries' schemas carry keywords of their own. Without a precision, 19.99 is no multiple of 0.01.
  const ajv = new Validator({
    strict: false,
    logger: false,
    validateSchema: false,
    ownProperties: true,
    multipleOfPrecision: 6,
  });
  formats.default(ajv);
  for (const [name, { text }] of referencesOf(schema))
    ajv.addSchema(JSON.parse(text) as AnySchemaObject, name);
  const isValid = ajv.compile(root);
  return (json) => {
    let value: unknown;
    try {
      value = JSON.parse(json);
    } catch (cause) {
      throw new PermanentError('The payload is not JSON.', { cause });
    }
    if (isValid(value)) return json;
    const { instancePath, message, params } = isValid.errors!.at(-1)!;
    const extra = params.additionalProperty === undefined ? '' : `, such as "${params.additionalProperty}"`;
    throw new PermanentError(
      `It breaks its JSON Schema: ${instancePath || 'the payload'} ${message}${extra}.`,
    );
  };
}

/**
 * Compiles a schema of draft 6, 7, 2019-09 or 2020-12 for reading. A `$ref` is never fetched.
 *
 * @example
 * ```ts
 * import { jsonSchemaDecoder } from 'millrace/formats/json-schema';
 *
 * const decode = jsonSchemaDecoder({ schema: { text: '{"required":["id"]}' } });
 * decode(Buffer.from('{"id":7}')); // {"id":7}
 * ```
 */
export function jsonSchemaDecoder({ schema }: CodecSettings): Decode {
  const check = checker(schema);
  return (bytes, start = 0, end = bytes.length) =>
    check(decodeUtf8(bytes, start, end).replace(/^\ufeff/, ''));
}

/**
 * Compiles a schema for writing.
 *
 * @example
 * ```ts
 * import { jsonSchemaEncoder } from 'millrace/formats/json-schema';
 *
 * const record = jsonSchemaEncoder({ schema: { text: '{"required":["id"]}' } })('{"id":7}');
 * ```
 */
export function jsonSchemaEncoder({ schema }: CodecSettings): Encode {
  const check = checker(schema);
  return (json, prefix = NO_PREFIX) => {
    const record = Buffer.allocUnsafe(prefix.length + Buffer.byteLength(check(json)));
    record.set(prefix);
    record.write(json, prefix.length);
    return record;
  };
}
