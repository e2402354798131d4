import type { SchemaRegistry } from '../../../connectors/schema-registry/index.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { PermanentError } from '../../../core/errors.ts';
import { DEFAULT_HEADERS, type Message } from '../../../core/message.ts';
import type { Decode } from '../../../formats/values/codec.ts';
import type { AppContext } from '../../define.ts';
import { withJson } from '../messages/with-json.ts';
import { andThen, CODECS, FRAME_BYTES, openRegistry, ownSchema } from './codecs.ts';
import { type Part, partsOf, type SchemaOptions } from './options.ts';

const MAX_SCHEMAS = 1000;
const BOM_START = 0xef;
const AS_JSON = { headers: DEFAULT_HEADERS };

type Read = (bytes: Buffer, start: number, end: number) => string | Promise<string>;

function withHint(decode: Decode): Read {
  return (bytes, start, end) => {
    try {
      return decode(bytes, start, end);
    } catch (error) {
      const head = bytes.toString('latin1', start, Math.min(end, start + 4));
      if (head === 'Obj\x01')
        throw new PermanentError('It is an Avro container file. Send each record as a message.');
      if (!head.startsWith('\0\0')) throw error;
      throw new PermanentError(
        `${describeError(error)} If it starts with the id of a schema, give --schema-registry.`,
      );
    }
  };
}

async function partReader(part: Part, registry: SchemaRegistry | undefined): Promise<Read> {
  const { format, messageType, flag } = part;
  const codecs = await CODECS[format]();
  const own = await ownSchema(part, codecs);
  if (!registry) return withHint(codecs.decoder({ schema: own!, messageType }));

  const decoders = new Map<number, Decode>();
  const load = async (id: number) => {
    const written = await registry.byId(id);
    if (written.type !== codecs.type)
      throw new PermanentError(`Its schema, ${id}, is ${written.type}, but ${flag}format is ${format}.`);
    try {
      const decode = codecs.decoder({
        schema: own ?? written,
        writerSchema: own && written,
        messageType,
        hasIndexes: true,
      });
      if (decoders.size >= MAX_SCHEMAS) decoders.clear();
      decoders.set(id, decode);
      return decode;
    } catch (cause) {
      throw new PermanentError(`Its schema, ${id}, cannot be used.`, { cause });
    }
  };
  return (bytes, start, end) => {
    if (end - start < FRAME_BYTES || bytes[start] !== 0)
      throw new PermanentError(
        `It does not start with the id of a schema. For such records, give ${flag}schema and no registry.`,
      );
    const id = bytes.readUInt32BE(start + 1);
    return (
      decoders.get(id)?.(bytes, start + FRAME_BYTES, end) ??
      load(id).then((decode) => decode(bytes, start + FRAME_BYTES, end))
    );
  };
}

async function keyReader(part: Part, registry: SchemaRegistry | undefined) {
  const read = await partReader(part, registry);
  const refuse = (error: unknown): never => {
    throw error instanceof PermanentError
      ? new PermanentError(`Its key cannot be read. ${describeError(error)}`)
      : error;
  };
  return (message: Message): Message | Promise<Message> => {
    const { kafka_messageKey: binary, kafka_receivedMessageKey: received } = message.headers;
    // A key whose bytes happen to be UTF-8 has become text.
    const given = binary instanceof Uint8Array ? binary : message.key;
    if (given === undefined) return message;
    const withKey = (json: string) => {
      const key = json.startsWith('"') ? (JSON.parse(json) as string) : json;
      const headers = {
        kafka_messageKey: undefined,
        kafka_receivedMessageKey: received === undefined ? undefined : key,
      };
      return message.with({ key, headers });
    };
    try {
      const bytes = Buffer.from(given);
      const json = read(bytes, 0, bytes.length);
      return json instanceof Promise ? json.then(withKey, refuse) : withKey(json);
    } catch (error) {
      return refuse(error);
    }
  };
}

/**
 * Gives a function that turns a message's payload, and with `--key-format` its key, into JSON. A key that is a string
 * becomes that text, and a tombstone stays one. The result is a promise only while a schema is being fetched.
 *
 * @example
 * ```ts
 * import { defineProcessor, z } from 'millrace';
 * import { schemaDecoder, schemaOptions } from 'millrace/kit/schemas';
 *
 * export default defineProcessor({
 *   name: 'from-avro',
 *   description: 'Turns Avro into JSON.',
 *   options: z.object(schemaOptions),
 *   create: (options, context) => schemaDecoder({ ...options, format: 'avro' }, context),
 * });
 * ```
 */
export async function schemaDecoder(
  options: SchemaOptions,
  context: Pick<AppContext, 'onClose'>,
): Promise<(message: Message) => Message | Promise<Message>> {
  const { value, key } = partsOf(options);
  const registry = openRegistry(options, context);
  const readValue = value && (await partReader(value, registry));
  // Such a record is only checked.
  const keepsBytes = value?.format === 'json-schema' && !registry;
  const withValue = (message: Message) => {
    if (!readValue || message.headers.kafka_tombstone === true) return message;
    const { body, start, end } = message;
    const json =
      typeof body === 'string' ? readValue(message.bytes(), 0, message.size) : readValue(body, start, end);
    if (keepsBytes && typeof body !== 'string' && body[start] !== BOM_START) return message.with(AS_JSON);
    return typeof json === 'string' ? withJson(message, json) : json.then((text) => withJson(message, text));
  };
  if (!key) return withValue;
  const withKey = await keyReader(key, registry);
  return (message) => andThen(withKey(message), withValue);
}
