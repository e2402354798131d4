// Plans what exact results need: which stages write marks, which commit before they send, and which read partitions.
import { type OutputSpec, type StageSpec, storesMarks } from '../spec.ts';
import type { LinkContext } from './link-context.ts';
import {
  hasSeveralReaders,
  type PartitioningContext,
  type Planned,
  planPartitions,
  planSecondPartitions,
} from './partitioning.ts';
import { hasRepeatablePartitions, isDeterministic, outputsHash } from './repeatable.ts';

/** Marks on such a link say which messages are not for a partition, so every copy of one must take the same. */
export const isPartitionedByKey = (output: OutputSpec | undefined) =>
  !!output?.link.keyed && !output.byPosition;

function writesMarks({ spec, draft }: Planned, next: StageSpec | undefined, context: LinkContext): boolean {
  const { app, output, stream } = spec;
  if (app.foreign || draft?.output.marks === false || !hasRepeatablePartitions(output)) return false;
  if (!output?.link.owned || !next?.app.foreign) return true;
  return context.neighbours
    .readers(output.link.destination, stream)
    .some((tap) => !(tap.spec?.app ?? context.catalog.find(tap.app.type, tap.app.name)?.manifest)?.foreign);
}

/** Whether a stage of another stream may send different copies of one message to the destination. */
function getsVaryingCopies(destination: string, context: LinkContext, seen = new Set<string>()): boolean {
  const { neighbours, stream } = context;
  if (seen.has(destination)) return false;
  seen.add(destination);
  return neighbours.writers(destination, stream, 'deployed').some(({ spec }) => {
    if (!spec?.input || !spec.marks || spec.commits) return false;
    return spec.deterministic === undefined || getsVaryingCopies(spec.input.group.destination, context, seen);
  });
}

function isStoredElsewhere({ output }: StageSpec, { neighbours, stream }: LinkContext): boolean {
  const readers = output ? neighbours.readers(output.link.destination, stream, 'deployed') : [];
  return readers.some((reader) => neighbours.planOf(reader.stream)?.stages.some(storesMarks));
}

function warnOfConcurrency({ label, app, input }: StageSpec, warnings: string[]): void {
  if (!app.stateful || (input?.concurrency ?? 1) === 1) return;
  warnings.push(
    `consumer.concurrency has no effect on "${label}": a stage with state handles one message at a time. Give it more instances instead.`,
  );
}

/** These stand outside the line of stages, so they are added once that is complete. */
function addSecondSteps(stages: Planned[], context: PartitioningContext): void {
  for (const stage of stages.toReversed()) {
    const step = planSecondPartitions(stage, context);
    if (!step) continue;
    const { spec } = step;
    const { destination } = spec.input!.group;
    const isOwn = stages.some((each) => each.spec.output?.link.destination === destination);
    if (spec.marks && (isOwn || getsVaryingCopies(destination, context))) spec.commits = true;
    else spec.deterministic = outputsHash(spec);
    stages.splice(stages.indexOf(stage), 0, step);
  }
}

/**
 * Completes the stages, and adds any repartitioning steps to them. What a stage needs depends on those after it, so
 * they are taken from last to first. In one process nothing is ever sent twice, so only keys matter there.
 */
export function planExactness(stages: Planned[], context: PartitioningContext): void {
  const { inProcess } = context;
  /** A link that is partitioned by key follows, with no committing stage before it. */
  let keyFollows = false;
  /** The stages after this one. */
  const later: StageSpec[] = [];
  /** The next stage is fused to this one, and needs each message to reach one certain instance. */
  let hostsPinned = false;
  for (const [at, stage] of stages.entries()) {
    if (!inProcess && writesMarks(stage, stages[at + 1]?.spec, context)) stage.spec.marks = true;
    warnOfConcurrency(stage.spec, context.warnings);
  }

  for (let at = stages.length - 1; at >= 0; at--) {
    const stage = stages[at]!;
    const { spec, draft } = stage;
    const { app, input } = spec;
    const before = stages[at - 1];
    const producer = before?.spec.output?.link.destination === input?.group.destination ? before : undefined;
    keyFollows ||= isPartitionedByKey(spec.output);
    later.push(spec);
    if (!input || app.foreign) {
      keyFollows = hostsPinned = false;
      continue;
    }

    const repeats = app.type === 'processor' && (!draft || isDeterministic(draft.app.manifest, spec));
    const mustSettle = () =>
      spec.marks &&
      keyFollows &&
      (!repeats || (!producer && getsVaryingCopies(input.group.destination, context))) &&
      later.some((each) => storesMarks(each) || isStoredElsewhere(each, context));
    if (!inProcess && (app.stateful || mustSettle())) spec.commits = true;
    else if (!inProcess && repeats) spec.deterministic = keyFollows ? outputsHash(spec) : '';
    if (spec.commits) keyFollows = false;

    const isPinned: boolean =
      hostsPinned || !!spec.stateKey || !!spec.commits || (!inProcess && app.exactlyOnce === 'per-instance');
    hostsPinned = isPinned && spec.host !== undefined && hasSeveralReaders(stage);
    const step = isPinned && !spec.host ? planPartitions(producer, stage, context) : undefined;
    if (step) stages.splice(at++, 0, step);
  }
  addSecondSteps(stages, context);
}
