// Replays and purges dead letters. A replay never lets a message skip the stage that failed on it.
import type { DeadLetters, StoredDeadLetter } from '../../../binders/binder.ts';
import { readMarkHeader } from '../../../binders/mark-header.ts';
import type { DeadLetterReplay, DeadLetterSelection } from '../../../client/schemas/runtime.ts';
import { DiagnosticError, suggest } from '../../../core/diagnostic.ts';
import { stageId, stageName } from '../../../plan/spec.ts';
import { ApiError } from '../../errors.ts';
import type { StreamContext } from '../context.ts';
import { deployedRelease, findStage } from '../lookup.ts';
import { stagesToRest } from '../releases/differences.ts';
import type { Release, Stage, StreamRecord } from '../releases/intent.ts';
import { mayEnterAt } from '../releases/resources.ts';
import { inputIn, readerOf, sameGroup, stageWithId } from '../releases/topology.ts';
import { type DeadLetterSet, forgetCounts, pagesOf } from './owners.ts';
import { type Entry, partitioner } from './partition.ts';
import { deadLettersIn, deadLettersOf, idPrefix, noSuchDeadLetter, setsLabelled } from './read.ts';

const MOVED_AT_ONCE = 100;

interface Chosen {
  set: DeadLetterSet;
  /** The broker's ids. Absent when the whole queue is meant. */
  ids?: string[];
}

async function choose(
  record: StreamRecord,
  { label, cause, ids }: DeadLetterSelection,
  context: StreamContext,
): Promise<Chosen[]> {
  const sets = await setsLabelled(record, label, context);
  const prefixes = sets.map(idPrefix);
  const stray = ids?.find((id) => !prefixes.some((prefix) => id.startsWith(prefix)));
  if (stray !== undefined) throw noSuchDeadLetter(record.name, stray);

  const chosen: Chosen[] = [];
  for (const [at, set] of sets.entries()) {
    const prefix = prefixes[at]!;
    let own = ids?.filter((id) => id.startsWith(prefix)).map((id) => id.slice(prefix.length));
    if ((set.has || cause !== undefined) && own?.length !== 0) {
      const wanted = own && new Set(own);
      own = [];
      const candidates = cause === undefined ? deadLettersIn(set) : deadLettersOf(cause, set);
      for await (const { id } of candidates) if (wanted?.has(id) ?? true) own.push(id);
    }
    if (set.count > 0 && own?.length !== 0) chosen.push({ set, ids: own });
  }
  return chosen;
}

/** Counts what `settle` did to each set, and has the counts of former readers taken again. */
async function settleAll<Item extends Chosen>(
  items: Item[],
  stream: string,
  context: StreamContext,
  settle: (item: Item) => Promise<number>,
): Promise<number> {
  let count = 0;
  try {
    for (const item of items) count += await settle(item);
    return count;
  } finally {
    if (items.some(({ set }) => set.has)) await forgetCounts(stream, context);
  }
}

export async function purgeDeadLetters(
  record: StreamRecord,
  selection: DeadLetterSelection,
  context: StreamContext,
): Promise<number> {
  const chosen = await choose(record, selection, context);
  return settleAll(chosen, record.name, context, ({ set, ids }) => set.queue.purge(ids));
}

/** The stage's input for the set: the one that they came by, or else the one on the same side. */
function entryAt(stage: Stage | undefined, { source }: DeadLetterSet): Entry | undefined {
  const input = inputIn(source.group, stage) ?? (source.second ? stage?.spec.secondInput : stage?.spec.input);
  return stage && input && { stage, input };
}

/**
 * The stage at which a set goes back into the stream. That is the one that now reads its group, so that a stage
 * inserted there sees the messages, or else the stage that failed.
 */
export function entryFor(set: DeadLetterSet, release: Release): Entry | undefined {
  const { source, owner } = set;
  return [readerOf(source.group, release), stageWithId(owner.id, release)]
    .map((stage) => entryAt(stage, set))
    .find((entry) => entry && mayEnterAt(entry.stage, owner, release));
}

async function idsIn(queue: DeadLetters): Promise<string[]> {
  const ids: string[] = [];
  for await (const page of pagesOf(queue)) ids.push(...page.map(({ id }) => id));
  return ids;
}

/**
 * Replays to another group than the one that failed. A broker can send to one group alone only from that group's
 * dead letters, so they are moved there first. After a crash in between, they are in one queue or in both.
 */
