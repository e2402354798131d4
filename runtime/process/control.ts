// What passes between the server and a running stage. Deployers only carry it.
import type { BrokerSettings } from '../../binders/binder.ts';
import type { Group } from '../../core/link.ts';
import type { StageSpec } from '../../plan/spec.ts';

/**
 * The environment of `node dist/sdk/stage-main.js`, which is built from main.ts. The launch travels in a file or a variable, never as an
 * argument, since it holds secrets.
 */
export interface StageEnvironment {
  /** A `StageLaunch` as JSON, or the path of a file that holds it. */
  MILLRACE_LAUNCH?: string;
  MILLRACE_LAUNCH_FILE?: string;
  /** The instance's own writable directory. It should outlive the process, so that a restart can read it. */
  MILLRACE_WORK_DIR: string;
  /** For the local copy of its state. It should outlive updates too. By default it is the work directory. */
  MILLRACE_STATE_DIR?: string;
  /** The app's module. By default, the built-in app or the `file:` URI that the spec names. */
  MILLRACE_APP_MODULE?: string;
  /** Where the app and the control endpoint listen. Loopback by default. */
  MILLRACE_STAGE_HOST?: string;
  /** The port for an app that listens and whose options fix none. */
  MILLRACE_STAGE_PORT?: string;
  /** A free one by default. Once it listens, the stage writes the number to `CONTROL_PORT_FILE`. */
  MILLRACE_CONTROL_PORT?: string;
}

export const CONTROL_PORT_FILE = 'control-port';
/** Why the stage last gave up, in words for its user. It is also the last line of the log. */
export const FAILURE_FILE = 'failure';

export interface StageLaunch {
  /** With `${secret:NAME}` resolved. */
  spec: StageSpec;
  index: number;
  broker: BrokerSettings;
  /** Guards the control endpoint, as a bearer token. */
  controlToken: string;
  /** The first order. A later one is kept in the work directory, and wins after a restart. */
  order: StageOrder;
  /** Values that must not reach a log, a status or a dead letter's error. */
  secrets: string[];
  /** Base URL of an OTLP/HTTP collector. */
  otlpEndpoint?: string;
  /** Base URL of a Zipkin server. */
  zipkinEndpoint?: string;
  /** The stages that share this process, in order. Each has its control endpoint under `/<label>`. */
  fused?: StageLaunch[];
}

/** `PUT /order`, which answers with the `StageStatus`. Idempotent. SIGTERM stops the stage. */
export interface StageOrder {
  /** False is standby: the app is created and the broker is reached, but nothing is read, bound or sent. */
  active: boolean;
  /** Reads and accepts nothing new, and finishes what it holds. */
  paused: boolean;
  /** The instance has no successor. It treats its input as ended, sends what it holds back, and finishes. */
  retiring?: boolean;
  /** With `retiring`: the state ends here, so whatever is still in it after that goes to the dead letters. */
  endsState?: boolean;
  /** Only at launch: the instance runs the app's `onDestroy`, and finishes. */
  destroy?: boolean;
  /** The groups that read the stage's output, whose backlog holds it back. */
  readers: Group[];
  /** The same for the named destinations that its app may choose at run time. */
  namedReaders?: Group[];
  /** Set while every stage that may read its output knows this version of the packed record. Otherwise it writes 1. */
  packedVersion?: 2;
  /**
   * By destination, for an input without progress records: why it is not quiet even when it has no backlog, such as a
   * stage that writes to it and is down. Event time then does not move on with the wall clock.
   */
  upstreamBusy?: Record<string, string>;
  /**
   * By destination, for an input that a join feeds without progress records: the earliest event time that may still
   * come from that join, or null if that may be any.
   */
  ceilings?: Record<string, number | null>;
  /** The stream's links are being emptied, so an input that is far ahead of the other is read all the same. */
  draining?: boolean;
}

export type StagePhase =
  | 'starting'
  | 'standby'
  | 'running'
  | 'paused'
  /** A finite source, or an instance that retires, has sent everything. The process stays. */
  | 'finished'
  | 'stopping';

export interface StageCounters {
  received: number;
  sent: number;
  dropped: number;
  /** Delivered again after they had been handled, and skipped. They do not count as received. */
  repeated: number;
  failed: number;
  retries: number;
  /** Time in the app's handler. */
  handlingSeconds: number;
  /** Broker records written. With `sent`, it turns a backlog in records into one in messages. */
  recordsSent: number;
  bytesSent: number;
}

export function zeroCounters(): StageCounters {
  return {
    received: 0,
    sent: 0,
    dropped: 0,
    repeated: 0,
    failed: 0,
    retries: 0,
    handlingSeconds: 0,
    recordsSent: 0,
    bytesSent: 0,
  };
}

export interface AppMetric {
  name: string;
  kind: 'counter' | 'gauge';
  tags: Record<string, string>;
  value: number;
}

/**
 * `GET /status`. Two paths need no token: `GET /health` answers 200 from standby on, and `GET /active` from the end
 * of standby until the stage stops.
 */
export interface StageStatus {
  phase: StagePhase;
  /** It has been told to retire, and will not read again whatever it is told next. */
  retiring?: true;
  /** What the stage is waiting for: the broker, a dependency, or a lagging group, by name. */
  waitingFor?: string;
  /** Messages taken and not yet acknowledged, or emitted and not yet durable. */
  inFlight: number;
  /** Those of them that the app has not finished. A stage that 0.1.0 started does not say. */
  unhandled?: number;
  /** Records that wait in this process. Set only where the broker's backlog leaves out what it has delivered. */
  prefetched?: number;
  /** Since this process started. */
  counters: StageCounters;
  metrics: AppMetric[];
  /** Set for a stage with a changelog. `restoredBytes` is how much it has read or divided among instances since it started. */
  state?: { bytes: number; restoredBytes: number; isRestoring: boolean };
  eventTime?: EventTimeStatus;
  /** Why messages may take effect more than once here, where only the running stage can tell. */
  atLeastOnce?: string;
  memoryBytes: number;
  cpuSeconds: number;
}

export interface EventTimeStatus {
  /** In milliseconds since 1970. Absent until a time is known. */
  clock?: number;
  /** The input that keeps the clock where it is, in words. Absent while the clock follows the wall clock. */
  heldBy?: string;
  /** Timers on event time that have not fired. Each open window has one. */
  timers: number;
  /** Messages that were dead-lettered as late since this process started. */
  late: number;
  /** The destination that is not being read, because it is far ahead of the other input. */
  pausedInput?: string;
  /** Of a join: it has durably sent every result with an earlier event time. */
  ceiling?: number | null;
}

/** `POST /state`, which answers with a `StatePage`, or with 409 while the state is not open. */
export interface StateQuery {
  /** Only the values of this key, and the value of this name. */
  key?: string;
  /** The `next` of the page before. */
  start?: string;
  limit: number;
}

export interface StateEntry {
  kind: 'value' | 'keyed' | 'timer';
  key?: string | null;
  name: string;
  entry?: string;
  /** JSON text. */
  value?: string;
  expiresAt?: number;
  dueAt?: number;
}

export interface StatePage {
  entries: StateEntry[];
  next?: string;
}
