// What is stored about a stream. The API writes what should be, and the reconciler records how far it has got.
import type { Group, Link } from '../../../core/link.ts';
import type { StageSpec } from '../../../plan/spec.ts';
import type { StageIdentity } from '../../../plan/streams/identity.ts';

export type Properties = Record<string, string>;

export interface Stage {
  spec: StageSpec;
  hash: string;
  /** The release that last replaced this stage. */
  since: number;
  /** Set if its instances are sure to read this version of the packed record, which those of 0.1.0 do not. */
  packedVersion?: 2;
}

export interface AutoscaleRule {
  label: string;
  min: number;
  max: number;
  /** The backlog, in messages, that one instance is expected to carry. */
  backlog: number;
}

/** A planned deployment. It never changes: every update, rollback and scale makes a new one. */
export interface Release {
  version: number;
  definition: string;
  properties: Properties;
  /** Absent in a release of version 0.1.0, whose stages are identified by their labels. */
  identities?: StageIdentity[];
  platform: string;
  stages: Stage[];
  autoscale: AutoscaleRule[];
  warnings: string[];
  /** The time limit for getting ready and draining. The handover then gets the same time again. */
  timeoutMs: number;
  /** Takes over even though a link that it drops is not drained. That backlog goes to the dead letters. */
  abandonBacklog: boolean;
}

/** The stage that a group's messages are meant for. */
export interface GroupReader {
  id: string;
  label: string;
  /** The ids of the stream's stages that those messages have passed. */
  upstream: string[];
  /** For a repartitioning step, the id of the stage that it passes them on to. */
  repartitionsFor?: string;
}

/** A consumer group on the broker, with the stage that last read it. */
export interface StageGroup extends GroupReader {
  group: Group;
  tap: boolean;
  /** Its messages are meant for a stage's second input. */
  second?: true;
  /** How its messages are divided among partitions, as text to compare. Absent if they are not. */
  partitioning?: string;
  /** When that last changed, in epoch milliseconds. Older messages would reach the wrong instances in a rewind. */
  repartitionedAt?: number;
  /** Gone from the broker, though its dead letters may remain. */
  removed?: boolean;
  /** Set if its dead letters may include those of other stages. Each read it until then, in epoch milliseconds. */
  formerReaders?: (GroupReader & { until: number })[];
}

/** What a stream may have created on the broker. It is recorded before it is provisioned. */
export interface BrokerResources {
  groups: StageGroup[];
  links: Link[];
  states: string[];
  /** State that holds nothing of the user's, such as the marks of a stage that only commits. It ends with its stage. */
  bookkeeping?: string[];
}

export const NO_RESOURCES: BrokerResources = { groups: [], links: [], states: [] };

/** See rewind.ts. */
export interface Rewinding {
  /** The ids of the stages that stop for it, and start again without their state. */
  ids: string[];
  /** The groups to set back, each with the id of its reader and a time in epoch milliseconds. */
  inputs: { id: string; group: Group; to: number }[];
  /** The groups between those stages, which must be empty first. */
  between: StageGroup[];
}

/**
 * A stream's changes finish in this order: `stopping`, `purge`, `rewinding`, `interim`, the handover from `previous`,
 * then `next`.
 */
export interface Intent {
  /** With `removesMarks`, what its sinks have stored outside the broker to recognise repeats is removed too. */
  stopping?: { release: Release; taps: Group[]; removesMarks?: true };
  /** Resources to remove from the broker, with their data. */
  purge?: BrokerResources;
  rewinding?: Rewinding;
  /** Stages that have ended, and whose `onDestroy` is still to run. That comes after `purge`. */
  cleanup?: Release;
  /** Stages as they were before their `cleanupOptions` changed. Each joins `cleanup` when its stage ends. */
  laterCleanup?: Release;
  /** The release that last ran, whose shape the backlog and the state have, from an undeployment until the next runs. */
  former?: Release;
  /** Runs before `current` starts, if what `former` has left does not fit that. See interim.ts. */
  interim?: Release;
  /** The ids of stages that have sent on what they held, and whose state is to be removed. */
  ended?: string[];
  /** What should run. Absent when the stream is undeployed. */
  current?: Release;
  /** Every instance of `current` has been seen running. */
  proven?: boolean;
  /** The release that `current` is replacing, until its last instance has stopped. */
  previous?: Release;
  /** This handover goes back to the old release after a failed one. If it fails too, it is not reversed again. */
  reverting?: boolean;
  /** An update whose instances are starting in standby, while `current` still runs. */
  next?: Release;
  paused?: boolean;
  resources: BrokerResources;
  /** Groups whose backlog goes to their dead letters before `current` starts, since it would reach the wrong stage. */
  misdirected?: StageGroup[];
  /** Set once a destroyed stream has been found to have data on the broker. */
  keepsData?: boolean;
  /** The number of the newest release. */
  lastVersion: number;
  /** Why the newest release failed. */
  failure?: { version: number; reason: string };
  /** Why the reconciler cannot go on. It is stored so that every server can show it in the status. */
  obstacle?: Obstacle;
}

export interface Obstacle {
  reason: string;
  /** False if the reconciler is only waiting, for example for the broker to come back. */
  failed: boolean;
}

export interface StreamRecord {
  name: string;
  /** The definition and properties as the user wrote them, for the release in force or the last one. */
  definition: string;
  properties: Properties;
  identities?: StageIdentity[];
  description: string;
  /** A random name, which is kept only by a stream that adopts a destroyed one's data. */
  incarnation?: string;
  /** By the id of a stage, how often its state has been reset or its input rewound. See resets.ts. */
  resets?: Record<string, number>;
  /** The stream's links that were written without marks, until they have been seen empty since that ended. */
  unmarkedLinks?: string[];
  /** Hidden from users. The record stays for as long as it has something to stop, or data on the broker. */
  destroyed: boolean;
  intent: Intent;
}

/** A stream's new record, with what that means for its history. They are stored together or not at all. */
export interface Transition {
  record: StreamRecord;
  /** The cause is a phrase such as `Rollback to release 2`. */
  added?: { release: Release; cause: string };
  outcomes?: { version: number; status: 'DEPLOYED' | 'DELETED' | 'FAILED'; reason?: string }[];
}

export interface Write {
  /** The stored record that the transition was made from. */
  basis: StreamRecord | undefined;
  transition: Transition;
}
