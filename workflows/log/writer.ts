// Writes the log for one run. The same database session holds the lock on the workflow. So a crash releases the lock,
// and a run that has lost the lock can no longer write the log.
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { literal, nested } from '../../dsl/sql.ts';
import { describeSqlAddress, parseSqlUrl, type SqlAddress } from '../../connectors/sql/url.ts';
import { type WorkflowDatabase, inTransaction } from '../databases/database.ts';
import { openDatabase } from '../databases/open.ts';
import type { Engine } from '../engines/engine.ts';
import { problem } from '../problem.ts';
import type { Checked } from '../quality.ts';
import { CRASHED, LogReader, workflowLock } from './reader.ts';
import type { Cluster, Job, StepRecord } from './records.ts';
import { checkVersion, CLUSTERS, createTables, FINDINGS, JOBS, REJECTED, STEPS } from './tables.ts';

/** A database takes a moment to notice that a killed run's connection has closed. */
const LOCK_WAIT_MS = 1000;
const RETRY_MS = 50;
/** Keeps the session from being closed as idle during a long step. */
const HEARTBEAT_MS = 60_000;
const LAST_ID = {
  postgres: 'lastval()',
  mysql: 'last_insert_id()',
  sqlite: 'last_insert_rowid()',
  duckdb: '',
};

async function ensureTables(address: SqlAddress, database: WorkflowDatabase): Promise<void> {
  if (await checkVersion(database)) return;
  const creator = await openDatabase(address);
  try {
    while (!(await creator.tryLock('millrace workflow log'))) await sleep(RETRY_MS);
    if (!(await checkVersion(creator))) await createTables(creator);
  } finally {
    await creator.close();
  }
}

export class LogWriter extends LogReader {
  readonly #heartbeat = setInterval(
    () => this.database.rows('select 1').catch(() => {}),
    HEARTBEAT_MS,
  ).unref();

  /** Identifies the log's database, without its password. */
  readonly location: string;

  private constructor(database: WorkflowDatabase, address: SqlAddress) {
    super(database);
    this.location = address.kind === 'sqlite' ? resolve(address.file) : describeSqlAddress(address);
  }

  /** Locks the workflow, and marks the jobs that a crashed run left as failed. Rejects while another run has the lock. */
  static async open(url: string, workflow: string): Promise<LogWriter> {
    const address = parseSqlUrl(url);
    if (address.kind === 'sqlite') {
      // The log holds rejected rows, so only its owner may read it.
      mkdirSync(dirname(address.file), { recursive: true, mode: 0o700 });
      closeSync(openSync(address.file, 'a', 0o600));
    }
    const log = new LogWriter(await openDatabase(address), address);
    try {
      await ensureTables(address, log.database);
      for (let waited = 0; !(await log.database.tryLock(workflowLock(workflow))); waited += RETRY_MS) {
        if (waited >= LOCK_WAIT_MS)
          throw problem(
            'already-running',
            `The workflow ${workflow} is already running.`,
            'Wait for that run to end.',
          );
        await sleep(RETRY_MS);
      }
      for (const { jobId } of await log.findJobs({ workflow, status: 'RUNNING' }, '')) {
        await STEPS.update(log.database, { jobId, status: 'RUNNING' }, CRASHED);
        await log.changeJob(jobId, CRASHED);
      }
      return log;
    } catch (error) {
      await log.close();
      throw error;
    }
  }

  async addJob(job: Omit<Job, 'jobId'>): Promise<Job> {
    await JOBS.insert(this.database, job);
    return {
      ...job,
      jobId: Number((await this.database.rows(`select ${LAST_ID[this.database.dialect]}`))[0]![0]),
    };
  }

  changeJob(jobId: number, changes: Partial<Job>): Promise<void> {
    return JOBS.update(this.database, { jobId }, changes);
  }

  /** The session of the workflow's last job on a cluster, if that job failed. */
  async failedSession(workflow: string): Promise<string | undefined> {
    const { database } = this;
    if (!(await database.describe(CLUSTERS.name))) return undefined;
    const [[session, status] = []] = await database.rows(
      `select session_id, status from ${CLUSTERS.name} join ${JOBS.name} using (job_id)
       where ${JOBS.where({ workflow }, database.dialect)} order by job_id desc limit 1`,
    );
    return status === 'FAILURE' ? session! : undefined;
  }

  async addCluster(jobId: number, cluster: Cluster): Promise<void> {
    const { database } = this;
    // Of two runs that create the table at once, PostgreSQL fails one.
    if (!(await database.describe(CLUSTERS.name)))
      await database.execute(CLUSTERS.create(database.dialect, 'job_id')).catch(async (error: unknown) => {
        if (!(await database.describe(CLUSTERS.name))) throw error;
      });
    await CLUSTERS.insert(database, { ...cluster, jobId });
  }

  addStep(jobId: number, position: number, step: StepRecord): Promise<void> {
    return STEPS.insert(this.database, { ...step, jobId, position });
  }

  changeStep(jobId: number, step: string, changes: Partial<StepRecord>): Promise<void> {
    return STEPS.update(this.database, { jobId, step }, changes);
  }

  /** Replaces what an earlier attempt of the step stored. */
  async setQuality(
    jobId: number,
    step: string,
    { findings, rejected, rejectedCount, sampleSize }: Checked,
    engine: Engine,
  ): Promise<void> {
    const { database } = this;
    const rows = `select ${jobId} as job_id, ${literal(step)} as step_id, * from ${nested(rejected)}`;
    const sample =
      rejectedCount > 0 && !engine.local
        ? await engine.rows(`select * from ${nested(rejected)} order by row_no limit ${sampleSize}`)
        : [];
    await inTransaction(database, async () => {
      for (const table of [FINDINGS, REJECTED])
        await database.execute(
          `delete from ${table.name} where ${table.where({ jobId, step }, database.dialect)}`,
        );
      for (const [position, finding] of findings.entries())
        await FINDINGS.insert(database, { ...finding, jobId, step, position });
      if (rejectedCount > 0) await engine.local?.load(database, REJECTED.name, rows);
      for (const [position, [id, reasons, row]] of sample.entries())
        await REJECTED.insert(database, { jobId, step, position, id, reasons: reasons!, row: row! });
    });
  }

  close(): Promise<void> {
    clearInterval(this.#heartbeat);
    return this.database.close();
  }
}
