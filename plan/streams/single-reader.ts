// Some apps are right only if one instance reads all of their input: `parse` needs a file's header before its rows.
import type { AppManifest } from '../manifest.ts';
import { kebabCase } from '../options/names.ts';
import { inputsOf, type StageSpec } from '../spec.ts';
import type { Draft } from './draft.ts';
import { isRepeatableExpression } from './repeatable.ts';

function needsSingleReader({ singleReader }: AppManifest, { options }: StageSpec): boolean {
  const matches = ([key, wanted]: [string, string | null]) =>
    wanted === '*' ? key in options : (options[key] ?? null) === wanted;
  return singleReader !== undefined && !singleReader.unless.some((set) => Object.entries(set).every(matches));
}

/** Marks the stages of which only the first instance reads. Call it after `fuse`. */
export function planSingleReaders(stages: StageSpec[], drafts: Draft[], warnings: string[]): void {
  /** A later stage that needs its input in order. Competing instances of any stage before it would mix that up. */
  let ordered: Draft | undefined;
  const firstKeyed = stages.findIndex(({ input }) => input?.group.partitions !== undefined);
  const orderedSource = drafts[0]?.app.manifest.sendsInOrder ? drafts[0] : undefined;
  for (const [index, spec] of [...stages.entries()].reverse()) {
    const { label, input, host, stateKey } = spec;
    const draft = drafts[index]!;
    const own = needsSingleReader(draft.app.manifest, spec) ? draft : undefined;
    const isInOrder = draft.app.manifest.singleReader?.inOrder;
    if (own && isInOrder) ordered = own;
    // A keyed link already keeps the order that the user asked for.
    if (input?.group.partitions !== undefined) ordered = undefined;
    const cause = ordered ?? (isInOrder ? undefined : own);
    const followsSource = orderedSource && (firstKeyed < 0 || index < firstKeyed);
    // Concurrent handlers keep the order only for each key, and a message such as a truncation has none.
    if (followsSource && input && input.concurrency > 1 && !spec.app.foreign) {
      input.concurrency = 1;
      warnings.push(
        `"${label}" runs without concurrency, since the messages of "${orderedSource.label}" must keep their order.`,
      );
    }
    const isUnknown = (key?: { expression: string }) => !isRepeatableExpression(key?.expression);
    const hasUnknownKey = isUnknown(stateKey) || isUnknown(stateKey?.second);
    // A fused stage reads only from the instance in its own process.
    if (
      !(cause || followsSource || hasUnknownKey) ||
      !input ||
      draft.mostInstances < 2 ||
      host ||
      spec.app.foreign
    )
      continue;
    for (const each of inputsOf(spec)) each.singleReader = true;
    const link = stages[index - 1]?.output?.link;
    // Kafka keeps the order only within a partition.
    if (link?.destination === input.group.destination && !link.keyed) link.partitions = 1;
    const why = cause
      ? `"${cause.label}" must see every message in one place. ${cause.app.manifest.singleReader!.remedy}`
      : followsSource
        ? `the messages of "${orderedSource.label}" must keep their order. Partition its input by a key.`
        : `its input cannot be partitioned by a key that only the stage itself can work out. Write --${kebabCase(isUnknown(stateKey) ? stateKey!.option : 'withKey')} without placeholders, the clock or random values.`;
    warnings.push(`Only the first instance of "${label}" reads, since ${why}`);
  }
}
