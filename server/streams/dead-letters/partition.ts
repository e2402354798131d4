// Which partition a replayed dead letter goes to. The link may have been partitioned otherwise when it failed, and the
// message must reach the instance that has its key's state now.
import type { ReplayPartitioner } from '../../../binders/binder.ts';
import { unmarked } from '../../../binders/mark-header.ts';
import type { InputSpec } from '../../../plan/spec.ts';
import { partitioningOf } from '../../../plan/streams/partitioning.ts';
import { hasRepeatablePartitions } from '../../../plan/streams/repeatable.ts';
import { compileHash, partitionOf, partitionsInUse } from '../../../runtime/stage/addressing.ts';
import type { StreamContext } from '../context.ts';
import type { Release, Stage } from '../releases/intent.ts';
import { upstreamOf } from '../releases/topology.ts';

/** Where dead letters go back into a stream. */
export interface Entry {
  stage: Stage;
  input: InputSpec;
}

/** A dead letter whose key cannot be worked out here stays in its partition, or takes one that the link still has. */
export async function partitioner(
  { stage, input }: Entry,
  release: Release,
  context: StreamContext,
): Promise<ReplayPartitioner> {
  const { group, partitionedBy } = input;
  if (group.partitions === undefined) return () => undefined;
  let [by, partitions] = [partitionedBy, group.partitions];
  const { app, output } = upstreamOf(stage, release, input)?.spec ?? {};
  if (output) {
    const publisher = await (await context.binder()).openPublisher(output.link);
    await publisher.close();
    partitions = partitionsInUse(output, publisher.partitions);
    // A Spring app may take its key from code of its own.
    const isKnown = hasRepeatablePartitions(output) && (!app!.foreign || output.partitionKeyExpression);
    by = isKnown ? partitioningOf(output) : undefined;
  }
  const hashOf = typeof by === 'object' ? compileHash(by) : () => null;
  return (deadLetter) => {
    const hash = hashOf(unmarked(deadLetter).message);
    return hash === null ? (deadLetter.partition ?? 0) % partitions : partitionOf(hash, partitions);
  };
}
