// A position is the set of the transactions before it, in MySQL's or in MariaDB's notation.
import { GtidSet, MariadbGtidPosition } from '@vlasky/zongji';

const isMysql = (text: string) => text.includes(':');

/** Adds a transaction to a position, and gives the result. */
export function positionTracker(start: string, connector: 'mysql' | 'mariadb'): (gtid: string) => string {
  if (connector === 'mysql') {
    const set = GtidSet.parse(start);
    return (gtid) => (set.add(gtid), set.toString());
  }
  const position = MariadbGtidPosition.parse(start);
  return (gtid) => {
    const [domain, server, seqNo = ''] = gtid.split('-');
    position.add({ domainId: Number(domain), serverId: Number(server), seqNo });
    return position.toString();
  };
}

export const includesGtid = (position: string, gtid: string): boolean =>
  isMysql(gtid) ? GtidSet.parse(position).contains(gtid) : MariadbGtidPosition.parse(position).covers(gtid);

/** The last transaction of each run of a MySQL set such as `uuid:1-5:7:tag:1-2`. */
function lastOfEachRun(set: string): string[] {
  const [server, ...parts] = set.split(':');
  let tag = '';
  return parts.flatMap((part) => {
    if (/^\d/.test(part)) return `${server}${tag}:${part.split('-').at(-1)}`;
    tag = `:${part}`;
    return [];
  });
}

export function hasReached(position: string, other: string): boolean {
  const sets = other.split(',').filter(Boolean);
  return (isMysql(other) ? sets.flatMap(lastOfEachRun) : sets).every((gtid) => includesGtid(position, gtid));
}
