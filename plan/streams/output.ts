// Plans the producer's end of a link.
import { DEFAULT_MAX_BACKLOG_BYTES } from '../../core/link.ts';
import { mergeBindings } from '../spring/bindings.ts';
import {
  constantRoutingKey,
  destinationOptions,
  inheritedFrom,
  linkOptions,
  pick,
  refuseDisagreement,
} from '../spring/broker-options.ts';
import type { Draft } from './draft.ts';
import { isForeign, type LinkContext } from './link-context.ts';
import type { Neighbour } from './neighbours.ts';
import { refuse } from '../setting.ts';
import type { OutputSpec } from '../spec.ts';

interface Ends {
  destination: string;
  producer: Draft;
  /** The next stage, if it reads this destination. */
  consumer?: Draft;
  /** The stages of other streams that use the destination. */
  readers: Neighbour[];
  writers: Neighbour[];
}

/** The output whose partitioning other streams must follow: that of the link's owner, or else of an earlier writer. */
export function leadingOutput(writers: readonly Neighbour[]): OutputSpec | undefined {
  const outputs = writers.flatMap(({ spec }) => spec?.output ?? []);
  return outputs.find(({ link }) => link.owned) ?? outputs.find(({ link }) => link.keyed) ?? outputs[0];
}

/** A second writer of a link that the planner has partitioned must choose the same partitions as the first. */
function plannedKeying({ destination, producer }: Ends, leader: OutputSpec) {
  const { partitionKeyExpression = leader.partitionKeyExpression } = producer.output;
  if (!isForeign(producer) && partitionKeyExpression === leader.partitionKeyExpression)
    return pick(leader, [
      'stateKeyExpression',
      'byPosition',
      'partitionKeyExpression',
      'messageKeyExpression',
    ]);
  refuse(
    'conflicting-options',
    `${destination} is partitioned for the state of the stage that reads it, which "${producer.label}" would not follow.`,
    `Create this stream without deploying it, and update the stream that owns ${destination}, which then gets a repartitioning step.`,
  );
}

/** The key's settings if the link is keyed. */
function keying(ends: Ends, leader: OutputSpec | undefined): Omit<OutputSpec, 'link'> | undefined {
  const { destination, producer, consumer, readers } = ends;
  const EXPRESSIONS = ['partitionKeyExpression', 'partitionSelectorExpression'] as const;
  const given = pick(producer.output, EXPRESSIONS);
  if (given && producer.output.partitioned === false) {
    refuse(
      'conflicting-options',
      `"${producer.label}" has a partition expression and producer.partitioned=false.`,
      'Remove one.',
    );
  }
  if (leader?.stateKeyExpression ?? leader?.byPosition) return plannedKeying(ends, leader);
  if (given || producer.output.partitioned) return given ?? {};
  if (consumer?.input.partitioned) return { partitionKeyExpression: 'payload' };
  if (leader?.link.keyed) return pick(leader, [...EXPRESSIONS, 'fixedPartitions']) ?? {};
  const partitioned = !consumer && readers.find(({ input }) => input?.group.partitions !== undefined);
  if (!partitioned) return undefined;
  const remedy = `Give app.${producer.label}.producer.partitionKeyExpression.`;
  refuse(
    'conflicting-options',
    `Stream "${partitioned.stream}" reads ${destination} by partition, but "${producer.label}" gives no key.`,
    remedy,
  );
}

function keyedPartitions(ends: Ends, leader: OutputSpec | undefined, context: LinkContext): number {
  const { destination, producer, consumer, readers } = ends;
  const { partitionCount, minPartitions = 1 } = producer.output;
  const stages = context.previous?.stages ?? [];
  const before = stages.find(({ output }) => output?.link.destination === destination)?.output;
  const isChanged = partitionCount !== undefined && partitionCount !== before?.partitionCount;
  const kept = before?.link.keyed && !isChanged ? before.link.partitions : 0;
  // A Spring app reads only the partition of its index, so the partitions follow its count.
  if (consumer && isForeign(consumer)) return partitionCount ?? Math.max(consumer.count, 1);
  if (consumer) return Math.max(partitionCount ?? 0, kept, consumer.count, minPartitions);

  const inUse = leader?.link.keyed
    ? leader.link.partitions
    : readers.map(({ input }) => input?.group.partitions).find(Boolean);
  if (inUse !== undefined && (partitionCount ?? inUse) !== inUse) {
    const message = `Other streams use ${destination} with ${inUse} partitions, not ${partitionCount}.`;
    refuse('conflicting-options', message, 'Leave out partitionCount, or undeploy them first.');
  }
  return (
    partitionCount ?? inUse ?? Math.max(kept, minPartitions, ...readers.map(({ spec }) => spec?.count ?? 1))
  );
}

