// Plans the progress records by which a stage that works by event time learns how far those before it have come.
import { type EventTimeSpec, type InputSpec, inputsOf, type StageSpec } from '../spec.ts';
import type { LinkContext } from './link-context.ts';
import { hasSeveralReaders, isPrivateLink, partition, type Planned } from './partitioning.ts';

/** Whether the stage has a clock, or passes progress on to one that has. */
const followsProgress = ({ app, output }: StageSpec) => !!(app.eventTime ?? output?.progress);

/** The destinations on which the stage has to judge for itself whether more is to come. */
export function destinationsWithoutProgress(spec: StageSpec): string[] {
  const inputs = followsProgress(spec) ? inputsOf(spec) : [];
  return inputs.flatMap(({ progress, group }) => (progress ? [] : group.destination));
}

function eventTimeOf({ spec, draft }: Planned, input: InputSpec): EventTimeSpec {
  function valueOf(key: string): string | undefined {
    const value = spec.options[key] ?? draft?.app.manifest.options?.properties[key]?.default;
    return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
  }
  return {
    time: (input === spec.secondInput ? valueOf('withTime') : undefined) ?? valueOf('time'),
    timeFormat: valueOf('timeFormat'),
    zone: valueOf('zone'),
    lateness: valueOf('lateness'),
  };
}

/** The stage whose `|` leads to this input. What `--with` names is read as a tap, even within the stream. */
function producerOf(input: InputSpec, reader: StageSpec, stages: Planned[]): Planned | undefined {
  const { destination } = input.group;
  const isSecond = input === reader.secondInput || reader.repartitionsSecondInput;
  return stages.find(
    ({ spec }) =>
      spec.output?.link.destination === destination &&
      spec !== reader &&
      (!isSecond || spec.repartitionsSecondInput),
  );
}

/**
 * Asks for progress records on each link that leads to a stage with a clock, as far upstream as links can carry them.
 * They count only if they arrive in order, so each partition of such a link gets one reader.
 */
export function planProgress(stages: Planned[], context: LinkContext): void {
  for (const reader of stages.toReversed()) {
    const { spec } = reader;
    if (!followsProgress(spec)) continue;
    for (const input of [spec.input, spec.secondInput]) {
      const producer = input && producerOf(input, spec, stages);
      const output = producer?.spec.output;
      if (!input || output?.link.wire !== 'packed' || !isPrivateLink(producer!, input, context)) continue;
      const { link } = output;
      output.progress = input.progress = true;
      if (link.direct) continue;
      if (!link.keyed && hasSeveralReaders(reader) && !spec.host)
        partition(producer!, reader, 'position', context);
      if (!link.keyed) link.partitions = 1;
      else if (spec.app.eventTime) output.eventTime = eventTimeOf(reader, input);
    }
  }
  markAfterJoins(stages.map(({ spec }) => spec));
}

/** The stages are in the order of the stream. */
function markAfterJoins(specs: readonly StageSpec[]): void {
  const afterJoins = new Set<string | undefined>();
  for (const spec of specs) {
    const inputs = inputsOf(spec).filter(
      ({ progress, group }) => progress && afterJoins.has(group.destination),
    );
    if (spec.app.eventTime) for (const input of inputs) input.followsJoin = true;
    if (spec.secondInput || (inputs.length > 0 && !spec.app.eventTime))
      afterJoins.add(spec.output?.link.destination);
  }
}

/** In one process, only the stages from a join to the next one with a clock need progress records. */
export function withProgressAfterJoins(planned: readonly StageSpec[]): StageSpec[] {
  const specs = structuredClone(planned) as StageSpec[];
  for (const [at, { secondInput }] of specs.entries()) {
    const end = specs.findIndex(({ app }, index) => index > at && app.eventTime);
    const chain = secondInput && end > 0 ? specs.slice(at, end + 1) : [];
    if (chain.some(({ count, input }) => count > 1 || input?.group.partitions !== undefined)) continue;
    for (const [index, reader] of chain.slice(1).entries())
      chain[index]!.output!.progress = reader.input!.progress = true;
  }
  markAfterJoins(specs);
  return specs;
}

/**
 * A tap can make a link plain, or send a fused one through the broker, where several instances compete for it.
 * Progress then starts at that link's reader.
 */
export function withoutLostProgress(planned: readonly StageSpec[]): StageSpec[] {
  const specs = structuredClone(planned) as StageSpec[];
  for (const reader of specs.toReversed()) {
    for (const input of [reader.input, reader.secondInput]) {
      if (!input?.progress) continue;
      const output = specs.find((spec) => spec.output?.link.destination === input.group.destination)!.output!;
      const { wire, direct } = output.link;
      const isInOrder = direct === true || !reader.host || reader.count <= 1;
      if (wire === 'packed' && isInOrder && followsProgress(reader)) continue;
      delete input.progress;
      delete output.progress;
      delete output.eventTime;
    }
  }
  return specs;
}
