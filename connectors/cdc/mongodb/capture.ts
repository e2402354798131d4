// Change capture from a MongoDB replica set or sharded cluster, by a change stream.
import {
  BSON,
  type ChangeStream,
  type ChangeStreamDocument,
  type Db,
  type Document,
  type MongoClient,
} from 'mongodb';
import { describeError, type DiagnosticError } from '../../../core/diagnostic.ts';
import { UnavailableError } from '../../../core/errors.ts';
import { Wakeup } from '../../../core/wakeup.ts';
import { connectMongo, explainMongoError } from '../../mongodb/client.ts';
import type {
  CapturedDatabase,
  CapturedTable,
  CaptureSettings,
  ListedTable,
  LogEntry,
  TableSelection,
} from '../database.ts';
import { notSetUp, positionLost, usableTables } from '../errors.ts';
import { PushQueue } from '../queue.ts';
import { documentJson, TYPED } from './json.ts';

const SYSTEM_DATABASES = ['admin', 'local', 'config'];
const UNAUTHORIZED = 13;
/** The server's codes for a position that its oplog does not have. */
const HISTORY_LOST = new Set<unknown>([136, 280, 286]);
/** Also how long a chunk of the copy may have to wait for the stream to report its position. */
const AWAIT_MS = 100;
/** A change stream has only what a majority has stored, so the copy must see no more and no less. */
const COMMITTED = { readConcern: { level: 'majority' }, readPreference: 'primary' } as const;

/** A position is a resume token in hexadecimal. It starts with a byte and a cluster time, which alone are one too. */
const TIME_END = 18;
const timeOf = (position: string) => position.slice(2, TIME_END);
const positionAt = (time: BSON.Timestamp) =>
  `82${time.toBigInt().toString(16).padStart(16, '0').toUpperCase()}`;

/** The token of a document whose id is a double, a long or a decimal has type bits too, which the server needs back. */
function tokenText(token: unknown): string | undefined {
  const { _data, _typeBits } = (token ?? {}) as { _data?: string; _typeBits?: BSON.Binary };
  return _typeBits ? `${_data}:${_typeBits.toString('hex')}` : _data;
}

function tokenOf(position: string) {
  const [_data, bits] = position.split(':');
  return bits === undefined ? { _data } : { _data, _typeBits: BSON.Binary.createFromHexString(bits) };
}

const keyOf = ({ _id }: Document) => `{"_id":${documentJson(_id)}}`;

const hasNoChangeStream = ({ id }: CapturedTable) =>
  notSetUp(
    `${id} is a time-series collection, whose changes MongoDB does not stream.`,
    'Leave it out of --tables.',
  );

class MongoCapture implements CapturedDatabase {
  readonly #client: MongoClient;
  readonly #selection: TableSelection;
  readonly #queue = new PushQueue<LogEntry>();
  readonly #tables = new Map<string, CapturedTable>();
  readonly #room = new Wakeup();
  #stream: ChangeStream | undefined;
  #isClosed = false;

  constructor(client: MongoClient, selection: TableSelection) {
    this.#client = client;
    this.#selection = selection;
    this.#queue.source = { pause() {}, resume: () => this.#room.notify() };
  }

  tables() {
    return this.#explained(async () => {
      const listAll = async () =>
        (await this.#client.db().admin().listDatabases({ nameOnly: true })).databases;
      const found: (ListedTable & { problem?: DiagnosticError })[] = [];
      for (const db of this.#selection.namespaces ?? (await listAll()).map(({ name }) => name)) {
        for (const { name, type, info } of await this.#client
          .db(db)
          .listCollections({ type: { $in: ['collection', 'timeseries'] } }, { nameOnly: false })
          .toArray()) {
          const table = this.#tableOf({ db, coll: name });
          if (!table) continue;
          const problem = type === 'timeseries' ? hasNoChangeStream(table) : undefined;
          found.push({ ...table, version: String(info?.uuid), filledColumns: [], isChunked: true, problem });
        }
      }
      return found.sort((one, other) => (one.id < other.id ? -1 : 1));
    }).then((found) => usableTables(found, this.#selection));
  }

  async start(stored: string | undefined): Promise<string> {
    const position = stored ?? (await this.end());
    const from =
      position.length > TIME_END
        ? { startAfter: tokenOf(position) }
        : { startAtOperationTime: new BSON.Timestamp(BigInt(`0x${timeOf(position)}`) + 1n) };
    const [only, other] = this.#selection.namespaces ?? [];
    // Watching one database needs fewer rights. An update's own description is not used, and may be too large.
    const watched = only === undefined || other !== undefined ? this.#client : this.#client.db(only);
    const options = {
      ...from,
      ...TYPED,
      ...COMMITTED,
      fullDocument: 'updateLookup',
      maxAwaitTimeMS: AWAIT_MS,
    };
    this.#stream = watched.watch([{ $unset: 'updateDescription' }], options);
    this.#explained(() => this.#follow(this.#stream!)).catch((error: unknown) => this.#queue.end(error));
    return position;
  }

  async read(waitMs: number): Promise<LogEntry[]> {
    return (await this.#queue.take(waitMs))!;
  }

  end(): Promise<string> {
    return this.#explained(async () => {
      const reply = await this.#client.db('admin').command({ hello: 1 }, { readPreference: 'primary' });
      const lastWrite = reply.lastWrite as { majorityOpTime?: { ts: BSON.Timestamp } } | undefined;
      return positionAt(lastWrite?.majorityOpTime?.ts ?? (reply.operationTime as BSON.Timestamp));
    });
  }

