// What the log holds. Times are ISO 8601.

export type JobStatus = 'RUNNING' | 'SUCCESS' | 'FAILURE';

export interface Job {
  jobId: number;
  workflow: string;
  name: string;
  status: JobStatus;
  rangeStart: string | null;
  rangeEnd: string | null;
  refresh: boolean;
  startTime: string;
  endTime: string | null;
  error: string | null;
  loadType: string;
  logDrivenType: string | null;
  project: string | null;
  file: string;
  executionId: number | null;
  upstreamJobId: number | null;
}

export interface StepRecord {
  step: string;
  status: JobStatus | 'SKIPPED';
  source: string;
  target: string;
  sourceCount: number | null;
  targetCount: number | null;
  rejectedCount: number;
  startTime: string;
  endTime: string | null;
  note: string | null;
  error: string | null;
  /** Stored just before the commit of a write that must not be repeated. See `Receipts`. */
  receipt: string | null;
}

export interface Finding {
  step: string;
  column: string;
  rule: string;
  level: 'error' | 'warn';
  count: number;
  ids: (string | null)[];
}

export interface Rejected {
  step: string;
  id: string | null;
  reasons: string;
  row: string;
}

/** Where a job ran, if not in Millrace's own process. */
export interface Cluster {
  /** Without its token. */
  address: string;
  uiUrl: string | null;
  session: string;
}

export interface JobDetails extends Job {
  cluster: Cluster | null;
  steps: StepRecord[];
  findings: Finding[];
}
