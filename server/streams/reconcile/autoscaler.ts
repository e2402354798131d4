import { sleep } from '../../../core/retry.ts';
import { inputsOf } from '../../../plan/spec.ts';
import { SAMPLES_TO_SHRINK, wantedCount } from './autoscale.ts';
import { scale } from '../releases/commands.ts';
import type { StreamContext } from '../context.ts';
import { stageBacklog } from '../inspect/info.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { stageLabelled } from '../releases/topology.ts';
import { liveView } from '../inspect/view.ts';

const SAMPLE_INTERVAL_MS = 2000;

/** Keyed by the record object, so any change to the stream discards its samples. */
const samples = new WeakMap<StreamRecord, Map<string, number[]>>();

async function consider(record: StreamRecord, context: StreamContext): Promise<void> {
  const { current, paused } = record.intent;
  const view = await liveView(record, context);
  // More instances are no help to a stage that fails or waits for something else.
  if (!current || paused || view.status !== 'deployed') return;
  const byLabel = samples.get(record) ?? new Map<string, number[]>();
  samples.set(record, byLabel);
  for (const rule of current.autoscale) {
    const { label } = rule;
    const spec = stageLabelled(label, current)?.spec;
    const statuses = view.seen.flatMap(({ id, status }) => (id.label === label && status ? status : []));
    const isWaiting = statuses.some(({ waitingFor }) => waitingFor);
    // Nor would they read an input that waits for the other one to catch up.
    const inputs = inputsOf(spec ?? {}).filter(
      ({ group }) => !statuses.some(({ eventTime }) => eventTime?.pausedInput === group.destination),
    );
    const backlog = isWaiting ? undefined : await stageBacklog(inputs, view, context);
    const recent = backlog ? [...(byLabel.get(label) ?? []), backlog.messages].slice(-SAMPLES_TO_SHRINK) : [];
    byLabel.set(label, recent);
    const count = wantedCount(rule, spec?.count ?? 0, recent);
    if (count === spec?.count || context.store.records.get(record.name) !== record) continue;
    await scale(record.name, { label, count }, { by: 'autoscaler' }, context);
  }
}

export async function autoscaleUntil(term: AbortSignal, context: StreamContext): Promise<void> {
  while (!term.aborted) {
    const scalable = context.store.visible.filter(({ intent }) => intent.current?.autoscale.length);
    const failed = (stream: string) => (err: unknown) =>
      context.server.log.warn({ stream, err }, 'Autoscaling failed');
    await Promise.all(scalable.map((record) => consider(record, context).catch(failed(record.name))));
    await sleep(SAMPLE_INTERVAL_MS, term);
  }
}
