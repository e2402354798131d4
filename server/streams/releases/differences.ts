// How two releases of a stream differ, and what must therefore happen between them.
import { isDeepStrictEqual } from 'node:util';
import type { Group } from '../../../core/link.ts';
import { type InputSpec, inputsOf, stageId, storesMarks } from '../../../plan/spec.ts';
import { partitioningOf } from '../../../plan/streams/partitioning.ts';
import type { Release, Stage } from './intent.ts';
import { counterpart, inputIn, isSecondInput, readerOf, upstreamOf } from './topology.ts';

export function changesPartitions(group: Group, to: Release): boolean {
  const after = inputIn(group, readerOf(group, to));
  return after !== undefined && after.group.partitions !== group.partitions;
}

export function isRepartitioned(stage: Stage, to: Release): boolean {
  return inputsOf(stage.spec).some(({ group }) => changesPartitions(group, to));
}

/** On RabbitMQ these settings name a group's queue, so a change leaves the old queue behind. */
export function queueOf({ rabbit }: Group): string {
  const { prefix = '', queueNameGroupOnly = false } = rabbit ?? {};
  return `${queueNameGroupOnly} ${prefix}`;
}

/** Whether the link gets another reader, or its messages would pass an earlier stage for a second time. */
function isRerouted(stage: Stage, reader: Stage, from: Release, to: Release): boolean {
  if (stageId(reader.spec) !== stageId(stage.spec)) return true;
  const ahead = new Set(to.stages.slice(to.stages.indexOf(reader)).map(({ spec }) => stageId(spec)));
  return from.stages.slice(0, from.stages.indexOf(stage)).some(({ spec }) => ahead.has(stageId(spec)));
}

function partitioningBefore(stage: Stage, release: Release) {
  return [stage.spec.input, stage.spec.secondInput].flatMap((input) => {
    const { output, repartitionsFor } = (input && upstreamOf(stage, release, input)?.spec) ?? {};
    return [repartitionsFor, output?.link.keyed && partitioningOf(output), output?.fixedPartitions].map(
      (part) => part || undefined,
    );
  });
}

/**
 * Whether a message may reach another instance of the stage than before. Marks from before such a change do not match
 * those after it, so nothing may be sent again across it.
 */
export function isReshaped(stage: Stage, from: Release, to: Release): boolean {
  if (isRepartitioned(stage, to)) return true;
  const after = counterpart(stage, to);
  if (!after || !to.stages.slice(to.stages.indexOf(after)).some(({ spec }) => storesMarks(spec)))
    return false;
  const counts = [stage.spec.count, after.spec.count];
  const keepsOwnMarks = stage.spec.app.exactlyOnce === 'per-instance' && stage.spec.input !== undefined;
  if (keepsOwnMarks && counts[0] !== counts[1] && !counts.includes(0)) return true;
  return !isDeepStrictEqual(partitioningBefore(stage, from), partitioningBefore(after, to));
}

/** What a stage holds from one destination, or by one key, is of no use with another. */
export function changesSecondInput({ spec }: Stage, after: Stage | undefined): boolean {
  const second = spec.stateKey?.second;
  return !!second && !!after?.spec.app.stateful && !isDeepStrictEqual(second, after.spec.stateKey?.second);
}

export function changesKey({ spec }: Stage, after: Stage | undefined): boolean {
  if (!after?.spec.app.stateful) return false;
  const key = after.spec.stateKey;
  if (spec.stateKey) return spec.stateKey.expression !== key?.expression;
  // Version 0.1.0 did not record the keys of its own apps. Any other app that gains a key moves its state under it.
  const isUnrecorded = key !== undefined && spec.app.uri.startsWith('builtin:');
  return isUnrecorded && spec.options[key.option] !== after.spec.options[key.option];
}

/** Whether no stage of `to` can take over this one's state. A source's position holds no messages, and is kept. */
export function losesState(stage: Stage, to: Release): boolean {
  const after = counterpart(stage, to);
  const { app, input } = stage.spec;
  return (
    !!app.stateful &&
    !!input &&
    (!after?.spec.app.stateful || changesKey(stage, after) || changesSecondInput(stage, after))
  );
}

/**
 * Version 0.1.0 let the instances of a stateful stage compete for its input, so several may hold state for one key.
 * That cannot be joined, and is sent on before the stage gets its partitions.
 */
export function hasSplitKeys(stage: Stage, to: Release): boolean {
  const { app, input, count, commits } = stage.spec;
  const competes = !commits && count > 1 && input?.group.partitions === undefined;
  return competes && !!app.stateful && !app.disposableState && !!counterpart(stage, to)?.spec.stateKey;
}

/** The stage's inputs that must be empty before `to` takes over. */
export function inputsToDrain(stage: Stage, from: Release, to: Release): InputSpec[] {
  return inputsOf(stage.spec).filter((input) => {
    const { group } = input;
    const reader = readerOf(group, to);
    if (!reader || changesPartitions(group, to) || queueOf(inputIn(group, reader)!.group) !== queueOf(group))
      return true;
    const upstream = upstreamOf(stage, from, input);
    if (!upstream) return false;
    if (isReshaped(stage, from, to) || losesState(stage, to)) return true;
    const meetsPackedRecords = reader.spec.app.foreign && upstream.spec.output?.link.wire === 'packed';
    return meetsPackedRecords === true || isRerouted(stage, reader, from, to);
  });
}

/** Whether marks are lost or no longer match, so that even a repeat from the head of the stream would be missed. */
export function pausesHead(from: Release, to: Release): boolean {
  return from.stages.some(
    (stage) => isReshaped(stage, from, to) || (losesState(stage, to) && counterpart(stage, to) !== undefined),
  );
}

/** The run of stages that must come to rest before `to` takes over. The first is paused, and the others drain. */
export function stagesToRest(from: Release, to: Release): Stage[] {
  const affected = from.stages.filter(
    (stage) =>
      inputsToDrain(stage, from, to).length > 0 || isReshaped(stage, from, to) || losesState(stage, to),
  );
  if (affected.length === 0) return [];
  const writers = affected.flatMap((stage) =>
    [stage.spec.input, ...inputsToDrain(stage, from, to)].map(
      (input) => upstreamOf(stage, from, input) ?? stage,
    ),
  );
  let start = pausesHead(from, to) ? 0 : Math.min(...writers.map((stage) => from.stages.indexOf(stage)));
  // That step does not feed the first input of the stage after it, whose producer must rest too.
  if (from.stages[start]!.spec.repartitionsSecondInput) start--;
  return from.stages.slice(start, from.stages.indexOf(affected.at(-1)!) + 1);
}

/** An input that is emptied on the way to another release. */
export interface Emptying {
  stage: Stage;
  input: InputSpec;
  /** Its writer comes to rest first. Otherwise more may come at any time. */
  isFedByResting: boolean;
}

export function inputsToEmpty(from: Release, to: Release): Emptying[] {
  const resting = stagesToRest(from, to);
  return resting.flatMap((stage, at) => {
    const toDrain = inputsToDrain(stage, from, to);
    return inputsOf(stage.spec).flatMap((input) => {
      const isFedByResting = isSecondInput(stage, input)
        ? resting.includes(upstreamOf(stage, from, input)!)
        : at > 0;
      return isFedByResting || toDrain.includes(input) ? { stage, input, isFedByResting } : [];
    });
  });
}