function checkSharing(
  ends: Ends,
  keyed: boolean,
  leader: OutputSpec | undefined,
  context: LinkContext,
): void {
  const { destination, producer, consumer, readers, writers } = ends;
  const isRead = (name: string) =>
    name === (consumer && (consumer.input.group ?? context.stream)) ||
    context.neighbours
      .readers(destination, context.stream, `group ${name}`)
      .some(({ group }) => group === name);
  const unread = producer.output.requiredGroups?.split(',').find((name) => !isRead(name.trim()));
  if (unread !== undefined && !isForeign(producer)) {
    const remedy = `Create that stream first, as :${destination} --group=${unread.trim()} > ..., or remove requiredGroups.`;
    refuse(
      'unsupported-option',
      `No stream reads ${destination} in the required group "${unread.trim()}".`,
      remedy,
    );
  }
  const owner = context.neighbours.owner(destination, context.stream);
  if (keyed && leader?.link.owned && !leader.link.keyed) {
    refuse(
      'conflicting-options',
      `${destination} is a link of stream "${owner}", and is not keyed.`,
      'Partition it there.',
    );
  }
  if (owner)
    context.warnings.push(
      `:${destination} is a link of stream "${owner}", which will receive these messages too.`,
    );
  for (const { stream } of consumer ? writers : []) {
    context.warnings.push(
      `Stream "${stream}" also writes to ${destination}, so "${consumer?.label}" receives its messages too.`,
    );
  }
  for (const { stream, spec, input } of keyed ? readers : []) {
    if (spec && spec.count > 1 && input === spec.input && input?.group.partitions === undefined) {
      context.warnings.push(
        `Stream "${stream}" will get a new release, to read ${destination} in order per key.`,
      );
    }
  }
}

export function planOutput(
  destination: string,
  producer: Draft,
  consumer: Draft | undefined,
  context: LinkContext,
): OutputSpec {
  const { stream, neighbours, catalog } = context;
  // Streams that are not deployed matter only to a stream's own link, whose form must suit them later.
  const only = consumer ? undefined : 'deployed';
  const readers = neighbours.readers(destination, stream, only);
  const writers = neighbours.writers(destination, stream, only);
  const ends = { destination, producer, consumer, readers, writers };
  const leader = consumer ? undefined : leadingOutput(writers);
  const otherEnd = consumer ? destinationOptions(consumer.input) : leader ? inheritedFrom(leader.link) : {};
  refuseDisagreement(destination, producer.output, otherEnd);
  const binding = mergeBindings([otherEnd, producer.output]);

  const key = keying(ends, leader);
  if (key && key.partitionKeyExpression === undefined && isForeign(producer)) {
    const remedy = `Give app.${producer.label}.producer.partitionKeyExpression.`;
    refuse(
      'missing-option',
      `"${producer.label}" is a Spring app, which partitions only by an expression.`,
      remedy,
    );
  }
  checkSharing(ends, !!key, leader, context);

  const owned = !!consumer && destination === context.linkOf(producer.label);
  const mayPack =
    owned &&
    !isForeign(producer) &&
    !isForeign(consumer) &&
    ![...readers, ...writers].some(
      ({ app, spec }) => (spec?.app ?? catalog.find(app.type, app.name)?.manifest)?.foreign,
    );
  if (binding.wire === 'packed' && !mayPack) {
    context.warnings.push(
      `${destination} stays plain: only a stream's own link between Millrace apps can be packed.`,
    );
  }
  const sharers = [
    consumer?.count,
    binding.partitionCount,
    binding.minPartitions,
    ...readers.map(({ spec }) => (spec?.input?.singleReader ? 1 : spec?.count)),
  ];
  return {
    link: {
      destination,
      owned,
      foreignWriter: (!owned && isForeign(producer)) || undefined,
      wire: mayPack ? (binding.wire ?? context.wire) : 'plain',
      keyed: !!key,
      partitions: key
        ? keyedPartitions(ends, leader, context)
        : Math.max(1, ...sharers.map((count) => count ?? 1)),
      maxBacklogBytes: binding.maxBacklogBytes ?? DEFAULT_MAX_BACKLOG_BYTES,
      ...pick(binding, ['retentionMs']),
      ...linkOptions({ ...binding, routingKey: constantRoutingKey(binding, isForeign(producer)) }),
    },
    ...key,
    partitionCount: key && binding.partitionCount,
    ...pick(binding, ['messageKeyExpression', 'contentType']),
  };
}
