// Sets a group's offsets back. See `Binder.rewind`.
import type { KafkaClient } from '../../connectors/kafka/client.ts';
import { scan } from '../../connectors/kafka/fetch.ts';
import { commitFromOutside } from '../../connectors/kafka/membership.ts';
import { committedOffsets, newPass, offsetsAt, type Range, ranges } from '../../connectors/kafka/offsets.ts';
import type { Group } from '../../core/link.ts';
import type { Rewound } from '../binder.ts';
import { isTrimmed } from './retention.ts';
import type { Topic, Topics } from './topics.ts';

function keepsAcknowledged(topic: Topic): boolean {
  return !isTrimmed(topic) || topic.ownership?.role === 'named' || topic.ownership?.retention !== undefined;
}

async function oldestTime(client: KafkaClient, topic: string, stored: Range[]): Promise<number | undefined> {
  const times: number[] = [];
  for (const [partition, { start, end }] of stored.entries()) {
    for await (const [first] of scan(client, { topic, partition, offset: start }, end)) {
      if (!first) continue;
      // Another program may give a record no time, or one in another unit.
      if (first.timestamp >= 0) times.push(Math.min(first.timestamp, Date.now()));
      break;
    }
  }
  return times.length > 0 ? Math.min(...times) : undefined;
}

export async function rewind(
  topics: Topics,
  group: Group,
  to: number,
  dryRun: boolean,
): Promise<Rewound | undefined> {
  const { client } = topics;
  const found = await topics.find(group.destination);
  if (!found || !keepsAcknowledged(found)) return undefined;
  const topic = found.name;
  const [committed, stored, recent] = await client.retryBriefly(() =>
    Promise.all([
      committedOffsets(client, group.name, topic, found.partitions),
      client.leaders(topic).then((leaders) => ranges(client, topic, leaders)),
      offsetsAt(client, topic, to > 0 ? to : 'earliest'),
    ]),
  );
  if (!committed.some(Boolean)) return undefined;
  const oldest = await oldestTime(client, topic, stored);

  let records = 0;
  const positions = stored.flatMap(({ start, end }, partition) => {
    const position = committed[partition]?.offset ?? start;
    const offset = Math.max(start, Math.min(position, recent[partition]! < 0 ? end : recent[partition]!));
    records += Math.max(0, position - offset);
    // A new pass, so that records which take their marks from their offsets do not count as repeats.
    return offset === position ? [] : { topic, partition, offset, pass: newPass() };
  });
  if (!dryRun && positions.length > 0) await commitFromOutside(client, group.name, positions);
  return { readAgain: { records }, oldest };
}
