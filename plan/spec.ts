import type { Group, Link } from '../core/link.ts';
import type { AppManifest, AppType, RawOptions } from './manifest.ts';

/** One registered version of an app. */
export interface ResolvedApp {
  name: string;
  type: AppType;
  version: string;
  /** `builtin:<type>/<name>`, `file:`, `npm:`, `docker:`, `maven://` or `https:`. */
  uri: string;
  manifest: AppManifest;
}

export interface RetryPolicy {
  maxAttempts: number;
  initialDelayMs: number;
  multiplier: number;
  maxDelayMs: number;
}

/** `position` spreads messages that have no key, so that each always goes to the same partition. */
export type Partitioning =
  | 'position'
  | Pick<OutputSpec, 'stateKeyExpression' | 'partitionKeyExpression' | 'partitionSelectorExpression'>;

export interface InputSpec {
  group: Group;
  /** A tap's group is removed when its stream is undeployed. */
  tap: boolean;
  /** Only the first instance reads, as if it were the only one. */
  singleReader?: boolean;
  /** Messages that an asynchronous handler may work on at once. */
  concurrency: number;
  retry: RetryPolicy;
  /** False drops failed messages, and logs and counts them. */
  deadLetters: boolean;
  /** How the producer partitions, so that a stateful stage can tell which of its entries belongs where. */
  partitionedBy?: Partitioning;
  /** For messages that arrive without one. */
  contentType?: string;
  /** Set if each instance of the link's producer sends progress records. Each says how many instances there are. */
  progress?: true;
  /** A stage before it matches two inputs, and so sends messages out of the order of their times. */
  followsJoin?: true;
}

/** How to read the event times of an input. The values are as the user wrote them, placeholders included. */
export interface EventTimeSpec {
  time?: string;
  timeFormat?: string;
  zone?: string;
  lateness?: string;
}

export interface OutputSpec {
  link: Link;
  /** SpEL on the outgoing message. Without it, a keyed link uses the message's own key. */
  partitionKeyExpression?: string;
  /**
   * The key that the next stage keeps its state by, in place of `partitionKeyExpression`. The text of its value is
   * hashed, and the message keeps its own key. If it fails, the next stage is left to dead-letter the message.
   */
  stateKeyExpression?: string;
  /** Set where the link is partitioned only so that each message has one reader, whatever its key. */
  byPosition?: true;
  /** The reader's state follows the link's partitions, so any that the broker has beyond them are not used. */
  fixedPartitions?: true;
  /** The `partitionCount` asked of a keyed link. While it stays the same, the link's partitions never shrink. */
  partitionCount?: number;
  /** SpEL on the key, in place of its hash. */
  partitionSelectorExpression?: string;
  /** SpEL on the outgoing message, for the record's key. */
  messageKeyExpression?: string;
  /** Set on every outgoing message. */
  contentType?: string;
  /** A later stage works by event time, and learns from progress records how far this one has come. */
  progress?: true;
  /** Set if the next stage works by event time and the link is partitioned, so that no reader sees every time. */
  eventTime?: EventTimeSpec;
}

/** Everything that decides how one stage behaves. Plain JSON: it is stored, compared and hashed. */
export interface StageSpec {
  stream: string;
  label: string;
  /** The stage's lasting identity, where that is not its label, as after a rename. Read it with `stageId`. */
  id?: string;
  app: Omit<ResolvedApp, 'manifest'> &
    Pick<
      AppManifest,
      | 'listens'
      | 'stateful'
      | 'disposableState'
      | 'exactlyOnce'
      | 'cleansUp'
      | 'cleanupOptions'
      | 'foreign'
      | 'eventTime'
    > & {
      /** Names the server's snapshot of the app's code, which runs in place of what `uri` holds by now. */
      snapshot?: string;
    };
  options: RawOptions;
  /** A foreign app's Spring properties by full name, bindings included. */
  springProperties?: Record<string, string>;
  /** The port that the user fixed, for an app that listens. */
  port?: number;
  input?: InputSpec;
  /** For an app that declares one. Both inputs are partitioned alike. */
  secondInput?: InputSpec;
  output?: OutputSpec;
  count: number;
  /** The option that gives each message's key, for an app that declares one, and its value. */
  stateKey?: {
    option: string;
    expression: string;
    /** What `--with` names, even where a repartitioning step reads it, and the key of its messages. */
    second?: { destination: string; expression: string };
  };
  /** Set on a step that the planner has added, to the id of the stage whose input it partitions. */
  repartitionsFor?: string;
  /** That input is the stage's second one. Such a step stands right before the stage, but has no stage before it. */
  repartitionsSecondInput?: true;
  /** The cap on the backlog of each destination that its app names at run time, if not the usual one. */
  maxNamedBacklogBytes?: number;
  /** The stage writes marks, by which later stages recognise what it sends twice. */
  marks?: true;
  /**
   * The stage commits its outputs to a changelog before it sends them. It has one instance or a partitioned input.
   * Every stateful processor and sink does, and so does one that is not deterministic before a partitioned link.
   */
  commits?: true;
  /**
   * Set if the stage gives the same outputs for the same input. Before a partitioned link it is a hash of the app
   * and its options, since another version may send a message to another partition. Otherwise it is empty.
   */
  deterministic?: string;
  /** These three are set at the launch. This one tells the stream from a destroyed one of its name. */
  incarnation?: string;
  /** How often the stage's state has been reset. */
  resets?: number;
  /** How many instances may have left state. */
  instancesWithState?: number;
  /** The label of the stage in whose process this one is fused. */
  host?: string;
  /** `deployer.<label>.*` without that prefix and without `count`: `memory`, `cpu`, `docker.volumes`. */
  deployer: Record<string, string>;
}

export interface StreamPlan {
  stream: string;
  /** In the order of the definition, so sources come first. */
  stages: StageSpec[];
  platform?: string;
  warnings: string[];
}

/** Identifies a stage within its stream for as long as it exists. It is the label that the stage first had. */
export function stageId({ id, label }: Pick<StageSpec, 'id' | 'label'>): string {
  return id ?? label;
}

export function inputsOf({ input, secondInput }: Pick<StageSpec, 'input' | 'secondInput'>): InputSpec[] {
  return [input, secondInput].filter((each) => each !== undefined);
}

/** `<stream>.<id>`. Whatever must outlast a rename is named by this: state, dead letters, a consumer group. */
export function stageName(spec: Pick<StageSpec, 'stream' | 'id' | 'label'>): string {
  return `${spec.stream}.${stageId(spec)}`;
}

/** Whether the stage remembers through a crash which messages it has had. */
export function storesMarks({ commits, input, app }: StageSpec): boolean {
  return commits === true || (input !== undefined && Boolean(app.exactlyOnce));
}

const NAME_DESTINATIONS = ['sink/router', 'processor/exec', 'processor/groovy'].map(
  (app) => `builtin:${app}`,
);

/** Whether the stage's app may choose a message's destination at run time, as any app of a user's own may. */
export function mayNameDestinations({ app: { uri, foreign } }: StageSpec): boolean {
  return !foreign && (!uri.startsWith('builtin:') || NAME_DESTINATIONS.includes(uri));
}

/** Names an instance's state in the binder. The spec's hash is left out, so that state survives an update. */
export function stateName(spec: Pick<StageSpec, 'stream' | 'id' | 'label'>, index: number): string {
  return `${stageName(spec)}.${index}`;
}

/** Changes when the stage starts afresh, so that what it then reads again is not taken for a repeat. */
export function epochOf({ incarnation = '', resets }: StageSpec): string {
  return resets ? `${incarnation}.${resets}` : incarnation;
}
