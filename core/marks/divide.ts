import type { Message } from '../message.ts';
import type { MarkRange } from './marks.ts';
import { comparePositions, type Position } from './position.ts';

/** Where one group's share of a route ends. */
interface Cut {
  group: number;
  last: Message;
}

function compareMessages(one: Message, other: Message): number {
  return one.lineage.prefix === other.lineage.prefix
    ? one.index - other.index
    : comparePositions(one.position, other.position);
}

/** For each route, the cuts in the order of its positions. Returns undefined if the messages are in another order. */
function cutsInOrder(groups: readonly (readonly Message[])[]): Map<string, Cut[]> | undefined {
  const routes = new Map<string, Cut[]>();
  let route: string | undefined;
  let cuts: Cut[] = [];
  for (const [group, messages] of groups.entries()) {
    for (const message of messages) {
      if (message.lineage.origin.route !== route) {
        route = message.lineage.origin.route;
        routes.set(route, (cuts = routes.get(route) ?? []));
      }
      if (route === '') continue;
      const cut = cuts[cuts.length - 1];
      if (cut && compareMessages(cut.last, message) > 0) return undefined;
      if (cut?.group === group) cut.last = message;
      else cuts.push({ group, last: message });
    }
  }
  return routes;
}

function cutsBySorting(groups: readonly (readonly Message[])[]): Map<string, Cut[]> {
  const all = groups.flatMap((messages, group) => messages.map((last) => ({ group, last })));
  const routes = new Map<string, Cut[]>();
  for (const cut of all.sort((one, other) => compareMessages(one.last, other.last))) {
    const { route } = cut.last.lineage.origin;
    const cuts = routes.get(route) ?? [];
    routes.set(route, cuts);
    if (cuts.at(-1)?.group === cut.group) cuts.pop();
    cuts.push(cut);
  }
  return routes;
}

/**
 * Divides the ranges of a batch among the groups that its messages were split into, such as records. No group
 * gets the position of another group's message, so each can be delivered or lost on its own.
 */
export function divideRanges(
  ranges: readonly MarkRange[],
  groups: readonly (readonly Message[])[],
): (readonly MarkRange[])[] {
  if (groups.length === 1) return [ranges];
  const shares = groups.map((): MarkRange[] => []);
  if (ranges.length === 0 || groups.length === 0) return shares;
  const routes = cutsInOrder(groups) ?? cutsBySorting(groups);
  for (const [route, start, through] of ranges) {
    const cuts = routes.get(route) ?? [];
    let after: Position = start;
    let at = firstCutAfter(cuts, after);
    for (; at < cuts.length - 1; at++) {
      const { position } = cuts[at]!.last;
      if (comparePositions(position, through) >= 0) break;
      shares[cuts[at]!.group]!.push([route, after, position]);
      after = position;
    }
    shares[cuts[at]?.group ?? 0]!.push([route, after, through]);
  }
  return shares;
}

/** The last cut takes whatever follows it. */
function firstCutAfter(cuts: readonly Cut[], position: Position): number {
  let [low, high] = [0, cuts.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (comparePositions(cuts[middle]!.last.position, position) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
