import { setImmediate } from 'node:timers/promises';
import { delayAfter, sleep } from '../../core/retry.ts';
import type { Subscription } from '../../core/delivery.ts';
import { describeError } from '../../core/diagnostic.ts';
import { type AppMetric, zeroCounters } from '../process/control.ts';
import type { Logger } from '../../core/logger.ts';

/** Tags come from messages, so their number must be bounded. */
const MAX_METRIC_SERIES = 10_000;
const MAX_ERROR_LENGTH = 2000;
const APP_PROBLEM = 'the app';

/** Thrown out of a wait when the stage stops. What was being handled stays unacknowledged. */
export class Interrupted extends Error {}

/** What a stage counts and what it waits for: the same for every app. */
export class Telemetry {
  readonly log: Logger;
  readonly counters = zeroCounters();
  inFlight = 0;
  unhandled = 0;
  /** The inputs, while the stage reads them. */
  subscriptions: Subscription[] = [];
  atLeastOnce: string | undefined;
  readonly #metrics = new Map<string, AppMetric>();
  readonly #waits = new Map<string, string>();

  constructor(log: Logger) {
    this.log = log;
  }

  get metrics(): AppMetric[] {
    return [...this.#metrics.values()];
  }

  get waitingFor(): string | undefined {
    return this.#waits.size > 0 ? [...this.#waits.values()].join(' ') : undefined;
  }

  /** Counts one call of a handler as it goes, since a slow app may take minutes over its messages. */
  countProgress(): (given: number, finished: number) => void {
    let [lastGiven, lastFinished, lastTime] = [0, 0, performance.now()];
    return (given, finished) => {
      const time = performance.now();
      this.counters.received += given - lastGiven;
      this.counters.handlingSeconds += (time - lastTime) / 1000;
      this.unhandled -= finished - lastFinished;
      lastGiven = given;
      lastFinished = finished;
      lastTime = time;
    };
  }

  waitOf(subject: string): string | undefined {
    return this.#waits.get(subject);
  }

  /** Says why the stage waits for something, or with no reason that it no longer does. Logs only changes. */
  setWait(subject: string, reason: string | undefined): void {
    if (reason === undefined) {
      if (this.#waits.delete(subject)) this.log.info(`No longer waiting for ${subject}.`);
      return;
    }
    if (!this.#waits.has(subject)) this.log.warn(`Waiting for ${subject}: ${reason}`);
    this.#waits.set(subject, this.log.redact(reason));
  }

  /** What the app itself reports. It shows beside the waits, and the app does its own logging. */
  setProblem(text: string | undefined): void {
    if (text === undefined) this.#waits.delete(APP_PROBLEM);
    else this.#waits.set(APP_PROBLEM, this.describe(text));
  }

  describe(error: unknown): string {
    return this.log.redact(describeError(error)).slice(0, MAX_ERROR_LENGTH);
  }

  /** Repeats the action for as long as it fails in a way that `isTemporary`, and shows the wait meanwhile. */
  async retry<T>(
    subject: string,
    signal: AbortSignal,
    action: () => T | Promise<T>,
    isTemporary: (error: unknown) => boolean = () => true,
  ): Promise<T> {
    try {
      for (let failures = 1; ; failures++) {
        try {
          return await action();
        } catch (error) {
          if (!isTemporary(error)) throw error;
          if (signal.aborted) throw new Interrupted();
          this.setWait(subject, this.describe(error));
          await sleep(delayAfter(failures), signal);
        }
      }
    } finally {
      this.setWait(subject, undefined);
    }
  }

  /** Past the limit, new tag values share one series, so that totals stay right. */
  metric(kind: AppMetric['kind'], name: string, tags?: Record<string, string>): AppMetric {
    const id = tags ? JSON.stringify([name, tags]) : name;
    let metric = this.#metrics.get(id);
    if (metric) return metric;
    if (this.#metrics.size >= MAX_METRIC_SERIES && name !== 'overflow') return this.metric(kind, 'overflow');
    this.#metrics.set(id, (metric = { name, kind, tags: { ...tags }, value: 0 }));
    return metric;
  }
}

/** Lets timers and sockets run, so that a busy stage still answers and keeps its heartbeat. */
export const yieldToEventLoop: () => Promise<void> = setImmediate;
