// All that is known of one stream, for `stream info`, `top`, the dashboard and the metrics.
import { sleep } from '../../../core/retry.ts';
import type { BacklogInfo, StageInfo, StreamInfo } from '../../../client/schemas/runtime.ts';
import { describeUnread } from '../../../client/unread.ts';
import type { Group } from '../../../core/link.ts';
import type { Catalog } from '../../../plan/catalog.ts';
import { type InputSpec, inputsOf, stageId, stageName } from '../../../plan/spec.ts';
import { type StageCounters, zeroCounters } from '../../../runtime/process/control.ts';
import type { StreamContext } from '../context.ts';
import { type DeadLetterSet, deadLetterSets } from '../dead-letters/owners.ts';
import { spaceWarningsOf } from '../reclaim.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { guaranteeOf, type Surroundings } from './guarantee.ts';
import { readersOf, statusesOf, totalBacklog, unhandledBacklog } from './backlog.ts';
import { eventTimeOf } from './event-time.ts';
import { type EmptyMoments, withoutProgress } from './progress-backlog.ts';
import type { StageSeries } from './stage-series.ts';
import { maskedDefinition, maskedProperties } from './masked.ts';
import type { StageView } from './status.ts';
import { stillUnmarked } from './unmarked.ts';
import { unreadData } from './unread.ts';
import { type LiveView, liveView } from './view.ts';

/** If the broker takes longer than this, the status is given without its backlog and dead-letter counts. */
const BROKER_TIMEOUT_MS = 2000;

const sum = (values: (number | undefined)[]) => values.reduce((total: number, value = 0) => total + value, 0);

function totalCounters({ instances }: StageView): StageCounters {
  const total = zeroCounters();
  for (const name of Object.keys(total) as (keyof StageCounters)[]) {
    total[name] = sum(instances.map(({ counters }) => counters?.[name]));
  }
  return total;
}

async function askBroker<T>(question: Promise<T>): Promise<T | undefined> {
  const answered = new AbortController();
  const late = sleep(BROKER_TIMEOUT_MS, answered.signal).then(() => undefined);
  return Promise.race([question.catch(() => undefined), late]).finally(() => answered.abort());
}

/** The stage that writes the destination, which may be in another stream. */
async function producerOf(
  destination: string,
  view: LiveView,
  context: StreamContext,
): Promise<StageView | undefined> {
  const writes = ({ stage }: StageView) => stage.spec.output?.link.destination === destination;
  const [name = ''] = context.store.neighbours.producers(destination);
  const other = context.store.records.get(name);
  return view.stages.find(writes) ?? (other && (await liveView(other, context)).stages.find(writes));
}

/** Kept beside the producer's series, and so for as long as that is deployed. */
const emptyMoments = new WeakMap<StageSeries, EmptyMoments>();

function momentsOf({ stage }: StageView, context: StreamContext): EmptyMoments {
  const series = context.series.get(stageName(stage.spec));
  const moments: EmptyMoments = (series && emptyMoments.get(series)) ?? new Map<never, never>();
  if (series) emptyMoments.set(series, moments);
  return moments;
}

async function backlogOf(
  group: Group,
  view: LiveView,
  context: StreamContext,
): Promise<BacklogInfo | undefined> {
  const backlog = await askBroker((await context.binder()).backlog(group));
  if (!backlog) return undefined;
  const readers = readersOf(group, view);
  if (backlog.messages !== undefined) return unhandledBacklog(backlog, readers, undefined);
  const needsProducer =
    backlog.records > 0 ||
    readers.some(({ prefetched }) => prefetched) ||
    context.store.neighbours.carriesProgress(group.destination);
  const producer = needsProducer ? await producerOf(group.destination, view, context) : undefined;
  const estimate = unhandledBacklog(backlog, readers, producer && totalCounters(producer));
  return producer?.stage.spec.output?.progress
    ? withoutProgress(estimate, group, producer, statusesOf(group, view), momentsOf(producer, context))
    : estimate;
}

/** What waits on these inputs of one stage together. */
export async function stageBacklog(inputs: InputSpec[], view: LiveView, context: StreamContext) {
  return totalBacklog(await Promise.all(inputs.map(({ group }) => backlogOf(group, view, context))));
}

const describeInput = ({ group, tap }: InputSpec) => ({
  destination: group.destination,
  group: group.name,
  tap,
});

type BacklogReader = (group: Group) => Promise<BacklogInfo | undefined>;

