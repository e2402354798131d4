// Whether a sink holds each result exactly once, and what limits it if not. Whatever cannot be told counts as a limit.
import type { Guarantee } from '../../../client/schemas/runtime.ts';
import type { StageSpec } from '../../../plan/spec.ts';
import { isPartitionedByKey } from '../../../plan/streams/exactness.ts';
import type { Neighbours } from '../../../plan/streams/neighbours.ts';
import { hasRepeatablePartitions } from '../../../plan/streams/repeatable.ts';
import { instancesOf } from '../reconcile/step.ts';
import type { Stage } from '../releases/intent.ts';
import { upstreamOf } from '../releases/topology.ts';
import type { LiveView } from './view.ts';

type Limit = Guarantee['limits'][number];
type Running = Pick<LiveView, 'release' | 'seen'>;

export interface Surroundings {
  neighbours: Neighbours;
  /** Of another stream, if that is deployed. */
  viewOf: (stream: string) => Promise<Running | undefined>;
  /** The stream's links that may hold messages from a time without marks. */
  unmarkedLinksOf: (stream: string) => Promise<string[]>;
}

/** A stage on the way to a sink. */
interface Step {
  stage: Stage;
  view: Running;
}

/** What the plan says of a stage itself. */
function plannedLimit({ app, input, output, marks }: StageSpec): string | undefined {
  if (app.foreign) return 'It is a Spring app, which does not recognise a message that comes again.';
  if (app.type === 'sink') {
    if (app.exactlyOnce) return undefined;
    return 'It does not record which messages it has written, so it may write one again after a crash.';
  }
  if (!hasRepeatablePartitions(output))
    return 'Its partition key has a placeholder, the clock or a random value, so a repeat may take another partition.';
  if (!marks) {
    return 'It does not mark what it sends. Remove producer.marks=false or, if version 0.1.0 deployed the stream, update it.';
  }
  if (!input && !app.exactlyOnce)
    return `The ${app.name} source cannot tell whether it has read a message before.`;
  return undefined;
}

/** What only the running instances can tell. */
function reportedLimit({ stage, view }: Step): string | undefined {
  const statuses = instancesOf(stage, view.seen).flatMap(({ status }) => status ?? []);
  const reported = statuses.find(({ atLeastOnce }) => atLeastOnce)?.atLeastOnce;
  const started = statuses.filter(({ phase }) => phase !== 'starting' && phase !== 'standby');
  const isUnknown = stage.spec.app.exactlyOnce && started.length < stage.spec.count;
  return reported ?? (isUnknown ? 'Not all of its instances have reported yet.' : undefined);
}

/** The stages that a message passes on its way to `last`, through the streams that are tapped too. */
async function pathTo(
  last: Step,
  side: 'input' | 'secondInput',
  { neighbours, viewOf, unmarkedLinksOf }: Surroundings,
) {
  const steps = [last];
  const limits: Limit[] = [];
  for (;;) {
    const { stage, view } = steps[0]!;
    const { stream } = stage.spec;
    const input = stage.spec[steps.length === 1 ? side : 'input'];
    if (!input) break;
    const { destination } = input.group;
    const limit = (reason: string) => limits.unshift({ at: `:${destination}`, reason });
    if (neighbours.isShared(input.group, stream))
      limit(`Another stream reads it in the same group, and may get a message that this one has had.`);

    const own = upstreamOf(stage, view.release!, input);
    const owner = own ? stream : neighbours.owner(destination, stream);
    const ownerView = own ? view : owner === undefined ? undefined : await viewOf(owner);
    const producer = ownerView?.release?.stages.find(
      ({ spec }) => spec.output?.link.destination === destination,
    );
    if (owner !== undefined && !producer) limit(`Stream "${owner}", which writes it, is not deployed.`);
    else if (!producer?.spec.output!.link.owned) {
      limit(
        'It is a named destination, to which a router or another program may send a message twice unnoticed.',
      );
    } else if (neighbours.writers(destination, owner!).length > 0) limit('Another stream writes to it too.');
    if (!producer) break;
    if (producer.spec.marks && (await unmarkedLinksOf(owner!)).includes(destination))
      limit('Its backlog may hold messages that were sent without marks. This ends once it has been empty.');
    if (steps.some((step) => step.stage === producer)) {
      limit('Its messages go round in a loop.');
      break;
    }
    steps.unshift({ stage: producer, view: ownerView! });
  }
  return { steps, limits };
}

function limitsOfStages(steps: Step[], sink: Stage): Limit[] {
  const limits: Limit[] = [];
  /** Whether two copies of a message may differ by now. See runtime/stage/routes.ts. */
  let mayVary = false;
  for (const step of steps) {
    const { stream, label, input, output, commits, deterministic } = step.stage.spec;
    mayVary = input !== undefined && !commits && (mayVary || deterministic === undefined);
    const strays = mayVary && isPartitionedByKey(output) && output!.link.partitions > 1;
    const reason =
      plannedLimit(step.stage.spec) ??
      reportedLimit(step) ??
      (strays && 'Its outputs may differ when it sends them again, and so take another partition.');
    if (reason) limits.push({ at: stream === sink.spec.stream ? label : `${stream}.${label}`, reason });
  }
  return limits;
}

export async function guaranteeOf(sink: Stage, view: Running, around: Surroundings): Promise<Guarantee> {
  const found: Limit[] = [];
  /** The sink, and each stage on the way to it that has a second input. Each is the end of one path. */
  const ends = new Map([[sink, view]]);
  for (const [stage, running] of ends) {
    const { steps, limits } = await pathTo(
      { stage, view: running },
      stage === sink ? 'input' : 'secondInput',
      around,
    );
    found.push(...limits, ...limitsOfStages(steps, sink));
    for (const step of steps) if (step.stage.spec.secondInput) ends.set(step.stage, step.view);
  }
  const limits = [...new Map(found.map((limit) => [`${limit.at} ${limit.reason}`, limit])).values()];
  return { level: limits.length === 0 ? 'exactly once' : 'at least once', limits };
}
