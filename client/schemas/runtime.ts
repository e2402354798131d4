// What running streams show of themselves.
import * as z from 'zod';
import { links } from '../hal.ts';
import { textProperties, streamState } from './streams.ts';

export const appInstanceStatus = z.object({
  instanceId: z.string(),
  state: streamState,
  guid: z.string(),
  attributes: z.record(z.string(), z.string()),
  _links: links,
});

export const appStatus = z
  .object({
    deploymentId: z.string(),
    name: z.string(),
    state: streamState,
    instances: z.object({
      _embedded: z.object({ appInstanceStatusResourceList: z.array(appInstanceStatus) }),
    }),
    _links: links,
  })
  .meta({ id: 'AppStatus' });
/** A deployed stage and its instances, in SCDF's form. */
export type AppStatus = z.infer<typeof appStatus>;

export const streamStatus = z.object({
  name: z.string(),
  version: z.string(),
  applications: z.object({ _embedded: z.object({ appStatusResourceList: z.array(appStatus) }).optional() }),
  _links: links,
});

const counters = z.object({
  received: z.number(),
  sent: z.number(),
  dropped: z.number(),
  failed: z.number(),
  repeated: z.number(),
  retries: z.number(),
  handlingSeconds: z.number(),
  recordsSent: z.number(),
  bytesSent: z.number(),
});

const backlog = z.object({
  records: z.number(),
  messages: z.number().describe('Estimated from the records where the broker cannot count them.'),
  bytes: z.number().optional(),
});
/** How much a consumer group has yet to read. */
export type BacklogInfo = z.infer<typeof backlog>;

const instanceInfo = z.object({
  id: z.string(),
  index: z.number(),
  state: streamState,
  phase: z.string().describe('Such as `starting`, `standby`, `running`, `paused`, `finished` or `crashed`.'),
  reason: z.string().optional().describe('Why it failed, or what it waits for.'),
  restarts: z.number(),
  attributes: z.record(z.string(), z.string()),
  counters: counters.optional().describe('Since its process started.'),
  inFlight: z.number().optional(),
  memoryBytes: z.number().optional(),
  cpuSeconds: z.number().optional(),
  gauges: z.record(z.string(), z.number()).optional().describe("The app's own gauges that have no tags."),
  storedState: z
    .object({ bytes: z.number(), restoredBytes: z.number(), isRestoring: z.boolean() })
    .optional()
    .describe('Of an app that keeps state: its size, and how much was read from the broker at the start.'),
});
/** The state of one instance of a stage. */
export type InstanceInfo = z.infer<typeof instanceInfo>;

const guarantee = z.object({
  level: z.enum(['exactly once', 'at least once']),
  limits: z
    .array(z.object({ at: z.string().describe("A stage's label, or `:destination`."), reason: z.string() }))
    .describe('Why it is not exactly once.'),
});
/** How often a sink holds each result after a crash. */
export type Guarantee = z.infer<typeof guarantee>;

const eventTime = z.object({
  clock: z
    .string()
    .optional()
    .describe('Of the instance that is furthest behind. Absent until a time is known.'),
  behindSeconds: z.number().optional().describe("How far that is behind the server's time."),
  heldBy: z.string().optional().describe('What keeps the clock where it is.'),
  timers: z.number().describe('Timers that have not fired. Each open window has one.'),
  late: z.number().describe('Messages dead-lettered as late since its processes started.'),
  pausedInput: z.string().optional().describe('A destination that is not read, since it is far ahead.'),
});
/** The clock of a stage that works by event time. */
export type EventTimeInfo = z.infer<typeof eventTime>;

const stageInput = z.object({ destination: z.string(), group: z.string(), tap: z.boolean() });

const stageInfo = z.object({
  label: z.string(),
  deploymentId: z.string(),
  app: z.object({ name: z.string(), type: z.string(), version: z.string() }),
  state: streamState,
  count: z.number(),
  instances: z.array(instanceInfo),
  counters: counters.describe('Summed over its instances, as are memory and restarts.'),
  memoryBytes: z.number(),
  restarts: z.number(),
  input: stageInput.optional(),
  secondInput: stageInput.extend({ backlog: backlog.optional() }).optional(),
  eventTime: eventTime.optional(),
  output: z.string().optional(),
  backlog: backlog.optional().describe('Of its inputs. Absent while the broker does not answer.'),
  deadLetters: z.number().optional(),
  guarantee: guarantee.optional().describe('Of a sink.'),
  delaySeconds: z
    .number()
    .optional()
    .describe('An estimate of how long a message waits for it, from the last few seconds.'),
});
/** A stage with its instances, links and counters. */
export type StageInfo = z.infer<typeof stageInfo>;

