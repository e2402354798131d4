// Has the broker free the space of what streams have read, where it does not do so by itself.
import { type Link, namedLink } from '../../core/link.ts';
import { untilAborted } from '../../core/retry.ts';
import { repeatWhileLeading } from '../leader-loop.ts';
import type { StreamContext } from './context.ts';
import type { StreamRecord } from './releases/intent.ts';
import { linksOf } from './releases/topology.ts';

const INTERVAL_MS = 60_000;

/** What the streams read or write, deployed or not. A destination's own producer knows best what kind it is. */
function linksUsedBy(records: StreamRecord[]): Link[] {
  const read = records.flatMap(({ intent }) =>
    intent.resources.groups.map(({ group }) => namedLink(group.destination)),
  );
  const written = records.flatMap(({ intent }) => [...intent.resources.links, ...linksOf(intent.current)]);
  return [...new Map([...read, ...written].map((link) => [link.destination, link])).values()];
}

export function reclaimSpaceWhileLeading(context: StreamContext): void {
  const { server, store } = context;
  repeatWhileLeading(server, 'Freeing space on the broker', INTERVAL_MS, async () => {
    const links = linksUsedBy([...store.records.values()]);
    if (links.length === 0) return;
    const round = (await context.binder()).reclaimSpace?.(links);
    if (!round) return;
    // The server must not wait for a long round in order to stop. Closing the binder then ends it.
    const warnings = await untilAborted(round, server.closing).catch((error: unknown) => {
      if (!server.closing.aborted) throw error;
      return undefined;
    });
    for (const [destination, warning] of warnings ?? [])
      if (context.spaceWarnings?.get(destination) !== warning) server.log.warn({ destination }, warning);
    context.spaceWarnings = warnings;
  });
}

export function spaceWarningsOf(record: StreamRecord, { spaceWarnings }: StreamContext): string[] {
  const warnings = spaceWarnings?.size
    ? linksUsedBy([record]).flatMap(({ destination }) => spaceWarnings.get(destination) ?? [])
    : [];
  return [...new Set(warnings)];
}
