// The only file that reaches into kafkajs. Each patch says what happens without it. All but the last two apply
// only to clients whose socket factory is given to `patchClient`. kafkajs is pinned to one version: after an
// upgrade, run `npm run test:services -- kafka`.
import type { Socket } from 'node:net';
import type { ISocketFactory } from 'kafkajs';
import Broker from 'kafkajs/src/broker/index.js';
import KafkaConnection from 'kafkajs/src/network/connection.js';
import ConnectionPool from 'kafkajs/src/network/connectionPool.js';
import RequestQueue from 'kafkajs/src/network/requestQueue/index.js';
import Decoder from 'kafkajs/src/protocol/decoder.js';
import errors from 'kafkajs/src/protocol/error.js';
import type { FetchedPartition } from './fetched-batches.ts';
import { lengthOf } from './record-batch.ts';

export interface PatchOptions {
  /** The `group.instance.id` of a static member. */
  groupInstanceId?: string;
  /** Lets an error in one topic or partition fail the whole metadata request, as kafkajs's consumer expects. */
  strictMetadata?: boolean;
}

/** A request with the decoder of its response, as kafkajs passes them around. */
interface Exchange {
  request: { apiKey: number; apiVersion: number; encode(): Promise<{ buffer: Buffer }> };
  response: { decode: (payload: Buffer) => unknown; parse(decoded: unknown): unknown };
  /** Ours: replaces `request.encode` with pieces that go to the socket as they are. */
  encodeInPieces?(): Promise<Buffer[]>;
}

type CreateExchange = (fields: object) => Exchange;
type Patch = (create: CreateExchange, fields: never, options: PatchOptions) => Exchange;

/** The error that kafkajs would have thrown for a code that the patches leave in a response. */
export const errorOfCode = (code: number) => errors.createErrorFromCode(code);

function int32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32BE(value);
  return bytes;
}

const string = (text: string) => [int32(Buffer.byteLength(text)).subarray(2), Buffer.from(text)];

/** Leaves the error codes in a response, where kafkajs would throw the first without naming its partition. */
const unchecked = (exchange: Exchange): Exchange => ({
  ...exchange,
  response: { decode: exchange.response.decode, parse: (decoded) => decoded },
});

interface ProduceFields {
  topicData: { topic: string; partitions: { partition: number; pieces: Buffer[] }[] }[];
}

export interface ProduceResponse {
  topics: { topicName: string; partitions: { partition: number; errorCode: number; baseOffset: string }[] }[];
}

/**
 * Takes record batches from our codec, and sends them without copying. kafkajs takes 7 times the CPU for a packed
 * record of 256 KB (1,600 µs against 230), and 30 times for a plain one of 100 bytes (19 µs against 0.65).
 */
function produce(create: CreateExchange, fields: ProduceFields): Exchange {
  const { topicData } = fields;
  const empty = create({ ...fields, topicData: [] });
  async function encodeInPieces(): Promise<Buffer[]> {
    // The request with no topics ends in their count.
    const pieces = [(await empty.request.encode()).buffer.subarray(0, -4), int32(topicData.length)];
    for (const { topic, partitions } of topicData) {
      pieces.push(...string(topic), int32(partitions.length));
      for (const { partition, pieces: batch } of partitions) {
        pieces.push(int32(partition), int32(lengthOf(batch)));
        for (const piece of batch) pieces.push(piece);
      }
    }
    return pieces;
  }
  return { ...unchecked(empty), encodeInPieces };
}

export interface FetchResponse {
  errorCode: number;
  partitions: FetchedPartition[];
}

/**
 * Leaves record batches as bytes, for our codec. kafkajs takes 6 times the CPU for a plain record of 100 bytes
 * (5.5 µs against 0.9).
 */
function fetch(create: CreateExchange, fields: object): Exchange {
  const exchange = create(fields);
  const version = exchange.request.apiVersion;
  function decode(payload: Buffer) {
    const decoder = new Decoder(payload);
    const clientSideThrottleTime = decoder.readInt32();
    const [errorCode] = version >= 7 ? [decoder.readInt16(), decoder.readInt32()] : [0];
    const topics = decoder.readArray(() => {
      const topic = decoder.readString();
      return decoder.readArray((): FetchedPartition => {
        const [partition, errorCode] = [decoder.readInt32(), decoder.readInt16()];
        decoder.readInt64(); // High watermark.
        const end = Number(decoder.readInt64());
        if (version >= 5) decoder.readInt64(); // Log start offset.
        const aborted = decoder.readArray(() => ({
          producerId: decoder.readInt64().toString(),
          firstOffset: Number(decoder.readInt64()),
        }));
        if (version >= 11) decoder.readInt32(); // Preferred read replica.
        return { topic, partition, errorCode, end, aborted, batches: decoder.readBytes() };
      });
    });
    return { errorCode, clientSideThrottleTime, partitions: topics.flat() };
  }
  return { ...exchange, response: { decode, parse: (decoded) => decoded } };
}

/** In a metadata request, stands for every topic. No topic can have this name. */
export const ALL_TOPICS = '*';

/**
 * Asks only about the topics that are named, and leaves their error codes in the response. kafkajs asks about every
 * topic before each administrative call, and fails if any partition in the cluster has no leader. Without this, no
 * stage starts while somebody else's topic is offline.
 */
