// Starts, watches and stops task attempts on one platform, in the background so that the engine never waits.

import { sleep } from '../../../core/retry.ts';
import type { Deployer, WorkloadId, WorkloadState } from '../../../deploy/deployer.ts';
import { describeError, DiagnosticError } from '../../../core/diagnostic.ts';
import type { ServerContext } from '../../context.ts';
import { STOP_GRACE_MS } from '../context.ts';
import { EXIT_CODES, type Observation } from './decide.ts';
import { LOG_LINES, logReader, type Output } from './report.ts';
import { finishAttempt, type Recorded, usesTaskDatabase } from '../spring/attempts.ts';
import { type Run, stepOf } from './runs.ts';
import type { Attempt, Visit } from './state.ts';
import { workloadId, workloadOf } from './workload.ts';

/** How long to retry when a platform refuses to start an attempt or to return its log. */
const PLATFORM_TIMEOUT_MS = 60_000;
const START_AGAIN_MS = 1000;
/** Tidying up after a step must not delay the start of the next. */
const REMOVAL_DELAY_MS = 100;

export const CALLBACK_PREFIX = 'callback';

export interface Live {
  visit: Visit;
  attempt: Attempt;
}

/**
 * This server's in-memory notes on an attempt. A crash loses at most the log of an attempt that was being stopped.
 */
interface AttemptTracker {
  busy?: boolean;
  startedAt?: number;
  failingSince?: number;
  unreadSince?: number;
  refusal?: { error: string; permanent: boolean };
  /** Set once it has been halted. */
  log?: string;
  /** Set once the task database was read after its end. */
  recorded?: Recorded;
}

export class Workloads {
  readonly place: string | undefined;
  readonly #deployer: Deployer;
  readonly #server: ServerContext;
  readonly #wake: () => void;
  readonly #trackers = new Map<string, AttemptTracker>();
  readonly #pending = new Set<Promise<unknown>>();
  #listed = new Map<string, WorkloadState>();

  constructor(deployer: Deployer, server: ServerContext, wake: () => void) {
    this.place = deployer.place;
    this.#deployer = deployer;
    this.#server = server;
    this.#wake = wake;
    deployer.onChange(wake);
  }

  async refresh(): Promise<void> {
    const tasks = (await this.#deployer.list()).filter(
      ({ id }) => id.kind === 'task' && !id.revision.startsWith(CALLBACK_PREFIX),
    );
    this.#listed = new Map(tasks.map((state) => [state.id.revision, state]));
  }

  #trackerOf(id: WorkloadId): AttemptTracker {
    if (!this.#trackers.has(id.revision)) this.#trackers.set(id.revision, {});
    return this.#trackers.get(id.revision)!;
  }

  #inBackground(id: WorkloadId, work: (tracker: AttemptTracker) => Promise<void>): void {
    const tracker = this.#trackerOf(id);
    if (tracker.busy || !this.#server.leadership.isLeader) return;
    tracker.busy = true;
    const done = work(tracker)
      .then(this.#wake, (error: unknown) =>
        this.#server.log.warn({ ...id, err: error }, 'The platform or the task database does not answer'),
      )
      .finally(() => {
        tracker.busy = false;
        this.#pending.delete(done);
      });
    this.#pending.add(done);
  }

