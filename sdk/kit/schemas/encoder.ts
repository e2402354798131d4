import type { SchemaRegistry } from '../../../connectors/schema-registry/index.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { PermanentError, UnavailableError } from '../../../core/errors.ts';
import { joinHeaders, Message } from '../../../core/message.ts';
import { strictText } from '../../../formats/text/decode.ts';
import { BYTES_TYPE } from '../../../formats/text/lines.ts';
import type { AppContext } from '../../define.ts';
import { andThen, CODECS, FRAME_BYTES, openRegistry, ownSchema } from './codecs.ts';
import { type Part, partsOf, type SchemaOptions } from './options.ts';

/** How often a subject is asked for its latest schema. */
const REFRESH_MS = 60_000;
/** A message that is refused asks again, unless the answer is newer than both the message and this. */
const RECENT_MS = 1000;

type Encode = (text: string) => Buffer;
/** `sentAt` is when the message entered Millrace. */
type Write = (text: string, topic: string, sentAt: number) => Buffer | Promise<Buffer>;

/** A key is text, which may stand for a string or be JSON. */
function forKeys(encode: Encode): Encode {
  return (key) => {
    const [first, second] = /^[{[]/.test(key) ? [key, JSON.stringify(key)] : [JSON.stringify(key), key];
    try {
      return encode(first);
    } catch (error) {
      try {
        return encode(second);
      } catch {
        throw new PermanentError(`Its key does not fit the schema for keys. ${describeError(error)}`);
      }
    }
  };
}

async function partWriter(part: Part, registry: SchemaRegistry | undefined): Promise<Write> {
  const { format, messageType, flag } = part;
  const isKey = flag === '--key-';
  const adapted = (encode: Encode) => (isKey ? forKeys(encode) : encode);
  const codecs = await CODECS[format]();
  const own = await ownSchema(part, codecs);
  if (!registry) {
    const encode = codecs.encoder({ schema: own!, messageType });
    return adapted((json) => encode(json));
  }

  const byTopic = new Map<string, { id: number; encode: Encode; askedAt: number; refreshAt: number }>();
  const load = async (topic: string) => {
    const subject = part.subject ?? `${topic}-${isKey ? 'key' : 'value'}`;
    const askedAt = own ? Infinity : Date.now();
    const { id, type, ...schema } = own
      ? { ...own, type: codecs.type, id: (await registry.register(subject, codecs.type, own)).id }
      : await registry.latest(subject);
    try {
      if (type !== codecs.type) throw new Error(`It is ${type}, but ${flag}format is ${format}.`);
      const known = byTopic.get(topic);
      const prefix = Buffer.alloc(FRAME_BYTES);
      prefix.writeUInt32BE(id, 1);
      const framed = known?.id === id ? undefined : codecs.encoder({ schema, messageType, hasIndexes: true });
      const encode = framed ? adapted((json) => framed(json, prefix)) : known!.encode;
      byTopic.set(topic, { id, encode, askedAt, refreshAt: askedAt + REFRESH_MS });
      return encode;
    } catch (error) {
      throw new UnavailableError(`The latest schema of "${subject}" cannot be used: ${describeError(error)}`);
    }
  };
  return (text, topic, sentAt) => {
    const known = byTopic.get(topic);
    if (!known) return load(topic).then((encode) => encode(text));
    if (!own && Date.now() > known.refreshAt) {
      known.refreshAt = Date.now() + REFRESH_MS;
      // The schema that is known will do meanwhile, and if the registry is down.
      load(topic).catch(() => {});
    }
    try {
      return known.encode(text);
    } catch (error) {
      // The message may be the first of a schema that was registered after we last asked.
      if (known.askedAt > Math.max(sentAt, Date.now() - RECENT_MS)) throw error;
      return load(topic).then((encode) => encode(text));
    }
  };
}

/**
 * Gives a function that turns a message's JSON payload, and with `--key-format` its key, into a record. The key's
 * bytes go in the header `kafka_messageKey`. With a registry, the schema file is registered, or else the subject's
 * latest schema is used. The result is a promise only while the registry is being asked.
 *
 * @example
 * ```ts
 * import { defineProcessor, z } from 'millrace';
 * import { schemaEncoder, schemaOptions } from 'millrace/kit/schemas';
 *
 * export default defineProcessor({
 *   name: 'to-avro',
 *   description: 'Turns JSON into the Avro of the topic orders.',
 *   options: z.object(schemaOptions),
 *   async create(options, context) {
 *     const encode = await schemaEncoder({ ...options, format: 'avro' }, context);
 *     return (message) => encode(message, 'orders', message.key);
 *   },
 * });
 * ```
 */
export async function schemaEncoder(
  options: SchemaOptions,
  context: Pick<AppContext, 'onClose'>,
): Promise<(message: Message, topic: string, key: string | undefined) => Message | Promise<Message>> {
  const { value, key } = partsOf(options);
  const registry = openRegistry(options, context);
  const [writeValue, writeKey] = await Promise.all([
    value && partWriter(value, registry),
    key && partWriter(key, registry),
  ]);
  const contentType = value && (await CODECS[value.format]()).contentType;
  const headers = { contentType: registry && value?.format === 'json-schema' ? BYTES_TYPE : contentType };

  const changes = { headers };
  // `with` would wrap each record in a second buffer.
  const withRecord = (message: Message, record: Buffer) =>
    new Message(record, message.with(changes).headers, message.key).placedAt(message.lineage, message.index);
  const withValue = (message: Message, topic: string) => {
    if (!writeValue || message.headers.kafka_tombstone === true) return message;
    const record = writeValue(strictText(message), topic, message.time);
    return record instanceof Promise
      ? record.then((bytes) => withRecord(message, bytes))
      : withRecord(message, record);
  };
  return (message, topic, keyText) => {
    if (!writeKey || keyText === undefined) return withValue(message, topic);
    return andThen(writeKey(keyText, topic, message.time), (bytes) =>
      andThen(
        withValue(message, topic),
        ({ body, headers, start, end }) =>
          new Message(body, joinHeaders(headers, { kafka_messageKey: bytes }), undefined, start, end),
      ),
    );
  };
}
