import * as z from 'zod';
import { links } from '../hal.ts';
import { schemaTarget } from './jobs.ts';

const time = z.string().describe('ISO 8601.');
const texts = z.record(z.string(), z.string());
const scdfStatus = z.enum(['UNKNOWN', 'RUNNING', 'COMPLETE', 'ERROR']);

export const executionState = z.enum(['queued', 'running', 'succeeded', 'failed', 'stopped']);
/** Where a task's execution stands. */
export type ExecutionState = z.infer<typeof executionState>;

const launchCause = z.enum(['manual', 'schedule', 'backfill', 'restart', 'stream']);
/** What launched a run. */
export type LaunchCause = z.infer<typeof launchCause>;

export const thinExecution = z
  .object({
    executionId: z.number(),
    parentExecutionId: z.number().nullable().describe('For a step of a composed task: its run.'),
    taskName: z.string(),
    state: executionState,
    taskExecutionStatus: scdfStatus,
    exitCode: z.number().nullable(),
    exitMessage: z.string().nullable(),
    errorMessage: z.string().nullable(),
    createTime: time,
    startTime: time.nullable(),
    endTime: time.nullable(),
    externalExecutionId: z.string().describe('Names its log.'),
    platformName: z.string(),
    schemaTarget,
    cause: launchCause,
    scheduleName: z.string().nullable(),
    scheduledTime: time.nullable(),
    _links: links,
  })
  .meta({ id: 'TaskExecutionThin' });
/** An execution without its arguments and properties. */
export type ThinExecution = z.infer<typeof thinExecution>;

export const taskExecution = thinExecution
  .extend({
    arguments: z.array(z.string()),
    jobExecutionIds: z.array(z.number()),
    resourceUrl: z.string().nullable(),
    appProperties: texts,
    deploymentProperties: texts,
  })
  .meta({ id: 'TaskExecution' });
/** A run of a task, or one step of a composed run. */
export type TaskExecution = z.infer<typeof taskExecution>;

export const taskDefinition = z
  .object({
    name: z.string(),
    dslText: z.string(),
    description: z.string(),
    properties: texts.describe('In force for every launch, unless it overrides them.'),
    composed: z.boolean(),
    composedTaskElement: z.boolean(),
    status: scdfStatus,
    lastTaskExecution: taskExecution.nullable(),
    warnings: z.array(z.string()).optional().describe('Only when it is saved.'),
    _links: links,
  })
  .meta({ id: 'TaskDefinition' });
/** A stored task with its last execution, with secrets masked. */
export type TaskDefinition = z.infer<typeof taskDefinition>;

export const desiredTask = z.object({
  definition: z.string(),
  description: z.string().max(4096).default(''),
  properties: texts.default({}),
});
/** A task to create or replace. */
export type DesiredTask = z.input<typeof desiredTask>;

export const savedTask = desiredTask.extend({
  replaces: desiredTask
    .optional()
    .describe(
      'The task as you read it. If the stored one differs by now, nothing is saved, and the answer is 409.',
    ),
});
/** A task to create or replace, perhaps on the condition that nobody has changed it. */
export type SavedTask = z.input<typeof savedTask>;

export const launchRequest = z.object({
  properties: texts.optional(),
  arguments: z.array(z.string()).optional(),
  key: z.string().min(1).optional().describe('A second launch of the task with this key returns the first.'),
});
/** The properties, arguments and idempotency key of a launch. */
export type LaunchRequest = z.infer<typeof launchRequest>;

export const launched = z.object({ executionId: z.number(), schemaTarget, warnings: z.array(z.string()) });
/** The id of a launched run, and any warnings. */
export type Launched = z.infer<typeof launched>;

const nodeId = z.union([z.string(), z.number()]);
export const taskGraph = z
  .object({
    nodes: z.array(
      z.object({
        id: nodeId,
        name: z.string().describe('An app, `$END`, `$FAIL`, or START, END or SYNC.'),
        properties: texts.nullish(),
        metadata: z.object({ label: z.string().nullish() }).nullish(),
      }),
    ),
    links: z.array(
      z.object({
        from: nodeId,
        to: nodeId,
        properties: z.object({ transitionName: z.string().nullish() }).nullish(),
      }),
    ),
  })
  .meta({ id: 'TaskGraph' });
/** A task as nodes and links, for editors. */
export type TaskGraph = z.infer<typeof taskGraph>;

const toolErrors = z.array(
  z.object({ message: z.string(), position: z.number(), remedy: z.string(), end: z.number() }),
);
export const parsedGraph = z.object({ graph: taskGraph.nullable(), errors: toolErrors });
/** The graph of a definition, or its errors. */
export type ParsedGraph = z.infer<typeof parsedGraph>;
export const printedGraph = z.object({ dsl: z.string().nullable(), errors: toolErrors });
/** The definition of a graph, or its errors. */
export type PrintedGraph = z.infer<typeof printedGraph>;

