// All that is known of one stream, for `stream info`, `top`, the dashboard and the metrics.
import { sleep } from '../../../core/retry.ts';
import type { BacklogInfo, StageInfo, StreamInfo } from '../../../client/schemas/runtime.ts';
import { describeUnread } from '../../../client/unread.ts';
import type { Group } from '../../../core/link.ts';
import type { Catalog } from '../../../plan/catalog.ts';
import { stageId, stageName } from '../../../plan/spec.ts';
import { type StageCounters, zeroCounters } from '../../../runtime/process/control.ts';
import type { StreamContext } from '../context.ts';
import { type DeadLetterSet, deadLetterSets } from '../dead-letters/owners.ts';
import { spaceWarningsOf } from '../reclaim.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { guaranteeOf, type Surroundings } from './guarantee.ts';
import { readersOf, unhandledBacklog } from './backlog.ts';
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

/** The counters of the stage that writes the destination, which may be in another stream. */
async function producerOf(
  destination: string,
  view: LiveView,
  context: StreamContext,
): Promise<StageCounters | undefined> {
  const writes = ({ stage }: StageView) => stage.spec.output?.link.destination === destination;
  const [name = ''] = context.store.neighbours.producers(destination);
  const other = context.store.records.get(name);
  const producer =
    view.stages.find(writes) ?? (other && (await liveView(other, context)).stages.find(writes));
  return producer && totalCounters(producer);
}

export async function backlogOf(
  group: Group,
  view: LiveView,
  context: StreamContext,
): Promise<BacklogInfo | undefined> {
  const backlog = await askBroker((await context.binder()).backlog(group));
  if (!backlog) return undefined;
  const readers = readersOf(group, view);
  const needsEstimate =
    backlog.messages === undefined && (backlog.records > 0 || readers.some(({ prefetched }) => prefetched));
  const producer = needsEstimate ? await producerOf(group.destination, view, context) : undefined;
  return unhandledBacklog(backlog, readers, producer);
}

type BacklogReader = (group: Group) => Promise<BacklogInfo | undefined>;

async function describeStage(
  view: StageView,
  backlogIn: BacklogReader,
  counting: Promise<DeadLetterSet[] | undefined>,
  { series }: StreamContext,
): Promise<StageInfo> {
  const { stage, deploymentId, state, instances } = view;
  const { label, app, count, input, output } = stage.spec;
  const [backlog, sets] = await Promise.all([input && backlogIn(input.group), input && counting]);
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
    input: input && { destination: input.group.destination, group: input.group.name, tap: input.tap },
    output: output?.link.destination,
    backlog,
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
