// `millrace/kit/rolling`: for sinks that gather messages into files of Parquet or JSON Lines.
export { localStore } from './local-store.ts';
export { rollingNeedsFormat, rollingOptions, type RollingOptions } from './options.ts';
export { rolledName, rollingSink } from './sink.ts';
export type { FileStore } from './spool.ts';
