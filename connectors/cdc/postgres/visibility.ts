// A commit reaches the log a moment before queries see it, and much longer before with a synchronous standby.
import type { Session } from '../sql.ts';

/** Whether `pg_current_snapshot()` counts the transaction as ended. The log has only the low 32 bits of its id. */
export function snapshotIncludes(snapshot: string, transaction: string): boolean {
  const [, next = '0', running = ''] = snapshot.split(':');
  const low = (id: string) => Number(BigInt.asUintN(32, BigInt(id)));
  const id = Number(transaction);
  return ((id - low(next)) | 0) < 0 && !running.split(',').some((each) => each !== '' && low(each) === id);
}

const WRITERS = `select distinct virtualtransaction from pg_locks where mode = 'RowExclusiveLock'
  and database = (select oid from pg_database where datname = current_database())
  and relation = any(array(select relid::oid from pg_partition_tree($1::oid::regclass)) || $1::oid)`;

export class Visibility {
  readonly #session: Session;
  /** Transactions from the log that no snapshot has been seen to include. */
  #unseen: string[] = [];
  /** For each table, those still running of the transactions that were writing to it when it was first to be read. */
  readonly #writers = new Map<string, string[]>();

  constructor(session: Session) {
    this.#session = session;
  }

  logged(transaction: string): void {
    this.#unseen.push(transaction);
  }

  /** Takes a snapshot, and gives it if it includes all that the log has given. */
  async snapshot(): Promise<string | undefined> {
    const snapshot = await this.#session.text('select pg_current_snapshot()');
    this.#unseen = this.#unseen.filter((transaction) => !snapshotIncludes(snapshot, transaction));
    return this.#unseen.length === 0 ? snapshot : undefined;
  }

  /**
   * Whether the transactions have ended that may have changed the table before it was published, or that an earlier
   * session had read from the log.
   */
  async haveEarlierWritersEnded(oid: number, version: string): Promise<boolean> {
    const earlier = this.#writers.get(version);
    if (earlier?.length === 0) return true;
    const now = (await this.#session.rows<[string]>(WRITERS, oid)).flat();
    const left = earlier?.filter((writer) => now.includes(writer)) ?? now;
    this.#writers.set(version, left);
    return left.length === 0;
  }
}
