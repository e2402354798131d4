import type { Page } from './hal.ts';
import { type Http, path } from './http.ts';
import type { JobExecution, JobExecutionFilter, SchemaTarget, ThinJobExecution } from './schemas/jobs.ts';
import type { Launched } from './schemas/tasks.ts';

export function jobsClient(http: Http) {
  const execution = (id: number) => path`/jobs/executions/${id}`;
  return {
    /** One page of Spring Batch's job executions, the newest first. */
    async executions(query: JobExecutionFilter & { page?: number; size?: number } = {}) {
      type Found = Page<'jobExecutionThin', ThinJobExecution>;
      const { _embedded, page } = await http.json<Found>('GET', '/jobs/thinexecutions', { query });
      return { items: _embedded?.jobExecutionThinResourceList ?? [], page };
    },
    execution: (id: number, schemaTarget?: SchemaTarget) =>
      http.json<JobExecution>('GET', execution(id), { query: { schemaTarget } }),
    /** Restarts the job's run. The job goes on at the step that did not complete. */
    restart: (id: number, schemaTarget?: SchemaTarget) =>
      http.json<Launched>('PUT', execution(id), { query: { restart: true, schemaTarget } }),
    /** The job ends after its current chunk. */
    stop: (id: number, schemaTarget?: SchemaTarget) =>
      http.send('PUT', execution(id), { query: { stop: true, schemaTarget } }),
  };
}
