// Reads the log, for the CLI, the API and the planning of ranges.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseSqlUrl } from '../../connectors/sql/url.ts';
import { literal } from '../../dsl/sql.ts';
import type { WorkflowDatabase } from '../databases/database.ts';
import { openDatabase } from '../databases/open.ts';
import { problem } from '../problem.ts';
import type { Job, JobDetails, Rejected, StepRecord } from './records.ts';
import { checkVersion, CLUSTERS, createTables, FINDINGS, JOBS, REJECTED, STEPS } from './tables.ts';

export interface Paging {
  page: number;
  size: number;
}

/** Where the log is unless a URL names another place. */
export const defaultLogUrl = (dataDir: string) => `sqlite:${join(dataDir, 'workflows.db')}`;

/** The name of the lock that a run of this workflow holds in the log's database. */
export const workflowLock = (workflow: string) => `millrace workflow ${workflow}`;

export const CRASHED = {
  status: 'FAILURE',
  error: 'The run was killed, or lost its connection to the log.',
} as const;

const limit = ({ page, size }: Paging) => `limit ${size} offset ${page * size}`;

export class LogReader {
  protected readonly database: WorkflowDatabase;
  /** The jobs that the log has as running, though their run has died. They are reported as failed. */
  #crashed: number[] = [];

  constructor(database: WorkflowDatabase) {
    this.database = database;
  }

  /** A run holds its workflow's lock from before a job starts until after it ends, unless it dies. */
  async findCrashedJobs(): Promise<void> {
    for (const { jobId, workflow } of await JOBS.select(this.database, { status: 'RUNNING' }, ''))
      if (!(await this.database.isLocked(workflowLock(workflow)))) this.#crashed.push(jobId);
  }

  /** The status is looked at again, since the job may have ended in good order just before its lock was tested. */
  #withCrash<Item extends Job | StepRecord>(item: Item, jobId: number): Item {
    return item.status === 'RUNNING' && this.#crashed.includes(jobId) ? { ...item, ...CRASHED } : item;
  }

  /** Splits a filter into its plain fields and a condition on the status that takes crashes into account. */
  #filterOf({ status, ...fields }: Partial<Job>): [Partial<Job>, string] {
    const hasCrashed = `status = 'RUNNING' and job_id in (${[0, ...this.#crashed].join()})`;
    return [
      fields,
      status ? `and case when ${hasCrashed} then 'FAILURE' else status end = ${literal(status)}` : '',
    ];
  }

  /** `rest` is SQL that follows the conditions. */
  async findJobs(where: Partial<Job>, rest: string): Promise<Job[]> {
    const [fields, condition] = this.#filterOf(where);
    const jobs = await JOBS.select(this.database, fields, `${condition} ${rest}`);
    return jobs.map((job) => this.#withCrash(job, job.jobId));
  }

  async workflows(): Promise<{ name: string; jobs: number; lastJob: Job }[]> {
    const counts = new Map(
      (
        await this.database.rows(`select workflow_name, count(*) from ${JOBS.name} group by workflow_name`)
      ).map(([name, jobs]) => [name, Number(jobs)]),
    );
    const latest = await this.findJobs(
      {},
      `and job_id in (select max(job_id) from ${JOBS.name} group by workflow_name) order by workflow_name`,
    );
    return latest.map((lastJob) => ({
      name: lastJob.workflow,
      jobs: counts.get(lastJob.workflow) ?? 1,
      lastJob,
    }));
  }

  /** Newest first. */
  async jobs(where: Partial<Job>, paging: Paging): Promise<{ items: Job[]; total: number }> {
    return {
      items: await this.findJobs(where, `order by job_id desc ${limit(paging)}`),
      total: await JOBS.count(this.database, ...this.#filterOf(where)),
    };
  }

  async #find(jobId: number): Promise<Job> {
    const [job] = await this.findJobs({ jobId }, '');
    if (job) return job;
    throw problem('unknown-job', `There is no job ${jobId}.`, 'List them with `millrace workflow jobs`.');
  }

  async job(jobId: number): Promise<JobDetails> {
    const job = await this.#find(jobId);
    const steps = await STEPS.select(this.database, { jobId }, 'order by step_no');
    const findings = await FINDINGS.select(this.database, { jobId }, 'order by step_id, finding_no');
    const [cluster = null] = (await this.database.describe(CLUSTERS.name))
      ? await CLUSTERS.select(this.database, { jobId }, '')
      : [];
    return { ...job, cluster, steps: steps.map((step) => this.#withCrash(step, jobId)), findings };
  }

  async rejected(jobId: number, paging: Paging): Promise<{ items: Rejected[]; total: number }> {
    await this.#find(jobId);
    const items = await REJECTED.select(
      this.database,
      { jobId },
      `order by step_id, row_no ${limit(paging)}`,
    );
    return { items, total: await REJECTED.count(this.database, { jobId }) };
  }
}

async function emptyLog(): Promise<WorkflowDatabase> {
  const database = await openDatabase({ kind: 'sqlite', file: ':memory:' });
  await createTables(database);
  return database;
}

/** Changes nothing: a log that does not exist yet reads as an empty one. */
export async function readLog<Result>(
  url: string,
  read: (log: LogReader) => Promise<Result>,
): Promise<Result> {
  const address = parseSqlUrl(url);
  let database =
    address.kind === 'sqlite' && !existsSync(address.file) ? await emptyLog() : await openDatabase(address);
  try {
    if (!(await checkVersion(database))) {
      await database.close();
      database = await emptyLog();
    }
    const log = new LogReader(database);
    await log.findCrashedJobs();
    return await read(log);
  } finally {
    await database.close();
  }
}
