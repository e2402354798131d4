import * as z from 'zod';

const time = z.string().describe('ISO 8601.');
const jobStatus = z.enum(['RUNNING', 'SUCCESS', 'FAILURE']);

export const workflowJob = z
  .object({
    jobId: z.number(),
    workflow: z.string(),
    name: z.string(),
    status: jobStatus,
    rangeStart: z.string().nullable().describe('A time or an id.'),
    rangeEnd: z.string().nullable(),
    refresh: z.boolean().describe('It loaded a range again, and did not move the position.'),
    startTime: time,
    endTime: time.nullable(),
    error: z.string().nullable(),
    loadType: z.string(),
    logDrivenType: z.string().nullable(),
    project: z.string().nullable(),
    file: z.string(),
    executionId: z.number().nullable().describe('The task execution that ran it.'),
  })
  .meta({ id: 'WorkflowJob' });
/** One run of a SQL workflow. */
export type WorkflowJob = z.infer<typeof workflowJob>;

const workflowStep = z.object({
  step: z.string(),
  status: z.enum([...jobStatus.options, 'SKIPPED']),
  source: z.string(),
  target: z.string(),
  sourceCount: z.number().nullable(),
  targetCount: z.number().nullable(),
  rejectedCount: z.number().describe('Rows that quality rules kept out of the target.'),
  startTime: time,
  endTime: time.nullable(),
  note: z
    .string()
    .nullable()
    .describe('Why it was skipped or ended the job early, or how far it is on Spark.'),
  error: z.string().nullable(),
});

const qualityFinding = z.object({
  step: z.string(),
  column: z.string(),
  rule: z.string(),
  level: z.enum(['error', 'warn']),
  count: z.number(),
  ids: z.array(z.string().nullable()).describe('The first `topN` of them.'),
});
/** What one quality rule found in a job. */
export type QualityFinding = z.infer<typeof qualityFinding>;

export const workflowJobDetails = workflowJob
  .extend({
    cluster: z
      .object({ address: z.string(), uiUrl: z.string().nullable().describe("The job's page in Spark's UI.") })
      .nullish()
      .describe('The Spark cluster that ran it, if any.'),
    steps: z.array(workflowStep),
    findings: z.array(qualityFinding),
  })
  .meta({ id: 'WorkflowJobDetails' });
/** A workflow's job with its steps and quality findings. */
export type WorkflowJobDetails = z.infer<typeof workflowJobDetails>;

export const rejectedRow = z.object({
  step: z.string(),
  id: z.string().nullable(),
  reasons: z.string().describe('The columns and rules that it broke.'),
  row: z.string().describe('JSON text, so that long numbers stay exact.'),
});
/** A row that a quality rule kept out of its target. */
export type RejectedRow = z.infer<typeof rejectedRow>;

export const workflowSummary = z
  .object({ name: z.string(), jobs: z.number(), lastJob: workflowJob })
  .meta({ id: 'Workflow' });
/** A workflow with its last job. */
export type WorkflowSummary = z.infer<typeof workflowSummary>;

export const jobFilter = z.object({
  workflow: z.string().optional(),
  status: jobStatus.optional(),
  executionId: z.coerce.number().int().optional().describe('Only the jobs of this task execution.'),
});
/** Filters for the list of workflow jobs. */
export type JobFilter = z.infer<typeof jobFilter>;
