// A link that was written without marks may hold a message twice, and no later stage can tell.
import type { StreamContext } from '../context.ts';
import type { StreamRecord } from '../releases/intent.ts';

/** Those of the record's unmarked links that may still hold such a message. */
export async function stillUnmarked(record: StreamRecord, context: StreamContext): Promise<string[]> {
  const { current, proven, previous, next } = record.intent;
  const left: string[] = [];
  for (const destination of record.unmarkedLinks ?? []) {
    const producer = current?.stages.find(({ spec }) => spec.output?.link.destination === destination);
    const hasEnded = proven && !previous && !next && (!producer || producer.spec.marks);
    const groups = hasEnded ? context.store.neighbours.groupsOn(destination) : [];
    const backlogs = await Promise.all(groups.map(async (group) => (await context.binder()).backlog(group)));
    if (!hasEnded || backlogs.some(({ records }) => records > 0)) left.push(destination);
  }
  return left;
}

/** Stores which links have been seen empty, so that a later backlog on them does not count. */
export async function forgetEmptiedLinks(record: StreamRecord, context: StreamContext): Promise<void> {
  if (!record.unmarkedLinks || !context.server.leadership.isLeader) return;
  const left = await stillUnmarked(record, context);
  if (left.length === record.unmarkedLinks.length) return;
  await context.store.save(record, {
    record: { ...record, unmarkedLinks: left.length > 0 ? left : undefined },
  });
}
