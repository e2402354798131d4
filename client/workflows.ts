import type { Page } from './hal.ts';
import { type Http, path } from './http.ts';
import type {
  JobFilter,
  RejectedRow,
  WorkflowJob,
  WorkflowJobDetails,
  WorkflowSummary,
} from './schemas/workflows.ts';

type Paging = { page?: number; size?: number };

export function workflowsClient(http: Http) {
  return {
    /** Every workflow that has run. */
    list: () => http.all<WorkflowSummary>('/workflows', 'workflow'),
    /** One page, newest first. */
    jobs: (query: JobFilter & Paging = {}) =>
      http.json<Page<'workflowJob', WorkflowJob>>('GET', '/workflows/jobs', { query }),
    job: (id: number) => http.json<WorkflowJobDetails>('GET', path`/workflows/jobs/${id}`),
    rejected: (id: number, query: Paging = {}) =>
      http.json<Page<'rejectedRow', RejectedRow>>('GET', path`/workflows/jobs/${id}/rejected`, { query }),
  };
}