const stepAttempt = z.object({
  attempt: z.number().describe('From 1, and again from 1 each time that a jump returns to the step.'),
  state: executionState.exclude(['queued']),
  logId: z.string(),
  startTime: time,
  endTime: time.nullable(),
  exitCode: z.number().nullable(),
  exitMessage: z.string().nullable(),
  error: z.string().nullable(),
});
/** One attempt at a step. */
export type StepAttempt = z.infer<typeof stepAttempt>;

export const runStep = z.object({
  label: z.string(),
  app: z.string(),
  nodeId: z.string().describe("Its node in the run's graph."),
  state: z.enum(['pending', 'running', 'retrying', 'succeeded', 'failed', 'stopped', 'skipped']),
  reused: z.boolean().describe('It finished in the run that this one restarts.'),
  executionId: z.number().nullable(),
  retryTime: time.nullable(),
  result: z.unknown(),
  attempts: z.array(stepAttempt),
});
/** A step of a run, with its attempts and result. */
export type RunStep = z.infer<typeof runStep>;

const runCallback = z.object({
  scope: z.enum(['step', 'run']),
  event: z.enum(['success', 'failure', 'retry']),
  step: z.string().nullable(),
  target: z.string(),
  state: z.enum(['pending', 'delivered', 'failed']),
  attempts: z.number(),
  error: z.string().nullable(),
  log: z.string().nullable().describe("What a module's function wrote."),
});
/** The delivery state of one callback. */
export type RunCallback = z.infer<typeof runCallback>;

export const taskRun = taskExecution
  .extend({
    dslText: z.string().describe('As it was at the launch.'),
    stopping: z.boolean(),
    restartOf: z.number().nullable(),
    restartedAs: z.number().nullable(),
    graph: taskGraph,
    steps: z.array(runStep),
    callbacks: z.array(runCallback),
  })
  .meta({ id: 'TaskRun' });
/** A run with its graph, steps and callbacks. */
export type TaskRun = z.infer<typeof taskRun>;

export const currentExecutions = z.object({
  name: z.string(),
  type: z.string(),
  maximumTaskExecutions: z.number(),
  runningExecutionCount: z.number(),
  queuedExecutionCount: z.number(),
});
/** How many runs are running and queued on a platform. */
export type CurrentExecutions = z.infer<typeof currentExecutions>;

const overlapRule = z
  .enum(['skip', 'queue', 'allow'])
  .describe('What a time does while the run for an earlier one has not ended.');
const missedRule = z
  .enum(['latest', 'all', 'skip'])
  .describe('Which of the times that passed while no server ran are made up for.');

export const scheduleRequest = launchRequest.omit({ key: true }).extend({
  cron: z.string().optional(),
  timeZone: z.string().optional().describe('Such as Europe/Paris. UTC by default.'),
  overlap: overlapRule.optional(),
  missed: missedRule.optional(),
  paused: z.boolean().optional(),
});
/** When and how a schedule launches its task. */
export type ScheduleRequest = z.infer<typeof scheduleRequest>;

export const scheduleInfo = z
  .object({
    scheduleName: z.string(),
    taskDefinitionName: z.string(),
    scheduleProperties: texts,
    arguments: z.array(z.string()),
    cron: z.string(),
    timeZone: z.string(),
    overlap: overlapRule,
    missed: missedRule,
    paused: z.boolean(),
    nextTimes: z.array(time).describe('The next five. None while it is paused.'),
    lastExecutionId: z.number().nullable(),
    lastSkip: z
      .object({ time, reason: z.string() })
      .nullable()
      .describe('The last time that launched nothing.'),
    _links: links,
  })
  .meta({ id: 'ScheduleInfo' });
/** A stored schedule with its next times. */
export type ScheduleInfo = z.infer<typeof scheduleInfo>;

export const backfilled = z.object({
  runs: z.array(z.object({ scheduledTime: time, executionId: z.number().nullable() })),
  alreadyRun: z
    .number()
    .describe('Times that were left out, since a run for them succeeded or is under way.'),
});
/** The runs that a backfill queued. */
export type Backfilled = z.infer<typeof backfilled>;

export const declaredTask = desiredTask.extend({
  schedules: z
    .record(z.string(), scheduleRequest)
    .default({})
    .describe('By name. Without `paused`, one stays paused or running as it is.'),
});
/** A task with its schedules, as `apply` takes it. */
export type DeclaredTask = z.output<typeof declaredTask>;

export const taskChange = z.object({
  name: z.string(),
  action: z.enum(['create', 'update', 'none']),
  schedules: z.array(z.object({ name: z.string(), action: z.enum(['create', 'update', 'destroy', 'none']) })),
  warnings: z.array(z.string()),
});
/** What `apply` changed in a task and its schedules. */
export type TaskChange = z.infer<typeof taskChange>;

export const taskExport = z.object({
  tasks: z.array(declaredTask.extend({ name: z.string() })),
  secrets: z.array(z.string()).describe('The secrets that must be set before these can be applied.'),
});
/** Tasks to apply elsewhere, with references in place of their secrets. */
export type TaskExport = z.output<typeof taskExport>;