async function describeStage(
  view: StageView,
  backlogIn: BacklogReader,
  counting: Promise<DeadLetterSet[] | undefined>,
  { series }: StreamContext,
): Promise<StageInfo> {
  const { stage, deploymentId, state, instances } = view;
  const { label, app, count, input, secondInput, output } = stage.spec;
  const [sets, ...backlogs] = await Promise.all([
    input && counting,
    ...inputsOf(stage.spec).map(({ group }) => backlogIn(group)),
  ]);
  const own = sets?.filter(({ owner }) => owner.id === stageId(stage.spec));
  return {
    label,
    deploymentId,
    app: { name: app.name, type: app.type, version: app.version },
    state,
    count,
    instances,
    counters: totalCounters(view),
    memoryBytes: sum(instances.map(({ memoryBytes }) => memoryBytes)),
    restarts: sum(instances.map(({ restarts }) => restarts)),
    input: input && describeInput(input),
    secondInput: secondInput && { ...describeInput(secondInput), backlog: backlogs[1] },
    output: output?.link.destination,
    backlog: totalBacklog(backlogs),
    eventTime: eventTimeOf(view.clocks, Date.now()),
    delaySeconds: series.get(stageName(stage.spec))?.delaySeconds,
    deadLetters: own && sum(own.map((set) => set.count)),
  };
}

async function describeLinks(
  view: LiveView,
  backlogIn: BacklogReader,
  context: StreamContext,
): Promise<StreamInfo['links']> {
  const outputs = view.stages.flatMap(({ stage: { spec } }) =>
    spec.output ? { ...spec.output.link, producer: spec.label } : [],
  );
  return Promise.all(
    outputs.map(async ({ destination, producer, wire, direct, keyed, partitions }) => {
      const groups = context.store.neighbours.groupsOn(destination);
      const readers = await Promise.all(
        groups.map(async (group) => ({ group: group.name, backlog: await backlogIn(group) })),
      );
      return { destination, producer, wire: direct ? ('fused' as const) : wire, keyed, partitions, readers };
    }),
  );
}

function surroundings(context: StreamContext): Surroundings {
  const { neighbours, records } = context.store;
  return {
    neighbours,
    async viewOf(stream) {
      const record = records.get(stream);
      return record?.intent.current && liveView(record, context);
    },
    async unmarkedLinksOf(stream) {
      const record = records.get(stream);
      return record?.unmarkedLinks
        ? ((await askBroker(stillUnmarked(record, context))) ?? record.unmarkedLinks)
        : [];
    },
  };
}

/** Of the stages that are behind, the last. Those before it may only be waiting for room on their output. */
function bottleneckOf(view: LiveView, stages: StageInfo[], { series }: StreamContext): string | undefined {
  const isBehind = (at: number) => series.get(stageName(view.stages[at]!.stage.spec))?.isBehind;
  return stages.findLast(({ backlog }, at) => backlog?.messages && isBehind(at))?.label;
}

export async function streamInfo(
  record: StreamRecord,
  view: LiveView,
  catalog: Catalog,
  context: StreamContext,
): Promise<StreamInfo> {
  const backlogs = new Map<string, ReturnType<BacklogReader>>();
  const backlogIn: BacklogReader = (group) => {
    const key = `${group.destination} ${group.name}`;
    const backlog = backlogs.get(key) ?? backlogOf(group, view, context);
    backlogs.set(key, backlog);
    return backlog;
  };
  const sets = deadLetterSets(record, context);
  const counting = askBroker(sets);
  const [unread = [], stages, links] = await Promise.all([
    askBroker(unreadData(record, view.release ?? record.intent.current, context, sets)),
    Promise.all(
      view.stages.map(async (each) => ({
        ...(await describeStage(each, backlogIn, counting, context)),
        guarantee:
          each.stage.spec.app.type === 'sink'
            ? await guaranteeOf(each.stage, view, surroundings(context))
            : undefined,
      })),
    ),
    describeLinks(view, backlogIn, context),
  ]);
  const { current, paused = false, failure } = record.intent;
  return {
    name: record.name,
    description: record.description,
    definition: maskedDefinition(record, catalog),
    properties: maskedProperties(record, catalog),
    status: view.status,
    statusDescription:
      unread.length > 0
        ? `${view.statusDescription} No stage reads this: ${describeUnread(unread)}.`
        : view.statusDescription,
    settled: view.settled,
    paused,
    platform: current?.platform,
    version: current?.version,
    failure,
    stages,
    bottleneck: paused ? undefined : bottleneckOf(view, stages, context),
    links,
    unread,
    warnings: [current?.warnings ?? [], view.idleTap ?? [], spaceWarningsOf(record, context)].flat(),
  };
}