  hasReached = (position: string, other: string) => timeOf(position) >= timeOf(other);

  readChunk(table: ListedTable, from: unknown, limit: number) {
    return this.#explained(async () => {
      const collection = this.#client.db(table.source.db).collection(table.name);
      // `$gt` would match only ids of one type, whereas `min` follows the index. It includes the last one sent.
      const min =
        typeof from === 'string' ? (BSON.EJSON.parse(from, { relaxed: false }) as Document) : undefined;
      const options = {
        ...TYPED,
        ...COMMITTED,
        min,
        hint: { _id: 1 },
        limit: limit + 1,
        batchSize: limit + 1,
      };
      const documents = await collection.find({}, options).sort({ _id: 1 }).toArray();
      const rows = documents.map((document) => ({ key: keyOf(document), json: documentJson(document) }));
      if (min && rows[0]?.key === keyOf(min)) rows.shift();
      const last = documents.length > limit ? { _id: documents.at(-1)!._id } : undefined;
      return { table, rows, next: last && BSON.EJSON.stringify(last, { relaxed: false }) };
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#queue.end(new UnavailableError('The connection was closed.'));
    this.#room.notify();
    await this.#stream?.close().catch(() => {});
    await this.#client.close();
  }

  async #follow(stream: ChangeStream): Promise<void> {
    for (let last: string | undefined; !this.#isClosed;) {
      const event = await stream.tryNext();
      const entry = event && this.#entryOf(event);
      if (entry) this.#queue.push(entry, ('after' in entry ? entry.after!.length : 0) + 256);
      // Without an event, the token says how far the server has looked.
      const position = tokenText(event ? event._id : stream.resumeToken);
      if (position && position !== last)
        this.#queue.push({ op: 'position', position: (last = position) }, 64);
      if (event?.operationType === 'invalidate') throw new UnavailableError('The database was dropped.');
      while (this.#queue.isFull && !this.#isClosed) await this.#room.wait();
    }
  }

  #entryOf(event: ChangeStreamDocument): LogEntry | undefined {
    const { operationType: type, clusterTime } = event;
    if (type === 'rename') {
      const table = this.#tableOf(event.to);
      return table && { op: 'replaced', id: table.id };
    }
    const table = 'ns' in event ? this.#tableOf(event.ns) : undefined;
    if (!table) return undefined;
    const time = (event as { wallTime?: Date }).wallTime?.getTime() ?? clusterTime!.t * 1000;
    const common = { table, time, place: `,"ord":${clusterTime!.i}` };
    if (type === 'drop') return { op: 't', ...common };
    if (type === 'delete')
      return { op: 'd', key: keyOf(event.documentKey), before: keyOf(event.documentKey), ...common };
    const document = 'fullDocument' in event ? event.fullDocument : undefined;
    // An update's document is looked up afterwards. If it is gone by then, its delete follows.
    if (!document) return undefined;
    return {
      op: type === 'insert' ? 'c' : 'u',
      key: keyOf(document),
      after: documentJson(document),
      ...common,
    };
  }

  #tableOf({ db, coll }: { db: string; coll?: string }): CapturedTable | undefined {
    const id = `${db}.${coll}`;
    if (this.#tables.has(id)) return this.#tables.get(id);
    if (
      !coll ||
      coll.startsWith('system.') ||
      SYSTEM_DATABASES.includes(db) ||
      !this.#selection.includes(db, coll)
    )
      return undefined;
    const table = { id, name: coll, key: ['_id'], source: { connector: 'mongodb', db, collection: coll } };
    this.#tables.set(id, table);
    return table;
  }

  #explained<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => {
      const { code } = error as { code?: unknown };
      const cause = describeError(error).replace(/\.$/, '');
      if (HISTORY_LOST.has(Number(code)))
        throw positionLost(`The oplog no longer has the stored position (${cause})`);
      if (Number(code) !== UNAUTHORIZED) throw new UnavailableError(`Cannot read MongoDB: ${cause}`);
      const [only, other] = this.#selection.namespaces ?? [];
      const role =
        only && !other ? `{ role: "read", db: "${only}" }` : '{ role: "readAnyDatabase", db: "admin" }';
      const user = this.#client.options.credentials?.username ?? 'USER';
      throw notSetUp(`MongoDB refused: ${cause}.`, `Run: db.grantRolesToUser("${user}", [${role}])`);
    });
  }
}

async function checkServer(database: Db): Promise<void> {
  const { setName, msg } = await database
    .command({ hello: 1 })
    .catch((error: unknown) => Promise.reject(explainMongoError(error)));
  if (!setName && msg !== 'isdbgrid')
    throw notSetUp(
      'MongoDB keeps no oplog, since it is no replica set.',
      'Start it with --replSet=rs0, and run: rs.initiate()',
    );
}

export async function open({ url, username, password, select }: CaptureSettings): Promise<CapturedDatabase> {
  const selection = select(decodeURIComponent(/^[^/]*\/\/[^/]*\/([^?]+)/.exec(url)?.[1] ?? '') || undefined);
  const database = await connectMongo({ uri: url, username, password, host: '', port: 0 }, { onClose() {} });
  await checkServer(database).catch((error: unknown) =>
    database.client.close().then(() => Promise.reject(error)),
  );
  return new MongoCapture(database.client, selection);
}
