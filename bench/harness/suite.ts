import type { Row } from './rows.ts';
import type { MillraceServer } from './server.ts';
import type { WorkName } from './work.ts';

export const BROKERS = ['embedded', 'kafka', 'rabbit'] as const;
export type BrokerName = (typeof BROKERS)[number];

export interface Broker {
  name: BrokerName;
  /** Absent for the embedded broker. */
  url?: string;
  pids: number[];
}

export interface Options {
  scenario?: WorkName[];
  size?: number[];
  megabytes?: number[];
  app?: string[];
  rows?: number[];
  keys?: number[];
  query?: string[];
  events?: number;
  wire: string[];
  runs: number;
  seconds: number;
  warmUp: number;
  only?: string[];
  with?: string[];
}

export interface Bench {
  options: Options;
  /** For temporary files. */
  directory: string;
  report(this: void, ...rows: Row[]): void;
  /** Reports a failure, and gives undefined in place of throwing, so that the other rows are still measured. */
  attempt<Result>(this: void, what: string, body: () => Promise<Result>): Promise<Result | undefined>;
  /** Whether `--only` and `--with` let this peer take part. */
  includes(this: void, peer: string): boolean;
}

export interface BrokerBench extends Bench {
  broker: Broker;
  server: MillraceServer;
}
