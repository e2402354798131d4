import type { Socket } from 'node:net';
import type { ColumnDefinitionBuilder, Dialect, Expression, Kysely, RawBuilder } from 'kysely';

/** Column types that behave alike on every database. */
export interface ColumnTypes {
  /** Compared and sorted exactly, case included. The names in one key may total 768 characters. */
  name: (length?: number) => Expression<unknown>;
  /** Of any length, and never part of a key. JSON goes here. */
  text: Expression<unknown>;
  /** Also for booleans, as 0 and 1. */
  integer: 'integer';
  /** Read as a number. Times are milliseconds since 1970. */
  bigint: 'bigint';
  /** With `generated`: a primary key that counts up. */
  id: 'integer' | 'bigint' | 'bigserial';
  generated: (column: ColumnDefinitionBuilder) => ColumnDefinitionBuilder;
}

/** By name. Each gives single statements that are yet to be executed. */
export type Migrations = Record<
  string,
  (db: Kysely<unknown>, types: ColumnTypes) => { execute(): Promise<unknown> }[]
>;

/** All that differs between the databases. */
export interface StoreDialect {
  kind: 'sqlite' | 'postgres' | 'mysql';
  kysely: Dialect;
  columnTypes(db: Kysely<unknown>): Promise<ColumnTypes>;
  /** The database's clock in milliseconds, which servers share though their own clocks differ. */
  now: RawBuilder<number>;
}

export const CONNECT_TIMEOUT_MS = 5000;

/** A network that drops packets would otherwise hold a query, and its place in the pool, for a quarter of an hour. */
export function dropWhenSilent(socket: Socket, silenceMs: number): void {
  socket.setTimeout(silenceMs, () => {
    socket.destroy(Object.assign(new Error(`No answer in ${silenceMs / 1000} s`), { code: 'ETIMEDOUT' }));
  });
}