const unreadData = z.object({
  label: z.string().describe('Of the stage that left it.'),
  backlog: z.number().describe('In messages on the embedded broker, and otherwise in records.'),
  deadLetters: z.number(),
  state: z.boolean(),
});
/** Messages, dead letters or state on the broker that no stage reads. */
export type UnreadData = z.infer<typeof unreadData>;

export const keptStream = z.object({ name: z.string(), unread: z.array(unreadData) });
/** A destroyed stream whose data is still on the broker. */
export type KeptStream = z.infer<typeof keptStream>;

export const streamInfo = z
  .object({
    name: z.string(),
    description: z.string(),
    definition: z.string(),
    properties: textProperties,
    status: streamState,
    statusDescription: z.string(),
    settled: z.boolean().describe('The last change has taken effect, or has failed.'),
    paused: z.boolean(),
    platform: z.string().optional(),
    version: z.number().optional().describe('The release in force.'),
    failure: z
      .object({ version: z.number(), reason: z.string() })
      .optional()
      .describe('Set when the newest release failed, and an earlier one runs on.'),
    stages: z.array(stageInfo),
    bottleneck: z
      .string()
      .optional()
      .describe('The label of the stage that holds the stream back, if one does.'),
    links: z.array(
      z.object({
        destination: z.string(),
        producer: z.string(),
        wire: z.enum(['plain', 'packed', 'fused']),
        keyed: z.boolean(),
        partitions: z.number(),
        readers: z.array(z.object({ group: z.string(), backlog: backlog.optional() })),
      }),
    ),
    unread: z
      .array(unreadData)
      .describe('Data that no stage reads. For an undeployed stream, all of its data.'),
    warnings: z.array(z.string()),
  })
  .meta({ id: 'StreamInfo' });
/** A stream's live state, with its stages. */
export type StreamInfo = z.infer<typeof streamInfo>;

export const streamResources = z.object({
  groups: z.array(
    z.object({
      label: z.string(),
      destination: z.string(),
      group: z.string(),
      backlog,
      deadLetters: z.number(),
    }),
  ),
  destinations: z.array(z.string()),
  states: z.array(z.string()),
  kept: z.array(z.string()).describe('Destinations and groups that stay, because other streams read them.'),
});
/** What a stream holds on the broker. */
export type StreamResources = z.infer<typeof streamResources>;

export const streamLogs = z.object({ logs: z.record(z.string(), z.string()) });

/** Text that an instance wrote to its log. */
export interface LogEvent {
  label: string;
  instanceId: string;
  /** One or more whole lines. */
  text: string;
}

export const messageView = z.object({
  payload: z.string(),
  encoding: z.enum(['text', 'base64']),
  size: z.number().describe('Of the whole payload, in bytes.'),
  truncated: z.boolean(),
  headers: z.record(z.string(), z.unknown()),
  key: z.string().optional(),
});
/** A message as the API shows it. */
export type MessageView = z.infer<typeof messageView>;

/** A message that a live tap saw. */
export interface TapEvent extends MessageView {
  time: string;
  /** Whether messages were passed over since the last event. */
  sampled: boolean;
}

export const deadLetter = messageView
  .extend({
    id: z.string(),
    label: z.string(),
    stage: z.string(),
    error: z.string(),
    attempts: z.number(),
    failedAt: z.string(),
  })
  .meta({ id: 'DeadLetter' });
/** A message that failed, with its error. */
export type DeadLetter = z.infer<typeof deadLetter>;

export const deadLetterSelection = z.strictObject({
  label: z.string().optional().describe('All stages by default.'),
  cause: z.string().optional().describe('Only those of this cause.'),
  ids: z.array(z.string()).max(10_000).optional().describe('All of them by default.'),
});
/** Which dead letters to replay or purge. */
export type DeadLetterSelection = z.infer<typeof deadLetterSelection>;

export const deadLetterReplay = deadLetterSelection.extend({
  to: z
    .string()
    .optional()
    .describe('The label of a stage to send them to, in place of the one that failed.'),
});
/** Which dead letters to replay, and to which stage. */
export type DeadLetterReplay = z.infer<typeof deadLetterReplay>;

export const testMessage = z.strictObject({
  payload: z.string(),
  encoding: z.enum(['text', 'base64']).optional(),
  headers: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  key: z.string().optional(),
});
/** A message to send into a running stream. */
export type TestMessage = z.infer<typeof testMessage>;
