// The replication connection, which gives pgoutput's messages.
import type { Socket } from 'node:net';
import type pg from 'pg';
import { LogicalReplicationService, type Pgoutput, PgoutputPlugin } from 'pg-logical-replication';
import { UnavailableError } from '../../../core/errors.ts';
import { untilAborted } from '../../../core/retry.ts';
import { identifier } from '../../../dsl/sql.ts';
import { configOf } from '../../sql/postgres.ts';
import { negotiateTls } from '../../sql/tls.ts';
import type { SqlServer } from '../../sql/url.ts';
import { PushQueue } from '../queue.ts';
import { explainSqlError } from '../sql.ts';

/** The same for the log and the copy, so that both spell a value alike. With `row_security` off, no row is hidden silently. */
export const SESSION_SETTINGS = `set timezone = 'UTC'; set datestyle = 'ISO'; set intervalstyle = 'iso_8601';
  set bytea_output = 'hex'; set extra_float_digits = 3; set row_security = off; set statement_timeout = 0;
  set idle_in_transaction_session_timeout = 0`;

/** The server ends a connection that it has not heard from for `wal_sender_timeout`, by default a minute. */
const REPORT_EVERY_MS = 2000;
const SILENCE_MS = 120_000;

const HIGH = 2 ** 32;
export function lsnOf(text: string): number {
  const slash = text.indexOf('/');
  return parseInt(text.slice(0, slash), 16) * HIGH + parseInt(text.slice(slash + 1), 16);
}
export const lsnText = (lsn: number) =>
  `${Math.floor(lsn / HIGH).toString(16)}/${(lsn % HIGH).toString(16)}`.toUpperCase();

/** Undefined is a large value that did not change. */
export type Tuple = (string | null | undefined)[];

export interface RowMessage {
  tag: 'row';
  op: 'c' | 'u' | 'd';
  relationOid: number;
  lsn: string;
  old: Tuple | undefined;
  /** Whether `old` has only the key, and null for the other columns. */
  isKeyOnly: boolean;
  new: Tuple | undefined;
}

export type WalMessage =
  | Exclude<Pgoutput.Message, { tag: 'insert' | 'update' | 'delete' }>
  | RowMessage
  | { tag: 'keepalive'; lsn: string };

const ROW_OPS: Record<number, RowMessage['op'] | undefined> = { 0x49: 'c', 0x55: 'u', 0x44: 'd' };
const [NEW, KEY, TEXT, NULL] = Buffer.from('NKtn');

/** The library would round numbers and times, and has no setting that keeps a byte order mark at a value's start. */
function readRow(op: RowMessage['op'], buffer: Buffer): RowMessage {
  const relationOid = buffer.readInt32BE(1);
  const row: RowMessage = {
    tag: 'row',
    op,
    relationOid,
    lsn: '',
    old: undefined,
    isKeyOnly: false,
    new: undefined,
  };
  for (let at = 5; at < buffer.length;) {
    const part = buffer[at];
    const tuple: Tuple = [];
    let left = buffer.readInt16BE(at + 1);
    for (at += 3; left > 0; left--) {
      const kind = buffer[at++];
      if (kind === TEXT) tuple.push(buffer.toString('utf8', at + 4, (at += 4 + buffer.readInt32BE(at))));
      else tuple.push(kind === NULL ? null : undefined);
    }
    row[part === NEW ? 'new' : 'old'] = tuple;
    row.isKeyOnly ||= part === KEY;
  }
  return row;
}

export interface WalSource {
  slot: string;
  publication: string;
  /** Without one, a temporary slot is created. */
  position: string | undefined;
}

export class WalStream {
  readonly queue = new PushQueue<WalMessage>();
  readonly #server: SqlServer;
  #service: LogicalReplicationService | undefined;
  #socket: Socket | undefined;
  #timer: NodeJS.Timeout | undefined;
  readonly #closed = new AbortController();
  #confirmed = 0;
  #heardAt = performance.now();

