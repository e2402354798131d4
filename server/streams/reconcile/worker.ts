import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../../core/retry.ts';
import { describeError } from '../../../core/diagnostic.ts';
import type { Group } from '../../../core/link.ts';
import { inputsOf } from '../../../plan/spec.ts';
import { isDatabaseDown } from '../../store/outage.ts';
import { BrokerDown } from '../broker.ts';
import type { StreamContext } from '../context.ts';
import { decide } from './decide.ts';
import { type ChangeProgress, perform, Waiting } from './effects.ts';
import type { Obstacle, StreamRecord } from '../releases/intent.ts';
import { observe } from './observe.ts';
import { type Action, inputKey, type Instance, isDrained, isRetiring, type Observation } from './step.ts';
import { amend } from '../releases/transitions.ts';
import { INTERIM_VERSION } from '../releases/interim.ts';
import { instanceKey, stageOf } from '../releases/topology.ts';

const MIN_POLL_MS = 20;
const MAX_POLL_MS = 1000;

/** A name for the change in progress. When the name changes, the timeout starts again. */
function changeOf({ intent }: StreamRecord, suspending: boolean): string {
  if (suspending || intent.stopping) return 'stop';
  if (intent.purge) return 'purge';
  if (intent.cleanup && !intent.previous) return 'cleanup';
  if (intent.rewinding) return 'rewind';
  if (intent.interim) return `interim ${intent.current?.version}`;
  if (intent.misdirected) return 'dead-letter';
  if (intent.previous) return `handover ${intent.current?.version}`;
  return `run ${intent.current?.version} ${intent.next?.version}`;
}

/** A number that grows while the instance restores, divides or sends on its state, which may take any time. */
function stateProgress(instance: Instance): number {
  const { state, counters } = instance.status ?? {};
  if (state?.isRestoring) return state.restoredBytes;
  return counters && isRetiring(instance) ? (state?.restoredBytes ?? 0) + counters.sent + counters.failed : 0;
}

const newChange = (name: string) => ({
  name,
  since: Date.now(),
  refusedAt: new Map<string, number>(),
  drained: new Map<string, Group>(),
  /** The most that each instance has reported, so that one which starts over does not count as getting on. */
  progress: new Map<string, number>(),
});

/** Takes one stream's reconciling steps, one at a time, for one term of leadership. */
export class Worker {
  readonly #name: string;
  readonly #context: StreamContext;
  readonly #term: AbortSignal;
  #running: Promise<void> | undefined;
  #woken = new AbortController();
  #suspending = false;
  /** The release that this worker has provisioned. After a restart it is simply done again. */
  #provisioned: number | undefined;
  #change = newChange('');

  constructor(name: string, context: StreamContext, term: AbortSignal) {
    this.#name = name;
    this.#context = context;
    this.#term = term;
  }

  /** Resolves when the stream has settled or the term has ended. */
  wake(): Promise<void> {
    this.#woken.abort();
    return (this.#running ??= this.#run());
  }

  /** Drains and stops the instances, and leaves the intent as it is. */
  suspend(): Promise<void> {
    this.#suspending = true;
    return this.wake();
  }

  get isIdle(): boolean {
    return this.#running === undefined;
  }

  async #run(): Promise<void> {
    let wokenAt = Date.now();
    for (;;) {
      await setImmediate();
      if (this.#term.aborted) break;
      const { signal } = (this.#woken = new AbortController());
      const settled = await this.#step().catch((error: unknown) => {
        this.#context.server.log.warn({ stream: this.#name, err: error }, 'A reconciling step failed');
        wokenAt = 0;
        return false;
      });
      if (settled && !signal.aborted) break;
      // Poll quickly at first, since a process usually starts at once, and less often the longer the wait lasts.
      await sleep(Math.min(MAX_POLL_MS, Math.max(MIN_POLL_MS, (Date.now() - wokenAt) / 20)), signal);
      if (signal.aborted) wokenAt = Date.now();
    }
    this.#running = undefined;
  }

  async #step(): Promise<boolean> {
    const record = this.#context.store.records.get(this.#name);
    if (!record) return true;
    const { current, stopping, obstacle } = record.intent;
    if (stopping || !current) this.#provisioned = undefined;
    const change = changeOf(record, this.#suspending);
    if (change !== this.#change.name) this.#change = newChange(change);

    const seen = await observe(record, this.#context, {
      provisioned: this.#provisioned === current?.version,
      interimProvisioned: this.#provisioned === INTERIM_VERSION,
      suspending: this.#suspending,
      waitedMs: Date.now() - this.#change.since,
    });
    const { store, server } = this.#context;
    if (this.#term.aborted || !server.leadership.isLeader || store.records.get(this.#name) !== record)
      return false;
    for (const stage of stopping?.release.stages ?? []) {
      for (const input of inputsOf(stage.spec))
        if (isDrained(stage, seen, [input])) this.#change.drained.set(inputKey(stage, input), input.group);
    }
    if (change !== 'stop' && this.#hasMadeProgress(seen)) seen.waitedMs = 0;
    const { actions, settled } = decide(seen);
    const [found] = (await Promise.all(actions.map((action) => this.#attempt(action, seen)))).filter(Boolean);
    if (isDeepStrictEqual(found, obstacle) || this.#term.aborted) return settled;
    if (found) server.log.warn({ stream: this.#name }, found.reason);
    await store.save(record, { record: amend(record, { obstacle: found }) });
    return false;
  }

  #hasMadeProgress({ instances }: Observation): boolean {
    const { progress } = this.#change;
    const ahead = instances.filter((each) => stateProgress(each) > (progress.get(instanceKey(each.id)) ?? 0));
    for (const instance of ahead) progress.set(instanceKey(instance.id), stateProgress(instance));
    if (ahead.length > 0) this.#change.since = Date.now();
    return ahead.length > 0;
  }

  async #attempt(action: Action, seen: Observation): Promise<Obstacle | undefined> {
    const { refusedAt, drained } = this.#change;
    const progress: ChangeProgress = {
      wake: () => void this.wake(),
      drained: [...drained.values()],
      refusedForMs(party) {
        const first = refusedAt.get(party) ?? Date.now();
        refusedAt.set(party, first);
        return Date.now() - first;
      },
    };
    try {
      if (action.type === 'provision' || action.type === 'begin') this.#provisioned = undefined;
      await perform(action, seen, this.#context, progress);
      if (action.type === 'provision') this.#provisioned = action.release.version;
      if (action.type === 'provision') progress.wake();
      return undefined;
    } catch (error) {
      if (isDatabaseDown(error)) throw error;
      if (error instanceof BrokerDown)
        return { reason: `Waiting for the broker: ${describeError(error.cause)}`, failed: false };
      const cause = describeError(error);
      if (error instanceof Waiting) return { reason: cause, failed: false };
      if (action.type !== 'start') return { reason: cause, failed: true };
      const reason = `${action.id.label} cannot start: ${cause}`;
      const { interim, current } = seen.record.intent;
      if (action.order.destroy || stageOf(action.id, interim ?? current)) return { reason, failed: true };
      await perform({ type: 'abandon', reason }, seen, this.#context, progress);
      return undefined;
    }
  }
}
