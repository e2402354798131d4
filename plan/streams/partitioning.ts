// Partitions the input of a stage whose instances cannot simply compete for it: by its key, so that each key's state
// is in one instance, or by position, so that a message that comes again reaches the instance that has had it.
import packageJson from '../../package.json' with { type: 'json' };
import { namedLink } from '../../core/link.ts';
import { type InputSpec, type OutputSpec, type Partitioning, stageId, type StageSpec } from '../spec.ts';
import { pick } from '../spring/broker-options.ts';
import type { Draft } from './draft.ts';
import type { LinkContext } from './link-context.ts';
import { hasRepeatablePartitions } from './repeatable.ts';

/** Divides evenly among 2, 3, 4, 6 and 12 instances, so that most scaling keeps the link as it is. */
const PARTITIONS = 12;
const USER_EXPRESSIONS = ['partitionKeyExpression', 'partitionSelectorExpression'] as const;

/** A planned stage, and what the user wrote of it. A repartitioning step has no draft. */
export interface Planned {
  spec: StageSpec;
  draft?: Draft;
}

export interface PartitioningContext extends LinkContext {
  /** `deployer.*` settings, which a repartitioning step takes. */
  deployer: Record<string, string>;
  /** The labels, ids and links that the stream's stages have or have had. */
  names: Set<string>;
  inProcess: boolean;
}

/** Whether several instances read the stage's input, now or once it is autoscaled. */
export function hasSeveralReaders({ spec, draft }: Planned): boolean {
  return (draft?.mostInstances ?? 1) > 1 && !spec.input?.singleReader;
}

/** Whether nothing but the plan decides how the link is partitioned, and which messages are on it. */
export function isPrivateLink({ spec: producer }: Planned, { group }: InputSpec, context: LinkContext) {
  const { link } = producer.output!;
  const hasOwnRouting =
    link.rabbit?.exchangeType === 'fanout' ||
    (link.rabbit?.routingKey ?? group.rabbit?.bindingRoutingKey) !== undefined;
  const hasOtherWriters = context.neighbours.writers(link.destination, context.stream).length > 0;
  const isShared = context.neighbours
    .readers(link.destination, context.stream, `group ${group.name}`)
    .some((reader) => reader.group === group.name);
  return link.owned && !producer.app.foreign && !hasOwnRouting && !hasOtherWriters && !isShared;
}

function isUnderControl(producer: Planned, input: InputSpec, context: LinkContext) {
  // The producer would compute the key before the message has the content type that the reader gives it.
  const isRelabelled = input.contentType !== undefined && producer.spec.output!.contentType === undefined;
  return !isRelabelled && isPrivateLink(producer, input, context);
}

function partitionsFor(
  destination: string,
  consumer: Draft,
  producer: Draft | undefined,
  context: LinkContext,
) {
  const { mostInstances } = consumer;
  const { partitionCount, minPartitions = 1 } = producer?.output ?? {};
  if (partitionCount !== undefined) return Math.max(partitionCount, mostInstances);
  const before = context.previous?.stages.find(
    ({ output }) => output?.link.destination === destination,
  )?.output;
  const kept = before?.link.keyed && before.partitionCount === undefined ? before.link.partitions : 0;
  const least = Math.max(mostInstances, minPartitions);
  return kept >= least ? kept : Math.ceil(least / PARTITIONS) * PARTITIONS;
}

function divide(output: OutputSpec, input: InputSpec, by: Partitioning, partitions: number): void {
  Object.assign(output, by === 'position' ? { byPosition: true } : by);
  Object.assign(output.link, { keyed: true, partitions });
  input.group.partitions = partitions;
  input.partitionedBy = by;
}

export function partition(
  producer: Planned,
  consumer: Planned,
  by: Partitioning,
  context: LinkContext,
): void {
  const output = producer.spec.output!;
  const partitions = partitionsFor(output.link.destination, consumer.draft!, producer.draft, context);
  divide(output, consumer.spec.input!, by, partitions);
  output.partitionCount = producer.draft?.output.partitionCount;
}

