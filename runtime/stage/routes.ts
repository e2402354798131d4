// How a message's route changes as it leaves a stage. Two copies of a position may stand in for each other only if
// they have the same route, so whatever could make them differ is added to it.
import type { Reroute } from '../../binders/lineage-index.ts';
import { audienceOf } from '../../binders/mark-header.ts';
import { type Lineage, NO_LINEAGE } from '../../core/marks/position.ts';
import type { Message } from '../../core/message.ts';
import { epochOf, stageName, type OutputSpec, type StageSpec } from '../../plan/spec.ts';
import { END_OF_ORIGIN } from '../time/progress.ts';

/** Copies of a position on this route may differ in content, and so might go to different partitions. */
const UNSETTLED = '?';
/** A stage has since committed to one of them. */
const SETTLED = '!';
/** A loop through a named destination adds to its route on each round. */
const MAX_ROUTE_LENGTH = 400;
const MAX_REMEMBERED = 4096;

export const NO_ROUTE: Reroute = () => '';

function remembering(reroute: Reroute): Reroute {
  const known = new Map<string, string>();
  return (route) => {
    let result = known.get(route);
    if (result !== undefined) return result;
    if (known.size >= MAX_REMEMBERED) known.clear();
    known.set(route, (result = route === '' || route.length > MAX_ROUTE_LENGTH ? '' : reroute(route)));
    return result;
  };
}

/** Both inputs of a stage may bring the same positions. */
export const secondInputRoute = remembering((route) => `${route}+`);

/** Whether the messages of this route came by an input without progress records, in a stage that sends them. */
export function startsProgress({ input, secondInput, output }: StageSpec, route: string): boolean {
  const from = secondInput && route.endsWith('+') ? secondInput : input;
  return output?.progress === true && from !== undefined && !from.progress;
}

function throughStage(spec: StageSpec, given: string): string {
  const { input, commits, deterministic } = spec;
  if (!input) return given;
  const route = startsProgress(spec, given) ? given + END_OF_ORIGIN : given;
  if (commits) return route.replaceAll(UNSETTLED, SETTLED);
  if (deterministic !== undefined) return deterministic === '' ? route : `${route}@${deterministic}`;
  return route.includes(UNSETTLED) ? route : route + UNSETTLED;
}

/** Whether an earlier epoch of the stage may have sent the same positions, which it got from outside the stream. */
function mayReadAgain({ stream, input, incarnation, resets }: StageSpec): boolean {
  return !!input && (!!resets || (!!incarnation && !input.group.destination.startsWith(`${stream}.`)));
}

/** For one partition of the stage's output, or with none for the whole of a link that has no key. */
export function outputRoute(
  spec: StageSpec,
  output: OutputSpec,
  partition: number | undefined,
  partitions: number,
): Reroute {
  if (!spec.marks) return NO_ROUTE;
  const { link, byPosition, stateKeyExpression, partitionKeyExpression, partitionSelectorExpression } =
    output;
  const key = audienceOf(
    JSON.stringify([byPosition, stateKeyExpression, partitionKeyExpression, partitionSelectorExpression]),
  );
  const isDivided = partition !== undefined && partitions > 1;
  const ending = [
    mayReadAgain(spec) ? `#${epochOf(spec)}` : '',
    // A stream and its tap may both write here, with the same positions.
    link.owned ? '' : `>${audienceOf(stageName(spec))}`,
    isDivided ? `/${partition}.${partitions}.${key}` : '',
  ].join('');
  return remembering((given) => {
    const route = throughStage(spec, given);
    // A partition's marks say which messages are not meant for it. That must hold for every copy of them.
    return isDivided && !byPosition && route.includes(UNSETTLED) ? '' : route + ending;
  });
}

/** A replayed dead letter is no repeat of the delivery that failed, but a second replay is a repeat of the first. */
export function replayRoute(spec: StageSpec): Reroute {
  return remembering((route) => `${route}~${audienceOf(stageName(spec))}${epochOf(spec)}`);
}

/** For messages that are passed on in memory. A record would change their routes as it is written. */
export function withRoutes(messages: readonly Message[], reroute: Reroute): Message[] {
  let from: Lineage | undefined;
  let to = NO_LINEAGE;
  const routed = messages.slice();
  for (let at = 0; at < routed.length; at++) {
    const message = routed[at]!;
    if (message.lineage !== from) {
      const { origin, prefix } = (from = message.lineage);
      const route = reroute(origin.route);
      to = route === origin.route ? from : { origin: { ...origin, route }, prefix };
    }
    if (to !== from) routed[at] = message.placedAt(to, message.index);
  }
  return routed;
}
