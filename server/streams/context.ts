import type { Binder } from '../../binders/binder.ts';
import type { Neighbours } from '../../plan/streams/neighbours.ts';
import type { ServerContext } from '../context.ts';
import type { StageSeries } from './inspect/stage-series.ts';
import type { Platform } from './reconcile/platform.ts';
import type { StreamStore } from './releases/store.ts';

/** The services that stream commands, the reconciler and the status all use. */
export interface StreamContext {
  server: ServerContext;
  store: StreamStore;
  platforms: ReadonlyMap<string, Platform>;
  /** Opened on first use. */
  binder: () => Promise<Binder>;
  /** The last hour of each deployed stage, by its `stageName`. */
  series: Map<string, StageSeries>;
  /** By destination, why its writers have more to send, or undefined if they have not. Only the leader knows. */
  busyWriters: Map<string, string | undefined>;
  /** For each input that a join feeds without progress records. See reconcile/ceilings.ts. */
  ceilings: Map<string, { stream: string; ceiling: number | null }>;
  /** By destination, why the broker cannot free its space. Only the leading server knows. */
  spaceWarnings?: ReadonlyMap<string, string>;
}

/** What a command plans against. */
export interface PlanningContext extends StreamContext {
  /** The stored streams, and those that the same change has planned so far. */
  neighbours: Neighbours;
  /** The names of all the streams in the change. */
  batch: ReadonlySet<string>;
}
