// Plans the consumer's end of a link.
import type { Link } from '../../core/link.ts';
import { mergeBindings } from '../spring/bindings.ts';
import {
  groupOptions,
  inheritedFrom,
  pick,
  queueOptions,
  refuseDisagreement,
} from '../spring/broker-options.ts';
import type { Draft } from './draft.ts';
import { isForeign, type LinkContext } from './link-context.ts';
import { leadingOutput } from './output.ts';
import { refuse } from '../setting.ts';
import type { InputSpec, OutputSpec, RetryPolicy } from '../spec.ts';
import { refuseEmptyTap } from './taps.ts';

const DEFAULT_RETRY: RetryPolicy = {
  maxAttempts: 3,
  initialDelayMs: 1000,
  multiplier: 2,
  maxDelayMs: 10_000,
};

/** The stage before, if it writes what this one reads. */
export interface Upstream {
  producer: Draft;
  link: Link;
}

/** How many partitions a stage reads from a named destination or another stream's link. Undefined if unkeyed. */
function joinedPartitions(
  destination: string,
  consumer: Draft,
  written: OutputSpec | undefined,
  context: LinkContext,
) {
  const { partitioned } = consumer.input;
  const link = written?.link;
  // Partitions that the planner made for another stage's sake come and go with that stage's count.
  const isPlanned = written?.byPosition ?? (written?.stateKeyExpression && !written.partitionKeyExpression);
  if (link?.keyed) return (partitioned ?? (consumer.count > 1 && !isPlanned)) ? link.partitions : undefined;
  if (!partitioned) return undefined;
  if (link) {
    const remedy = 'Give its producer a partitionKeyExpression, or remove consumer.partitioned.';
    refuse(
      'conflicting-options',
      `"${consumer.label}" cannot read ${destination} by partition: it is not keyed.`,
      remedy,
    );
  }
  const before = context.previous?.stages.find(({ input }) => input?.group.destination === destination);
  return Math.max(consumer.count, 1, isForeign(consumer) ? 0 : (before?.input?.group.partitions ?? 0));
}

/** Whether other streams read in the same group, and so share its messages. */
function sharesGroup(destination: string, group: string, keyed: boolean, context: LinkContext): boolean {
  const { stream: self, neighbours, warnings } = context;
  const sharers = neighbours
    .readers(destination, self, `group ${group}`)
    .filter((reader) => reader.group === group);
  const running = sharers.find(({ input }) => input && (keyed || input.group.partitions !== undefined));
  if (running) {
    const message = `Stream "${running.stream}" already reads the partitions of ${destination} in group "${group}".`;
    refuse(
      'shared-group',
      message,
      'Only one stream may read a keyed link in each group. Scale that stream, or use another group.',
    );
  }
  const streams = new Set(sharers.map(({ stream }) => stream));
  if (neighbours.owner(destination, self) === group) streams.add(group);
  for (const stream of streams) {
    warnings.push(
      `Stream "${stream}" also reads ${destination} in group "${group}": each message goes to only one of them, and the group stays when they are undeployed.`,
    );
  }
  return streams.size > 0;
}

export function planInput(
  destination: string,
  consumer: Draft,
  upstream: Upstream | undefined,
  context: LinkContext,
): InputSpec {
  const { stream, neighbours } = context;
  const owner = neighbours.owner(destination, stream);
  const { label, count, input } = consumer;
  if (destination.includes(',') && !isForeign(consumer)) {
    refuse(
      'unsupported-option',
      `"${label}" can read only one destination.`,
      'Bridge each into one: :a > :all.',
    );
  }
  if (!upstream && input.tap !== false) refuseEmptyTap(destination, stream, neighbours);
  const written = leadingOutput(neighbours.writers(destination, stream, 'deployed'));
  const link = upstream?.link ?? written?.link;
  const inherited = link ? inheritedFrom(link) : {};
  refuseDisagreement(destination, inherited, input);
  const binding = mergeBindings([
    inherited,
    isForeign(consumer) ? { autoBindDlq: input.deadLetters !== false } : {},
    upstream ? queueOptions(upstream.producer.output) : {},
    input,
  ]);

  const ownPartitions = link?.keyed ? link.partitions : undefined;
  const partitions = upstream ? ownPartitions : joinedPartitions(destination, consumer, written, context);
  if (partitions !== undefined && count > 0 && partitions !== count && isForeign(consumer)) {
    const message = `"${label}" is a Spring app, which reads one partition an instance, and ${destination} has ${partitions}.`;
    refuse(
      'conflicting-options',
      message,
      `Give deployer.${label}.count=${partitions}, or change partitionCount.`,
    );
  }
  if (partitions !== undefined && count > partitions) {
    context.warnings.push(
      `${destination} has ${partitions} partitions, so ${count - partitions} of "${label}" will be idle.`,
    );
  }

  const name = binding.group ?? context.stream;
  const isShared = sharesGroup(destination, name, partitions !== undefined, context);
  const joinsLink = !upstream && input.tap !== false && owner !== undefined;
  const isMainGroup = owner === name;
  const isOwned = upstream !== undefined || owner !== undefined;
  return {
    group: {
      destination,
      name,
      partitions,
      start: binding.start ?? (joinsLink && !isMainGroup ? 'latest' : 'earliest'),
      shared: (isOwned && (isShared || name !== context.stream)) || undefined,
      deadLetterName: binding.deadLetterName,
      ...groupOptions(binding),
    },
    tap: joinsLink && !isShared,
    concurrency: binding.concurrency ?? 1,
    retry: {
      ...DEFAULT_RETRY,
      ...pick(binding, ['maxAttempts', 'initialDelayMs', 'multiplier', 'maxDelayMs']),
    },
    deadLetters: binding.deadLetters ?? true,
    contentType: binding.contentType,
  };
}
