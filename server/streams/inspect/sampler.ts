// Samples every deployed stage for its charts. Each server does so in its own memory, so any of them can answer.
import { growthOf } from '../../../client/rates.ts';
import type { InstanceInfo } from '../../../client/schemas/runtime.ts';
import { sleep } from '../../../core/retry.ts';
import { inputsOf, stageName } from '../../../plan/spec.ts';
import type { StageCounters } from '../../../runtime/process/control.ts';
import type { StreamContext } from '../context.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { stageBacklog } from './info.ts';
import { SAMPLE_SECONDS, StageSeries } from './stage-series.ts';
import { forgetEmptiedLinks } from './unmarked.ts';
import { liveView } from './view.ts';

const STREAMS_AT_ONCE = 8;

/** What each series' next rates are measured from. */
const previous = new WeakMap<StageSeries, { time: number; instances: InstanceInfo[] }>();

async function sample(record: StreamRecord, context: StreamContext): Promise<void> {
  const view = await liveView(record, context, true);
  const time = Date.now() / 1000;
  const measure = async ({ stage: { spec }, instances }: (typeof view.stages)[number]) => {
    const backlog = await stageBacklog(inputsOf(spec), view, context);
    const series = context.series.get(stageName(spec)) ?? new StageSeries();
    context.series.set(stageName(spec), series);
    const last = previous.get(series);
    previous.set(series, { time, instances });
    // A Spring app reports no counters.
    const rate = (counter: keyof StageCounters) =>
      last && !spec.app.foreign
        ? growthOf(({ counters }) => counters?.[counter], last.instances, instances) / (time - last.time)
        : NaN;
    const received = rate('received');
    const handlingSeconds = received > 0 ? rate('handlingSeconds') / received : 0;
    series.add({
      time,
      received,
      sent: rate('sent'),
      failed: rate('failed'),
      backlog: backlog?.messages ?? NaN,
      handlingSeconds,
    });
  };
  await Promise.all(view.stages.map(measure));
  await forgetEmptiedLinks(record, context);
}

async function sampleAll(context: StreamContext): Promise<void> {
  const { store, series, server } = context;
  const deployed = store.visible.filter(({ intent }) => intent.current);
  const names = new Set(
    deployed.flatMap(({ intent }) => intent.current!.stages.map(({ spec }) => stageName(spec))),
  );
  for (const name of series.keys()) if (!names.has(name)) series.delete(name);
  const queue = deployed.values();
  const work = async () => {
    for (const record of queue) {
      if (server.closing.aborted) return;
      await sample(record, context).catch((err: unknown) =>
        server.log.debug({ stream: record.name, err }, 'Sampling failed'),
      );
    }
  };
  await Promise.all(Array.from({ length: STREAMS_AT_ONCE }, work));
}

export function sampleUntilStopped(context: StreamContext): void {
  const { closing, onStop } = context.server;
  async function run(): Promise<void> {
    while (!closing.aborted) {
      const due = sleep(SAMPLE_SECONDS * 1000, closing);
      // The database may be down, which the server reports elsewhere. The streams that were last known run on.
      await context.store.refresh().catch(() => {});
      await sampleAll(context);
      await due;
    }
  }
  const ended = run();
  onStop(() => ended);
}