/** A `bridge` that takes over the stage's input, and gives the stage a link that the plan can partition. */
function repartitioningStep(
  { spec, draft }: Planned,
  side: 'input' | 'secondInput',
  context: PartitioningContext,
): Planned {
  const { stream, names } = context;
  const input = spec[side]!;
  const ending = side === 'input' ? '-repartition' : '-with-repartition';
  let suffix = ending;
  const isTaken = () => [spec.label, stageId(spec)].some((name) => names.has(name + suffix));
  for (let number = 2; isTaken(); number++) suffix = `${ending}-${number}`;
  const [label, id] = [spec.label + suffix, stageId(spec) + suffix];
  names.add(label).add(id);

  const destination = `${stream}.${id}`;
  const kafka = pick(input.group.kafka ?? {}, ['replicationFactor']);
  const rabbit = pick(input.group.rabbit ?? {}, ['prefix', 'quorum']);
  const group = { destination, name: stream, start: 'earliest', kafka, rabbit } as const;
  spec[side] = { ...input, group, tap: false, contentType: undefined };
  return {
    spec: {
      stream,
      label,
      id: id === label ? undefined : id,
      app: {
        name: 'bridge',
        type: 'processor',
        version: packageJson.version,
        uri: 'builtin:processor/bridge',
      },
      options: {},
      input: { ...input, concurrency: 1 },
      output: { link: { ...namedLink(destination), owned: true, wire: context.wire, kafka, rabbit } },
      // Several instances would mix up the order of a key's messages.
      count: 1,
      marks: (!context.inProcess && draft?.output.marks !== false) || undefined,
      repartitionsFor: stageId(spec),
      repartitionsSecondInput: side === 'secondInput' || undefined,
      deployer: context.deployer,
    },
  };
}

/** Keeps the user's partitioning if it suits the stage, and tells the stage of it. */
function adoptPartitioning(producer: Planned | undefined, { spec }: Planned, context: LinkContext): boolean {
  const input = spec.input!;
  if (input.group.partitions === undefined) return false;
  const output = producer?.spec.output;
  if (spec.stateKey) {
    const { expression } = spec.stateKey;
    const isSameKey = output?.partitionKeyExpression?.trim() === expression.trim();
    if (!isSameKey || output.partitionSelectorExpression || !isUnderControl(producer!, input, context))
      return false;
    // State is found by the text of a key, so a number has to be hashed as text too.
    Object.assign(output, (input.partitionedBy = { stateKeyExpression: expression }));
    output.messageKeyExpression ??= output.partitionKeyExpression;
    return true;
  }
  const writers = context.neighbours.writers(input.group.destination, context.stream, 'deployed');
  const leader = output ?? writers.find((writer) => writer.spec?.output?.link.keyed)?.spec?.output;
  input.partitionedBy =
    leader && spec.commits && hasRepeatablePartitions(leader) ? partitioningOf(leader) : 'position';
  if (output && spec.app.stateful && !producer.spec.app.foreign) output.fixedPartitions = true;
  return true;
}

/** How the producer chooses a partition of a keyed link. */
export function partitioningOf(output: OutputSpec): Partitioning {
  if (output.byPosition) return 'position';
  return pick(output, output.stateKeyExpression ? ['stateKeyExpression'] : USER_EXPRESSIONS) ?? {};
}

/**
 * Makes each message reach one certain instance of the consumer. `producer` is the stage of this stream that writes
 * its input. Returns a step that must go between them, if their link cannot be partitioned as it is.
 */
export function planPartitions(
  producer: Planned | undefined,
  consumer: Planned,
  context: PartitioningContext,
): Planned | undefined {
  if (adoptPartitioning(producer, consumer, context) || !hasSeveralReaders(consumer)) return undefined;
  const { stateKey, input } = consumer.spec;
  const by = stateKey ? { stateKeyExpression: stateKey.expression } : 'position';
  const link = producer?.spec.output?.link;
  if (producer && !link!.keyed && isUnderControl(producer, input!, context)) {
    partition(producer, consumer, by, context);
    return undefined;
  }
  // Kafka keeps the order only within a partition.
  if (link?.owned && !link.keyed) link.partitions = 1;
  const step = repartitioningStep(consumer, 'input', context);
  partition(step, consumer, by, context);
  return step;
}

/** A step that divides the stage's second input as its first is divided, if several instances read them. */
export function planSecondPartitions(consumer: Planned, context: PartitioningContext): Planned | undefined {
  const { spec } = consumer;
  const key = spec.stateKey?.second;
  if (!key || !hasSeveralReaders(consumer)) return undefined;
  const step = repartitioningStep(consumer, 'secondInput', context);
  const by = { stateKeyExpression: key.expression };
  divide(step.spec.output!, spec.secondInput!, by, spec.input!.group.partitions!);
  return step;
}
