// Which version of the packed record a link may carry. A stage of Millrace 0.1.0 stops at one of version 2, and it
// outlives an upgrade of the server until its stream replaces it.
import { inputsOf, type StageSpec } from '../../../plan/spec.ts';
import type { Neighbours } from '../../../plan/streams/neighbours.ts';
import type { Stage, StreamRecord } from './intent.ts';
import { releasesOf } from './topology.ts';

/** For a process that this server is to start. An image holds its own copy of Millrace, which may be of any version. */
export function packedVersionOf(stagesInProcess: readonly StageSpec[]): Pick<Stage, 'packedVersion'> {
  return stagesInProcess.some(({ app }) => app.uri.startsWith('docker:')) ? {} : { packedVersion: 2 };
}

/** Asks it of the link's own stream and of its taps, in every release that may have instances. */
export function readsPackedVersion2(
  destination: string,
  owner: StreamRecord,
  { neighbours, records }: { neighbours: Neighbours; records: ReadonlyMap<string, StreamRecord> },
): boolean {
  const taps = neighbours.subscribers(destination, owner.name).flatMap((name) => records.get(name) ?? []);
  return [owner, ...taps]
    .flatMap(releasesOf)
    .flatMap(({ stages }) => stages)
    .filter(({ spec }) => inputsOf(spec).some(({ group }) => group.destination === destination))
    .every(({ packedVersion }) => packedVersion === 2);
}