function metadata(create: CreateExchange, fields: { topics: string[] }, options: PatchOptions): Exchange {
  const { topics } = fields;
  const { request, response } = create(topics.includes(ALL_TOPICS) ? { ...fields, topics: [] } : fields);
  async function encode() {
    const encoded = await request.encode();
    // kafkajs writes an empty list as null, which means every topic.
    if (topics.length === 0) encoded.buffer.writeInt32BE(0);
    return encoded;
  }
  return {
    request: { ...request, encode },
    response: options.strictMetadata ? response : { ...response, parse: (decoded) => decoded },
  };
}

/**
 * Static membership, which kafkajs can encode but has no option for. Without it, a killed reader's successor waits
 * 10 s for the old session to end, and with it the successor reads after 50 ms.
 */
function staticMember(create: CreateExchange, fields: object, { groupInstanceId }: PatchOptions): Exchange {
  return create({ ...fields, groupInstanceId });
}

/** By API key. */
const PATCHES: Record<number, Patch | undefined> = {
  0: produce,
  1: fetch,
  3: metadata,
  11: staticMember, // JoinGroup
  12: staticMember, // Heartbeat
  13: staticMember, // LeaveGroup
  14: staticMember, // SyncGroup
  24: (create, fields) => unchecked(create(fields)), // AddPartitionsToTxn
};

const patchedClients = new WeakMap<ISocketFactory, PatchOptions>();

export function patchClient(socketFactory: ISocketFactory, options: PatchOptions): ISocketFactory {
  patchedClients.set(socketFactory, options);
  return socketFactory;
}

type Lookup = (apiKey: number, definition: unknown) => CreateExchange;
interface BrokerInternals {
  connectionPool: { socketFactory: ISocketFactory };
  patchedLookup: Lookup;
}

// A broker gets every request from `lookupRequest`, which kafkajs sets once it has negotiated the versions.
Object.defineProperty(Broker.prototype, 'lookupRequest', {
  configurable: true,
  get(this: BrokerInternals) {
    return this.patchedLookup;
  },
  set(this: BrokerInternals, lookup: Lookup) {
    const options = patchedClients.get(this.connectionPool.socketFactory);
    this.patchedLookup = (apiKey, definition) => {
      const [create, patch] = [lookup(apiKey, definition), PATCHES[apiKey]];
      return options && patch ? (fields) => patch(create, fields as never, options) : create;
    };
  },
});

interface Connection {
  clientId: string;
  socket: Socket;
  authenticate(): Promise<void>;
  failIfNotConnected(): void;
  nextCorrelationId(): number;
  requestQueue: { push(request: object): void; maybeThrottle(ms: number | undefined): void };
}

const COPIED_BYTES = 2048;

/** What `Connection.send` does, less its two copies of the request. */
async function sendInPieces(connection: Connection, { request, response }: Exchange, body: Buffer[]) {
  await connection.authenticate();
  connection.failIfNotConnected();
  const correlationId = connection.nextCorrelationId();
  const header = [
    int32((request.apiKey << 16) | request.apiVersion),
    int32(correlationId),
    ...string(connection.clientId),
  ];
  // A write to the socket costs more than copying a few kilobytes.
  const firstLarge = body.findIndex(({ length }) => length > COPIED_BYTES);
  const small = firstLarge < 0 ? body : body.slice(0, firstLarge);
  const { socket, requestQueue } = connection;
  const { payload } = await new Promise<{ payload: Buffer }>((resolve, reject) => {
    function sendRequest(): void {
      socket.cork();
      socket.write(Buffer.concat([int32(lengthOf(header) + lengthOf(body)), ...header, ...small]));
      for (const piece of body.slice(small.length)) socket.write(piece);
      socket.uncork();
    }
    requestQueue.push({ entry: { correlationId, resolve, reject }, expectResponse: true, sendRequest });
  });
  const decoded = (await response.decode(payload)) as { clientSideThrottleTime?: number };
  requestQueue.maybeThrottle(decoded.clientSideThrottleTime);
  return response.parse(decoded);
}

const pool = ConnectionPool.prototype as {
  send: (exchange: Exchange) => Promise<unknown>;
  getConnection(): Promise<Connection>;
};
const { send } = pool;
pool.send = async function (exchange) {
  if (!exchange.encodeInPieces) return send.call(this, exchange);
  const body = await exchange.encodeInPieces();
  return sendInPieces(await this.getConnection(), exchange, body);
};

// Completes the `fetch` patch: kafkajs would copy each response to join it to the empty rest of the one before.
// Without this and framing.ts, a stream of 1 KB messages on packed links is 8% slower.
const { processData } = KafkaConnection.prototype;
KafkaConnection.prototype.processData = function (data) {
  if (this.bytesBuffered === 0) this.chunks = [];
  processData.call(this, data);
};

// Each idle connection sets a 1 ms timer for ever, so an idle reader takes 1.8% of a core in place of 0.4%.
const { scheduleCheckPendingRequests } = RequestQueue.prototype;
RequestQueue.prototype.scheduleCheckPendingRequests = function () {
  if (this.pending.length > 0) scheduleCheckPendingRequests.call(this);
};