async function replayElsewhere({ set, ids }: Chosen, entry: Entry, release: Release, context: StreamContext) {
  const target = (await context.binder()).deadLetters(entry.input.group);
  const partitionOf = await partitioner(entry, release, context);
  const before = new Set(await idsIn(target));
  const wanted = ids && new Set(ids);
  const moved: string[] = [];
  const batch: StoredDeadLetter[] = [];
  const flush = () =>
    target.add(
      batch
        .splice(0)
        .map((each) => ({ ...each, stage: stageName(entry.stage.spec), partition: partitionOf(each) })),
    );
  for await (const deadLetter of deadLettersIn(set)) {
    if (wanted?.has(deadLetter.id) === false) continue;
    moved.push(deadLetter.id);
    if (batch.push(deadLetter) >= MOVED_AT_ONCE) await flush();
  }
  if (moved.length === 0) return 0;
  if (batch.length > 0) await flush();
  await set.queue.purge(moved);
  await target.replay((await idsIn(target)).filter((id) => !before.has(id)));
  return moved.length;
}

function chosenStage(record: StreamRecord, label: string): Stage {
  const release = deployedRelease(record);
  const stage = findStage(record.name, label, release);
  if (stage.spec.input) return stage;
  const readers = release.stages.flatMap(({ spec }) => (spec.input ? spec.label : []));
  const message = `"${label}" of stream "${record.name}" has no input to replay to.`;
  throw new DiagnosticError({ code: 'no-input', message, remedy: suggest(label, readers) });
}

function nowhereToReplay(
  { name, intent: { current } }: StreamRecord,
  { label, owner }: DeadLetterSet,
): ApiError {
  if (!current) {
    return new ApiError(409, 'StreamNotDeployed', {
      message: `Stream "${name}" is not deployed, so a replay of the dead letters of "${label}" would reach nothing.`,
      remedy: 'Deploy it first.',
    });
  }
  const why = stageWithId(owner.id, current)
    ? `The stages of stream "${name}" were reordered, so a replay would send the dead letters of "${label}" through a stage for a second time.`
    : `Stream "${name}" no longer has the stage "${label}", so a replay would send its dead letters on without that stage's work.`;
  return new ApiError(409, 'NoStageForDeadLetters', {
    message: why,
    remedy: `Restore the earlier definition, purge them, or choose a stage: \`millrace dlq replay ${name}.${label} --to LABEL\`.`,
  });
}

/** A replay would refill a link that is being drained, by partitions that are about to change. */
function refuseDuringDrain({ name, intent: { interim, previous, current, next } }: StreamRecord): void {
  const [from, to] = previous ? [previous, current] : [current, next];
  if (!interim && !(from && to && stagesToRest(from, to).length > 0)) return;
  throw new ApiError(409, 'StreamChanging', {
    message: `Stream "${name}" is changing its links, so its dead letters cannot be replayed just now.`,
    remedy: `Try again once \`millrace stream info ${name}\` shows that the change has ended.`,
  });
}

type Route = Chosen & { entry: Entry | undefined };

/** A refused output has passed its stage already, and only that stage knows to send it on as it is. */
async function routesOf(chosen: Chosen, release: Release): Promise<Route[]> {
  const { set, ids } = chosen;
  const entry = entryFor(set, release);
  if (!entry || stageId(entry.stage.spec) === set.owner.id) return [{ ...chosen, entry }];
  const wanted = ids && new Set(ids);
  const inputs: string[] = [];
  const outputs: string[] = [];
  for await (const { id, message } of deadLettersIn(set))
    if (wanted?.has(id) ?? true) (readMarkHeader(message).replay ? outputs : inputs).push(id);
  return [
    { set, ids: inputs, entry },
    { set, ids: outputs, entry: entryAt(stageWithId(set.owner.id, release), set) },
  ].filter((route) => route.ids.length > 0);
}

/** Returns how many it replayed. Those that have no stage to go to stay, unless nothing else is asked for. */
export async function replayDeadLetters(
  record: StreamRecord,
  { to, ...selection }: DeadLetterReplay,
  context: StreamContext,
): Promise<number> {
  refuseDuringDrain(record);
  const { current, former } = record.intent;
  const given = to === undefined ? undefined : chosenStage(record, to);
  const toGiven = (chosen: Chosen) => ({
    ...chosen,
    entry: given && (entryAt(given, chosen.set) ?? { stage: given, input: given.spec.input! }),
  });
  const routes: Route[] = [];
  for (const chosen of await choose(record, selection, context))
    routes.push(...(current && !given ? await routesOf(chosen, current) : [toGiven(chosen)]));
  // Those of an undeployed stream join their group's backlog, which waits for the same stage.
  const isOpen = ({ entry, set: { source, owner } }: Route) =>
    current ? entry !== undefined : owner === source && !source.removed;
  const stranded = routes.find((route) => !isOpen(route));
  const open = routes.filter(isOpen);
  if (stranded && (selection.ids || open.length === 0)) throw nowhereToReplay(record, stranded.set);
  return settleAll(open, record.name, context, async ({ entry, set, ids }) => {
    if (entry && !sameGroup(entry.input.group, set.source.group))
      return replayElsewhere({ set, ids }, entry, current!, context);
    const release = current ?? former;
    const reader = release && entryAt(readerOf(set.source.group, release), set);
    return set.queue.replay(ids, reader && (await partitioner(reader, release, context)));
  });
}
