// Collects a stream's status from its platform and its instances. This works on every server, not only the leader.
import { sleep } from '../../../core/retry.ts';
import type { WorkloadState } from '../../../deploy/deployer.ts';
import { describeError } from '../../../core/diagnostic.ts';
import { idleSecondInputWarning, idleTapWarning } from '../../../plan/streams/taps.ts';
import type { StreamContext } from '../context.ts';
import type { Control } from '../reconcile/control.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { withRedactedReasons } from './redaction.ts';
import { type SeenInstance, type StreamView, viewStream } from './status.ts';
import { platformOf } from '../releases/topology.ts';

/** A list of streams uses cached answers up to this age, and refreshes them in the background. */
const CACHE_MAX_AGE_MS = 5000;
const RENEW_AFTER_MS = 1000;
/** A stage that is stuck must not hold up the status of the others. */
const STATUS_TIMEOUT_MS = 750;

export interface LiveView extends StreamView {
  seen: SeenInstance[];
  /** Says why a tap gets no messages. It is part of `statusDescription` too. */
  idleTap?: string;
}

/** Refreshes an instance's status. Returns a promise only if the caller should wait for the new answer. */
function renew(control: Control, state: WorkloadState, fresh: boolean): Promise<unknown> | undefined {
  if (!state.controlUrl) return undefined;
  const { status, askedAt, silent } = control.known(state);
  const age = Date.now() - askedAt;
  const isSteady = ['running', 'paused', 'finished'].includes(status?.phase ?? '');
  if (!silent && (fresh || !isSteady || age > CACHE_MAX_AGE_MS)) return control.refresh(state);
  if (fresh || age > RENEW_AFTER_MS) void control.refresh(state);
  return undefined;
}

function viewWithHint(record: StreamRecord, seen: SeenInstance[], { store }: StreamContext): LiveView {
  const view = viewStream(record, seen);
  const hasReceived = seen.some(({ status }) => status?.counters.received);
  const idleTap =
    idleTapWarning(record.name, store.neighbours, hasReceived) ??
    idleSecondInputWarning(record.name, store.neighbours);
  return {
    ...view,
    statusDescription: [view.statusDescription, idleTap ?? []].flat().join(' '),
    seen,
    idleTap,
  };
}

/** With `fresh`, every instance is asked now. Counters need that, since rates are computed from them. */
export async function liveView(
  record: StreamRecord,
  context: StreamContext,
  fresh = false,
): Promise<LiveView> {
  const platform = context.platforms.get(platformOf(record) ?? '');
  if (!platform) return viewWithHint(record, [], context);
  let states: WorkloadState[];
  try {
    states = await platform.instancesOf(record.name);
  } catch (error) {
    const statusDescription = `The platform does not answer: ${describeError(error)}`;
    return { status: 'error', statusDescription, settled: false, stages: [], seen: [] };
  }

  const { control } = platform;
  const renewals = states.flatMap((state) => renew(control, state, fresh) ?? []);
  if (renewals.length > 0) {
    const answered = new AbortController();
    await Promise.race([Promise.all(renewals), sleep(STATUS_TIMEOUT_MS, answered.signal)]);
    answered.abort();
  }
  const seen = (await withRedactedReasons(states, record, context.server)).map((state) => {
    const { status, silent } = control.known(state);
    return { ...state, status, silent };
  });
  return viewWithHint(record, seen, context);
}
