// A dead letter as a record: the message as it was, plus Spring's headers and a few of ours.
import type { Group } from '../../core/link.ts';
import type { DeadLetter, StoredDeadLetter } from '../binder.ts';
import { type HeaderValue, Message } from '../../core/message.ts';
import { encodeHeaders } from '../../connectors/kafka/header-writer.ts';
import { replayTopic } from './names.ts';
import { KafkaRecord, keyOf, outgoing, type OutgoingRecord } from '../../connectors/kafka/record-batch.ts';

const MAX_ERROR_LENGTH = 8192;
const ADDED =
  /^x-(?:original-(?:topic|partition|offset|timestamp|timestamp-type)|exception-(?:fqcn|message|stacktrace)|millrace-letter)$/;
const OURS = 'x-millrace-letter';

type Details = Omit<DeadLetter, 'message' | 'error'> & { group: string; order: number };

let lastOrder = 0;

/** Rises with each dead letter and with the clock, so that dead letters of one moment keep their order across partitions. */
function nextOrder(): number {
  return (lastOrder = Math.max(lastOrder + 1, Date.now() * 1000));
}

function bigEndian(value: number, bytes: 4 | 8): Buffer {
  const encoded = Buffer.alloc(8);
  encoded.writeBigInt64BE(BigInt(value));
  return encoded.subarray(8 - bytes);
}

export function deadLetterRecord({ message, error, ...details }: DeadLetter, group: Group): OutgoingRecord {
  const reason = Buffer.from(error.slice(0, MAX_ERROR_LENGTH));
  // A message that came in a packed record has no offset of its own.
  const origin = message instanceof KafkaRecord && {
    'x-original-offset': bigEndian(message.offset, 8),
    'x-original-timestamp': bigEndian(message.timestamp, 8),
    'x-original-timestamp-type': Buffer.from(message.appendTime ? 'LogAppendTime' : 'CreateTime'),
  };
  const headers = encodeHeaders({
    ...message.headers,
    ...origin,
    'x-original-topic': Buffer.from(group.destination),
    'x-original-partition': bigEndian(details.partition ?? 0, 4),
    'x-exception-fqcn': Buffer.from('java.lang.RuntimeException'),
    'x-exception-message': reason,
    'x-exception-stacktrace': reason,
    [OURS]: Buffer.from(
      JSON.stringify({ ...details, group: group.name, order: nextOrder() } satisfies Details),
    ),
  });
  return outgoing(keyOf(message), message, headers);
}

function textOf(value: HeaderValue | undefined): string | undefined {
  return value instanceof Uint8Array ? Buffer.from(value).toString() : undefined;
}

/** A dead letter that a Spring app wrote has no details of ours. */
function detailsOf({ headers, timestamp }: KafkaRecord, group: Group): Details {
  const ours = textOf(headers[OURS]);
  if (ours) return JSON.parse(ours) as Details;
  const origin = headers['x-original-partition'];
  const partition = origin instanceof Buffer && origin.length === 4 ? origin.readInt32BE() : undefined;
  return { group: group.name, stage: group.name, attempts: 0, failedAt: timestamp, order: 0, partition };
}

/** Several groups may name the same topic for their dead letters. */
export function belongsTo(record: KafkaRecord, group: Group): boolean {
  if (!group.deadLetterName) return true;
  const destination = textOf(record.headers['x-original-topic']) ?? group.destination;
  return (
    [group.destination, replayTopic(group)].includes(destination) &&
    detailsOf(record, group).group === group.name
  );
}

/** Spring wraps the app's exception in its own, so the app's message is that of the innermost cause. */
function errorOf({ headers }: KafkaRecord): string {
  const trace = headers[OURS] ? undefined : textOf(headers['x-exception-stacktrace']);
  const cause = trace?.match(/(?<=^Caused by: ).*/gm)?.at(-1);
  return cause?.replace(/^([a-z]\w*\.)+/, '') ?? textOf(headers['x-exception-message']) ?? '';
}

export type ReadDeadLetter = StoredDeadLetter & { order: number };

export function readDeadLetter(record: KafkaRecord, id: string, group: Group): ReadDeadLetter {
  const { stage, attempts, failedAt, partition, order } = detailsOf(record, group);
  const headers = Object.fromEntries(Object.entries(record.headers).filter(([name]) => !ADDED.test(name)));
  return {
    id,
    message: new Message(Buffer.from(record.bytes()), headers, record.key),
    error: errorOf(record),
    stage,
    attempts,
    failedAt,
    partition,
    order,
  };
}
