// From a planned stage to the workload of one instance. Only here do stored secrets become values.
import { springConnection } from '../../binders/spring-connection.ts';
import type { Workload, WorkloadId } from '../../deploy/deployer.ts';
import { forSpring, secretNames, secretValues, substituteSecrets } from '../../plan/secrets.ts';
import type { StageSpec } from '../../plan/spec.ts';
import type { StageLaunch, StageOrder } from '../../sdk/control.ts';
import type { ServerContext } from '../context.ts';
import type { Stage } from './intent.ts';
import type { Platform } from './platform.ts';
import { instanceIdOf } from './status.ts';

/** The spec with its `${secret:NAME}` resolved, and every value that must be kept out of its logs. */
export async function resolveSecrets(planned: StageSpec, { secrets, registry, broker }: ServerContext) {
  const stored = await secrets.values(secretNames(planned));
  const lookUp = (name: string) => stored.get(name);
  const { type, name, version } = planned.app;
  const manifest = (await registry.find(type, name, version))?.manifest;
  const hidden = [...secretValues(planned, manifest, lookUp), springConnection(broker).password];
  return {
    spec: substituteSecrets(planned, lookUp),
    secrets: hidden.filter((value): value is string => !!value),
  };
}

function springEnvironment(
  spec: StageSpec,
  id: WorkloadId,
  { broker }: ServerContext,
): Record<string, string> {
  const connection = Object.entries(springConnection(broker).properties);
  const properties = {
    ...Object.fromEntries(connection.map(([name, value]) => [name, forSpring(value)])),
    ...spec.springProperties,
    'spring.cloud.stream.instanceIndex': String(id.index),
    'spring.cloud.application.guid': instanceIdOf(id),
  };
  return { SPRING_APPLICATION_JSON: JSON.stringify(properties) };
}

export async function workloadOf(
  { id, stage, order }: { id: WorkloadId; stage: Stage; order: StageOrder },
  { control }: Platform,
  server: ServerContext,
): Promise<Workload> {
  const { spec, secrets } = await resolveSecrets(stage.spec, server);
  const workload = { id, app: spec.app, port: spec.port, properties: spec.deployer };
  if (spec.app.foreign) return { ...workload, environment: springEnvironment(spec, id, server) };
  const { broker, settings } = server;
  const controlToken = control.token(id);
  const launch: StageLaunch = {
    spec,
    index: id.index,
    broker,
    controlToken,
    order,
    secrets,
    otlpEndpoint: settings.otlpEndpoint,
  };
  return { ...workload, launch, environment: {} };
}
