// A tap's settings, such as its partitions, are planned from the link that it reads. When that link changes, the
// tap needs a new release.
import { isDeepStrictEqual } from 'node:util';
import { DiagnosticError } from '../../../core/diagnostic.ts';
import { inputsOf } from '../../../plan/spec.ts';
import { commit, type Outcome } from './commit.ts';
import type { PlanningContext, StreamContext } from '../context.ts';
import type { Release, StreamRecord } from './intent.ts';
import { planRelease } from './planning.ts';
import { groupsOf, linksOf, upstreamOf } from './topology.ts';
import * as transitions from './transitions.ts';

/** A release of version 0.1.0 has no `commits`, and is not to be replaced for want of them. */
function inputSettings(release: Release, withCommits: boolean) {
  return release.stages.flatMap((stage) =>
    inputsOf(stage.spec)
      .filter((input) => !upstreamOf(stage, release, input))
      .map(({ group: { partitions, kafka, rabbit } }) => [
        partitions,
        kafka,
        rabbit,
        withCommits && stage.spec.commits,
      ]),
  );
}

const tapsOf = (release: Release) => groupsOf(release).filter(({ tap }) => tap).length;

async function replanned(reader: string, writer: string, context: PlanningContext): Promise<Outcome> {
  const basis = context.store.records.get(reader);
  const base = basis?.intent.next ?? basis?.intent.current;
  if (!basis || !base) return { basis, action: 'none' };
  const { definition, properties, identities } = base;
  const release = await planRelease(basis, { definition, properties, identities, base }, context);
  // A tap that was deployed before its stream existed was planned as the reader of a named destination.
  const becomesTap = tapsOf(release) > tapsOf(base);
  const [before, after] = [base, release].map((each) => inputSettings(each, identities !== undefined));
  if (!becomesTap && isDeepStrictEqual(before, after)) return { basis, action: 'none' };
  const transition = transitions.released(basis, release, `Change of a link of stream "${writer}"`);
  return { basis, action: 'update', transition, audits: ['UPDATE'] };
}

/** Gives a new release to each deployed stream that would now read one of the writer's links differently. */
export async function replanReaders({ name, intent }: StreamRecord, context: StreamContext): Promise<void> {
  const { store, server } = context;
  const readers = linksOf(intent.current).flatMap(({ destination }) =>
    store.neighbours.subscribers(destination, name),
  );
  for (const reader of new Set(readers)) {
    try {
      await commit(reader, { by: 'reconciler' }, context, (planning) => replanned(reader, name, planning));
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      server.log.warn(
        { stream: reader, err: error },
        `This stream cannot be adapted to the links of stream "${name}"`,
      );
    }
  }
}
