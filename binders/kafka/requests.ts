// The requests that we send, each at one version, which every Kafka from 2.4 on accepts. kafkajs encodes them.
// Error codes are left to the caller, since kafkajs's own checks drop the broker's explanation.
import Decoder from 'kafkajs/src/protocol/decoder.js';
import Encoder from 'kafkajs/src/protocol/encoder.js';
import protocol from 'kafkajs/src/protocol/requests/index.js';
import type { Outcome } from './errors.ts';
import type { Address } from './settings.ts';

export interface Request<Response> {
  apiKey: number;
  apiVersion: number;
  encode(): Promise<Buffer[]>;
  decode(payload: Buffer): Response | Promise<Response>;
}

function standard<Response>(name: string, version: number): (fields: object) => Request<Response> {
  return (fields) => {
    const { request, response } = protocol.requests[name]!.protocol({ version })(fields);
    return {
      apiKey: request.apiKey,
      apiVersion: request.apiVersion,
      encode: async () => [(await request.encode()).buffer],
      decode: (payload) => response.decode(payload) as Promise<Response>,
    };
  };
}

interface ByPartition<Fields = object> {
  topic: string;
  partitions: (Outcome & Fields & { partition: number })[];
}

interface Metadata {
  brokers: (Address & { nodeId: number })[];
  controllerId: number;
  topicMetadata: {
    topic: string;
    topicErrorCode: number;
    partitionMetadata: { partitionId: number; leader: number }[];
  }[];
}

export interface Joined extends Outcome {
  generationId: number;
  leaderId: string;
  memberId: string;
  members: { memberId: string; memberMetadata: Buffer }[];
}

export interface ConfigEntry {
  configName: string;
  configValue: string;
  configSource: number;
}

type TopicOutcomes = { topicErrors: Outcome[] };
type Offsets = { responses: ByPartition<{ offset: string }>[] };

export const apiVersions = standard<{ apiVersions: { apiKey: number; maxVersion: number }[] }>(
  'ApiVersions',
  2,
);
export const metadata = standard<Metadata>('Metadata', 6);
export const findCoordinator = standard<Outcome & { coordinator: Address }>('GroupCoordinator', 2);
export const listOffsets = standard<Offsets>('ListOffsets', 3);
export const offsetFetch = standard<Outcome & Offsets>('OffsetFetch', 4);
export const offsetCommit = standard<{ responses: ByPartition[] }>('OffsetCommit', 5);
export const joinGroup = standard<Joined>('JoinGroup', 5);
export const syncGroup = standard<Outcome & { memberAssignment: Buffer }>('SyncGroup', 3);
export const heartbeat = standard<Outcome>('Heartbeat', 3);
export const leaveGroup = standard<Outcome>('LeaveGroup', 3);
export const listGroups = standard<Outcome & { groups: { groupId: string }[] }>('ListGroups', 2);
export const createTopics = standard<TopicOutcomes>('CreateTopics', 3);
export const createPartitions = standard<TopicOutcomes>('CreatePartitions', 1);
export const deleteTopics = standard<TopicOutcomes>('DeleteTopics', 1);
export const deleteRecords = standard<{ topics: ByPartition[] }>('DeleteRecords', 1);
export const alterConfigs = standard<{ resources: Outcome[] }>('AlterConfigs', 1);
export const describeConfigs = standard<{ resources: (Outcome & { configEntries: ConfigEntry[] })[] }>(
  'DescribeConfigs',
  2,
);

/** Groups entries the way requests list them. */
export function byTopic<T extends { topic: string }>(
  entries: readonly T[],
): { topic: string; partitions: T[] }[] {
  const topics = new Set(entries.map(({ topic }) => topic));
  return [...topics].map((topic) => ({
    topic,
    partitions: entries.filter((entry) => entry.topic === topic),
  }));
}

const ALL_REPLICAS = -1;
export const PRODUCE_TIMEOUT_MS = 20_000;

/** Takes a finished record batch, which goes to the socket without another copy. */
export function produce(topic: string, partition: number, batch: Buffer[]): Request<Outcome> {
  const head = new Encoder().writeString(null).writeInt16(ALL_REPLICAS).writeInt32(PRODUCE_TIMEOUT_MS);
  head.writeInt32(1).writeString(topic).writeInt32(1).writeInt32(partition);
  head.writeInt32(batch.reduce((bytes, part) => bytes + part.length, 0));
  const { response } = protocol.requests.Produce!.protocol({ version: 7 })({ topicData: [] });
  return {
    apiKey: 0,
    apiVersion: 7,
    encode: async () => [head.buffer, ...batch],
    async decode(payload) {
      const decoded = (await response.decode(payload)) as { topics: ByPartition[] };
      return { ...decoded, errorCode: decoded.topics[0]!.partitions[0]!.errorCode };
    },
  };
}

export interface FetchedPartition extends Outcome {
  topic: string;
  partition: number;
  /** The offset after the last record that may be read. */
  end: number;
  aborted: { producerId: string; firstOffset: number }[];
  batches: Buffer | null;
}

type Fetched = Outcome & { partitions: FetchedPartition[]; clientSideThrottleTime: number };

/** Leaves the record batches as bytes. */
function decodeFetch(payload: Buffer): Fetched {
  const decoder = new Decoder(payload);
  const clientSideThrottleTime = decoder.readInt32();
  const errorCode = decoder.readInt16();
  decoder.readInt32(); // Session.
  const partitions = decoder.readArray(() => {
    const topic = decoder.readString();
    return decoder.readArray((): FetchedPartition => {
      const partition = decoder.readInt32();
      const errorCode = decoder.readInt16();
      decoder.readInt64(); // High watermark.
      const end = Number(decoder.readInt64());
      decoder.readInt64(); // Log start.
      const aborted = decoder.readArray(() => ({
        producerId: decoder.readInt64().toString(),
        firstOffset: Number(decoder.readInt64()),
      }));
      decoder.readInt32(); // Preferred replica.
      return { topic, partition, errorCode, end, aborted, batches: decoder.readBytes() };
    });
  });
  return { errorCode, clientSideThrottleTime, partitions: partitions.flat() };
}

export const READ_COMMITTED = 1;

export function fetch(fields: object): Request<Fetched> {
  const request = standard(
    'Fetch',
    11,
  )({ replicaId: -1, isolationLevel: READ_COMMITTED, minBytes: 1, ...fields });
  return { ...request, decode: decodeFetch };
}

/** kafkajs can only delete a whole group, and the stages of a stream share one. */
export function offsetDelete(group: string, topic: string, partitions: number): Request<Outcome[]> {
  const body = new Encoder().writeString(group).writeInt32(1).writeString(topic).writeInt32(partitions);
  for (let partition = 0; partition < partitions; partition++) body.writeInt32(partition);
  return {
    apiKey: 47,
    apiVersion: 0,
    encode: async () => [body.buffer],
    decode(payload) {
      const decoder = new Decoder(payload);
      const errorCode = decoder.readInt16();
      decoder.readInt32(); // Throttle time.
      const topics = decoder.readArray(() => {
        decoder.readString();
        return decoder.readArray(() => ({ partition: decoder.readInt32(), errorCode: decoder.readInt16() }));
      });
      return [{ errorCode }, ...topics.flat()];
    },
  };
}
