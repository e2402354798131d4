// Spring Batch's jobs and steps, in SCDF's shapes.
import * as z from 'zod';
import { links } from '../hal.ts';

const time = z.string().nullable().describe('ISO 8601.');

export const schemaTarget = z.enum(['boot2', 'boot3', 'boot4']);
/** The set of tables for one version of Spring Boot. */
export type SchemaTarget = z.infer<typeof schemaTarget>;

export const BATCH_STATUSES = [
  'STARTING',
  'STARTED',
  'STOPPING',
  'STOPPED',
  'COMPLETED',
  'FAILED',
  'ABANDONED',
  'UNKNOWN',
] as const;
const batchStatus = z.enum(BATCH_STATUSES);
/** Where a job or a step stands. */
export type BatchStatus = z.infer<typeof batchStatus>;

/** An empty parameter counts as absent, as SCDF's clients send them. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => value || undefined, schema.optional());
const id = z.coerce.number().int().min(0);
const localTime = z
  .string()
  .transform((text) => text.replace(',', '.'))
  .pipe(
    z.union([z.iso.datetime({ local: true }), z.iso.date()], 'expected a time such as 2027-01-31T08:00:00'),
  )
  .transform((text) => text.replace('T', ' ').replace('Z', ''));

export const inTarget = z.object({
  schemaTarget: optional(schemaTarget).describe('Needed only if two versions of Spring Boot have this id.'),
});

export const jobExecutionFilter = z.object({
  name: optional(z.string()).describe("A job's name, in which `%` is any text."),
  status: optional(z.string().toUpperCase().pipe(batchStatus)),
  jobInstanceId: optional(id),
  taskExecutionId: optional(id),
  fromDate: optional(localTime).describe("The earliest start, by the job's own clock."),
  toDate: optional(localTime).describe('The latest start.'),
  schemaTarget: optional(schemaTarget),
});
/** Which job executions to list. */
export type JobExecutionFilter = z.output<typeof jobExecutionFilter>;

const outcome = z.object({
  id: z.number(),
  version: z.number(),
  status: batchStatus,
  startTime: time,
  endTime: time,
  lastUpdated: time,
  exitStatus: z.object({ exitCode: z.string(), exitDescription: z.string() }),
  executionContext: z.looseObject({}).describe('Always empty.'),
});

const perCount = <Schema extends z.ZodType>(schema: Schema) => ({
  commitCount: schema,
  rollbackCount: schema,
  readCount: schema,
  writeCount: schema,
  filterCount: schema,
  readSkipCount: schema,
  writeSkipCount: schema,
  processSkipCount: schema,
});

const stepExecution = outcome
  .extend({ stepName: z.string(), ...perCount(z.number()), skipCount: z.number() })
  .meta({ id: 'StepExecution' });
/** One execution of a job's step, with its counts. */
export type StepExecution = z.infer<typeof stepExecution>;

export const stepExecutionResource = z.object({
  jobExecutionId: z.number(),
  stepExecution,
  stepType: z.string().describe('Always empty.'),
  schemaTarget,
  _links: links,
});
/** A step's execution with the id of its job's. */
export type StepExecutionResource = z.infer<typeof stepExecutionResource>;

const statistics = z
  .object({
    count: z.number(),
    min: z.number(),
    max: z.number(),
    mean: z.number(),
    standardDeviation: z.number(),
  })
  .meta({ id: 'CumulativeHistory' });

export const stepProgress = z.object({
  stepExecution,
  stepExecutionHistory: z.object({
    stepName: z.string(),
    count: z.number(),
    ...perCount(statistics),
    duration: statistics,
    durationPerRead: statistics,
  }),
  percentageComplete: z.number().describe('From 0 to 1, guessed from how long the step took before.'),
  finished: z.boolean(),
  duration: z.number().describe('In milliseconds.'),
  _links: links,
});
/** A step's execution beside the step's earlier ones. */
export type StepProgress = z.infer<typeof stepProgress>;

export const thinJobExecution = z
  .object({
    executionId: z.number(),
    jobId: z.number().describe('The same as `instanceId`.'),
    instanceId: z.number(),
    taskExecutionId: z.number().describe("0 unless that is in this server's history."),
    name: z.string(),
    status: batchStatus,
    stepExecutionCount: z.number(),
    startDateTime: time,
    startDate: z.string(),
    startTime: z.string(),
    duration: z.string(),
    timeZone: z.string(),
    jobParameters: z.record(z.string(), z.string()),
    jobParametersString: z.string(),
    restartable: z.boolean(),
    stoppable: z.boolean(),
    abandonable: z.boolean(),
    defined: z.boolean(),
    schemaTarget,
    _links: links,
  })
  .meta({ id: 'JobExecutionThin' });
/** A job's execution without its steps. */
export type ThinJobExecution = z.infer<typeof thinJobExecution>;

const jobParameter = z.object({
  type: z.enum(['STRING', 'DATE', 'LONG', 'DOUBLE']),
  value: z.string(),
  identifying: z.boolean(),
});
/** The value of one of a job's parameters. */
export type JobParameter = z.infer<typeof jobParameter>;

export const jobExecution = thinJobExecution
  .extend({
    jobExecution: outcome.extend({
      createTime: time,
      jobInstance: z.object({ id: z.number(), jobName: z.string() }),
      jobParameters: z.object({ parameters: z.record(z.string(), jobParameter) }),
      stepExecutions: z.array(stepExecution),
    }),
  })
  .meta({ id: 'JobExecution' });
/** One execution of a Spring Batch job, with its steps. */
export type JobExecution = z.infer<typeof jobExecution>;

export const jobInstance = z
  .object({
    jobName: z.string(),
    jobInstanceId: z.number(),
    jobExecutions: z.array(jobExecution),
    _links: links,
  })
  .meta({ id: 'JobInstance' });
/** A job with one set of parameters, and its executions. */
export type JobInstance = z.infer<typeof jobInstance>;
