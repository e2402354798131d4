// A stage hides its secrets from its own logger. A foreign app or a library that prints does not, so the server does.
import type { WorkloadId, WorkloadState } from '../../deploy/deployer.ts';
import { type Configured, secretNames, secretValues } from '../../plan/secrets.ts';
import type { StageSpec } from '../../plan/spec.ts';
import { springConnection } from '../../binders/spring-connection.ts';
import { redactor } from '../../sdk/logger.ts';
import type { ServerContext } from '../context.ts';
import type { StreamRecord } from './intent.ts';
import { releasesOf, stageOf } from './topology.ts';

/** Every value that must be kept out of the stage's logs. A stored secret that has been deleted is not known. */
export async function hiddenValues(
  spec: Configured & Pick<StageSpec, 'app'>,
  { secrets, registry, broker }: ServerContext,
): Promise<string[]> {
  const found = await Promise.allSettled(secretNames(spec).map((name) => secrets.values([name])));
  const stored = new Map(found.flatMap((result) => (result.status === 'fulfilled' ? [...result.value] : [])));
  const { type, name, version } = spec.app;
  const manifest = (await registry.find(type, name, version))?.manifest;
  const { password } = springConnection(broker);
  return [...secretValues(spec, manifest, (secret) => stored.get(secret)), ...(password ? [password] : [])];
}

export async function redactorFor(id: WorkloadId, record: StreamRecord, server: ServerContext) {
  const stage = releasesOf(record)
    .map((release) => stageOf(id, release))
    .find(Boolean);
  // An instance that belongs to no release is about to go, and nothing is known of its secrets.
  return stage ? redactor(await hiddenValues(stage.spec, server)) : () => '';
}

export function withRedactedReasons(
  states: WorkloadState[],
  record: StreamRecord,
  server: ServerContext,
): Promise<WorkloadState[]> {
  return Promise.all(
    states.map(async (state) =>
      state.reason
        ? { ...state, reason: (await redactorFor(state.id, record, server))(state.reason) }
        : state,
    ),
  );
}
