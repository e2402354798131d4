// Records with a schema, as JSON.
import type { KafkaDelivery } from '../../../connectors/kafka/index.ts';
import {
  type AppContext,
  describeError,
  failureKind,
  type Message,
  PermanentError,
  retry,
} from '../../../sdk/index.ts';
import { schemaDecoder, type SchemaOptions } from '../../../sdk/kit/schemas/index.ts';

export async function deliveryDecoder(options: SchemaOptions, context: AppContext) {
  const decode = await schemaDecoder(options, context);
  const isOutage = (error: unknown) => {
    if (failureKind(error) !== 'unavailable') return false;
    context.reportProblem(describeError(error));
    return true;
  };
  return async (
    messages: Message[],
    topic: string,
    { records, partition }: KafkaDelivery,
    signal: AbortSignal,
  ) => {
    const decoded: Message[] = [];
    const decodeRest = async () => {
      while (decoded.length < messages.length) {
        const message = decode(messages[decoded.length]!);
        decoded.push(message instanceof Promise ? await message : message);
      }
    };
    try {
      // Waiting here keeps the stage in its group while the registry is down.
      await retry(decodeRest, { when: isOutage, signal });
      return decoded;
    } catch (error) {
      if (failureKind(error) === 'unavailable') throw error;
      throw new PermanentError(
        `The record at offset ${records[decoded.length]!.offset} of partition ${partition} of "${topic}" stays unread. ${describeError(error)} To dead-letter such records, move the options of the format to a parse stage.`,
      );
    } finally {
      context.reportProblem(undefined);
    }
  };
}
