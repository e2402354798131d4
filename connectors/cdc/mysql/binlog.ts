// The replication connection, which gives the events of the binary log.
import { hash } from 'node:crypto';
import type { Socket } from 'node:net';
import ZongJi, { type AnyBinlogEvent, type TableMapEntry } from '@vlasky/zongji';
import { describeError } from '../../../core/diagnostic.ts';
import { UnavailableError } from '../../../core/errors.ts';
import { configOf } from '../../sql/mysql.ts';
import { positionLost } from '../errors.ts';
import { PushQueue } from '../queue.ts';
import { explainSqlError, type Session } from '../sql.ts';
import { mayNotReadLog, type Server, SYSTEM_DATABASES } from './catalog.ts';

const [JSON_TYPE, BLOB_TYPE, GEOMETRY_TYPE] = [245, 252, 255];
export const ACCESS_DENIED = 1227;
const CANNOT_READ_LOG = 1236;
const NO_LONGER_THERE = /purged|could not find|not in the master's binlog|more GTIDs|diverged|too old/i;
const HEARTBEAT_NS = 5e9;
const SILENCE_MS = 120_000;

/** A table map comes with the description that it had when it arrived. */
export interface BinlogItem {
  event: AnyBinlogEvent;
  table?: TableMapEntry;
}

export interface BinlogSource {
  position: string;
  reader: string;
  databases: string[] | undefined;
}

const allOf = (databases: string[]) => Object.fromEntries(databases.map((name) => [name, true as const]));

export function readBinlog(session: Session, server: Server, { position, reader, databases }: BinlogSource) {
  const queue = new PushQueue<BinlogItem>();
  const isSecure = 'encrypted' in session.connection.socket!;
  const zongji = new ZongJi({ ...configOf(session.server, isSecure), dateStrings: true, timezone: 'Z' });
  const silence = setTimeout(() => {
    if (queue.isFull) silence.refresh();
    else queue.end(new UnavailableError(`The binary log has been silent for ${SILENCE_MS} ms.`));
  }, SILENCE_MS);

  const fail = (error: Error & { errno?: number }) => {
    if (error.errno === ACCESS_DENIED) queue.end(mayNotReadLog(server));
    else if (error.errno === CANNOT_READ_LOG && NO_LONGER_THERE.test(error.message))
      queue.end(positionLost(`The binary log no longer has the stored position (${describeError(error)})`));
    else queue.end(explainSqlError(error, session.server));
  };
  zongji.on('error', fail).on('binlog', (event) => {
    const table = 'columnTypes' in event ? event.tableMap[event.tableId] : undefined;
    // The library's own reading of these loses digits and coordinate systems, so it is told that they are bytes.
    for (const column of table?.columns ?? [])
      if (column.type === JSON_TYPE || column.type === GEOMETRY_TYPE) column.type = BLOB_TYPE;
    queue.push({ event, table }, event.size + 128);
  });
  zongji.start({
    // The server ends an older connection with the same id. Those that people give replicas are small.
    serverId: 2 ** 30 + parseInt(hash('sha256', reader).slice(0, 7), 16),
    gtidSet: position,
    includeSchema: databases && allOf(databases),
    excludeSchema: allOf(SYSTEM_DATABASES),
  });
  const connection = zongji.connection!;
  // The server would otherwise hang up on a reader that the broker holds back, or on the library's idle second connection.
  const settings = `set @master_heartbeat_period = ${HEARTBEAT_NS}, @source_heartbeat_period = ${HEARTBEAT_NS},
    net_write_timeout = 86400, wait_timeout = 2000000`;
  for (const each of [connection, zongji.ctrlConnection!])
    each.query(settings, (error) => error && fail(error));
  zongji.on('ready', () => {
    const { stream } = connection as unknown as { stream: Socket };
    queue.source = stream.on('data', () => silence.refresh());
  });

  const close = () => {
    clearTimeout(silence);
    queue.end(new UnavailableError('The connection was closed.'));
    zongji.stop();
    // A paused socket would never notice its end.
    (queue.source as Socket | undefined)?.destroy();
  };
  return { queue, close };
}