  async observe(run: Run, { visit, attempt }: Live): Promise<{ observation: Observation; output?: Output }> {
    const id = workloadId(run, visit.label, attempt.serial);
    const tracker = this.#trackerOf(id);
    const state = this.#listed.get(id.revision);
    const reader = () => logReader(run, visit.label, this.#server);
    if (tracker.busy) return { observation: { kind: 'busy' } };
    const isGone = tracker.log !== undefined || state?.phase === 'exited';
    if (
      isGone &&
      !tracker.recorded &&
      this.#server.settings.taskDatabase &&
      stepOf(run, visit.label).app.foreign
    ) {
      this.#readRecords(id, run, visit);
      return { observation: { kind: 'busy' } };
    }
    if (tracker.log !== undefined)
      return { observation: { kind: 'absent' }, output: (await reader()).halted(tracker.log) };
    if (!state && tracker.refusal) {
      const { error, permanent } = tracker.refusal;
      const exitCode = permanent ? 1 : EXIT_CODES.unknown;
      return { observation: { kind: 'ended', exitCode, error: (await reader()).brief(error), permanent } };
    }
    // The workload never ran, for example because its image could not be pulled.
    if (state?.phase === 'crashed') return (await reader()).ended('', { reason: state.reason });
    if (state?.phase !== 'exited') return { observation: { kind: state?.phase ?? 'absent' } };
    const log = await this.#deployer.logs(id, LOG_LINES).catch((error: unknown) => {
      if (Date.now() - (tracker.failingSince ??= Date.now()) < PLATFORM_TIMEOUT_MS) throw error;
      return `[The log could not be read: ${describeError(error)}]\n`;
    });
    return (await reader()).ended(log, state, tracker.recorded);
  }

  /** If the task database stays down, the attempt ends by its exit code and its log alone. */
  #readRecords(id: WorkloadId, run: Run, { label, executionId = run.id }: Visit): void {
    this.#inBackground(id, async (tracker) => {
      const status = tracker.log === undefined ? 'FAILED' : 'STOPPED';
      tracker.recorded = await finishAttempt(executionId, status, this.#server).catch(
        async (error: unknown) => {
          const mayWait = Date.now() - (tracker.unreadSince ??= Date.now()) < PLATFORM_TIMEOUT_MS;
          if (mayWait && (await usesTaskDatabase(run, label, this.#server))) throw error;
          return {};
        },
      );
    });
  }

  start(run: Run, { visit, attempt }: Live): void {
    const id = workloadId(run, visit.label, attempt.serial);
    if (Date.now() - (this.#trackerOf(id).startedAt ?? 0) < START_AGAIN_MS) return;
    this.#inBackground(id, async (tracker) => {
      try {
        const details = { attempt: visit.attempts.length, executionId: visit.executionId };
        const workload = await workloadOf(run, id, details, this.#server);
        if (this.#server.leadership.isLeader) await this.#deployer.start(workload);
      } catch (error) {
        const permanent = error instanceof DiagnosticError;
        if (permanent || Date.now() - (tracker.failingSince ??= Date.now()) > PLATFORM_TIMEOUT_MS)
          tracker.refusal = { error: `It could not be started. ${describeError(error)}`, permanent };
        else this.#server.log.warn({ ...id, err: error }, 'A step could not be started yet');
      }
      tracker.startedAt = Date.now();
    });
  }

  /** Removing a workload removes its log, so that is read before and during the removal. */
  halt(run: Run, { visit, attempt }: Live): void {
    const id = workloadId(run, visit.label, attempt.serial);
    this.#inBackground(id, async (tracker) => {
      const before = await this.#deployer.logs(id, LOG_LINES).catch(() => '');
      const removed = new AbortController();
      let followed = '';
      const follow = async () => {
        for await (const text of this.#deployer.followLogs(id, LOG_LINES, removed.signal))
          followed = (followed + text).slice(-Math.max(before.length, 1024 ** 2) * 2);
      };
      follow().catch(() => {});
      await this.#deployer.remove(id, STOP_GRACE_MS).finally(() => removed.abort());
      tracker.log = followed.length > before.length ? followed : before;
    });
  }

  /** Removes the workloads of attempts whose outcome is already stored. */
  keepOnly(live: readonly WorkloadId[]): void {
    const kept = new Set(live.map(({ revision }) => revision));
    for (const [revision, { busy }] of this.#trackers)
      if (!busy && !kept.has(revision)) this.#trackers.delete(revision);
    for (const { id } of this.#listed.values()) {
      if (kept.has(id.revision)) continue;
      this.#inBackground(id, async () => {
        await sleep(REMOVAL_DELAY_MS, this.#server.closing);
        await this.#deployer.remove(id, STOP_GRACE_MS);
      });
    }
  }

  /** Resolves once no start or removal is under way. */
  async settled(): Promise<void> {
    await Promise.all(this.#pending);
  }
}