  constructor(server: SqlServer) {
    this.#server = server;
  }

  /** Resolves to the position at which it starts. */
  async start(source: WalSource): Promise<string> {
    const { signal } = this.#closed;
    signal.throwIfAborted();
    const starting = negotiateTls(this.#server, (secure) => this.#subscribe(source, secure));
    const position = await untilAborted(starting, signal).catch((error: unknown) =>
      Promise.reject(explainSqlError(error, this.#server)),
    );
    this.#timer = setInterval(() => {
      if (this.queue.isFull) this.#heardAt = performance.now();
      if (performance.now() - this.#heardAt > SILENCE_MS)
        this.queue.end(new UnavailableError(`PostgreSQL has not answered in ${SILENCE_MS} ms.`));
      this.report(true);
    }, REPORT_EVERY_MS);
    return position;
  }

  confirm(position: string): void {
    this.#confirmed = lsnOf(position);
    this.report(false);
  }

  /** Tells the server what is confirmed. With `asksPosition`, it answers with how far it has read. */
  report(asksPosition: boolean): void {
    // The library adds one, which would confirm a commit that starts right there. Sending 0 confirms nothing.
    const lsn = this.#confirmed > 0 ? lsnText(this.#confirmed - 1) : '-1/FFFFFFFF';
    void this.#service?.acknowledge(lsn, asksPosition);
  }

  close(): void {
    clearInterval(this.#timer);
    this.#closed.abort();
    this.queue.end(new UnavailableError('The connection was closed.'));
    // Its end would otherwise wait for a socket that is paused.
    this.#socket?.destroySoon();
    this.#service?.stop().catch(() => {});
  }

  #subscribe({ slot, publication, position }: WalSource, secure: boolean): Promise<string> {
    const { queue } = this;
    const acknowledge = { auto: false, timeoutSeconds: 0 } as const;
    const service = (this.#service = new LogicalReplicationService(configOf(this.#server, secure), {
      acknowledge,
    }));
    const plugin = new PgoutputPlugin({ protoVersion: 1, publicationNames: [] });
    const parseOther = plugin.parse.bind(plugin);
    let bytes = 0;
    plugin.parse = (buffer) => {
      const op = ROW_OPS[buffer[0]!];
      bytes = buffer.length;
      return op ? (readRow(op, buffer) as never) : parseOther(buffer);
    };
    // The library's own sets up no session, and names an option that PostgreSQL 13 lacks.
    plugin.start = async (client: pg.Client) => {
      queue.source = this.#socket = client.connection.stream as Socket;
      if (this.#closed.signal.aborted) return this.close();
      await client.query(SESSION_SETTINGS);
      const create = `CREATE_REPLICATION_SLOT ${identifier(slot)} TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT`;
      position ??= (await client.query<{ consistent_point: string }>(create)).rows[0]!.consistent_point;
      const names = client.escapeLiteral(identifier(publication));
      return client.query(
        `START_REPLICATION SLOT ${identifier(slot)} LOGICAL ${position} (proto_version '1', publication_names ${names})`,
      );
    };
    service.on('data', (lsn: string, message: WalMessage) => {
      if (message.tag === 'row') message.lsn = lsn;
      queue.push(message, bytes + 64);
    });
    service.on('heartbeat', (lsn: string, _time: number, wantsAnswer: boolean) => {
      queue.push({ tag: 'keepalive', lsn }, 64);
      if (wantsAnswer) this.report(false);
    });
    return new Promise((resolve, reject) => {
      let fail: (error: unknown) => void = reject;
      service.on('start', () => {
        fail = (error) => queue.end(explainSqlError(error, this.#server));
        this.#socket!.on('data', () => (this.#heardAt = performance.now()));
        resolve(position!);
      });
      service.on('error', (error) => fail(error));
      service.subscribe(plugin, slot).then(
        () => fail(new UnavailableError('The server has ended the replication.')),
        (error: unknown) => fail(error),
      );
    });
  }
}
