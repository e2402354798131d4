// From a planned stage to the workload of one instance. Only here do stored secrets become values.
import { springConnection, springReplays } from '../../../binders/spring-connection.ts';
import type { Workload, WorkloadId } from '../../../deploy/deployer.ts';
import { forSpring, secretNames, substituteSecrets } from '../../../plan/secrets/mask.ts';
import { stageId, type StageSpec } from '../../../plan/spec.ts';
import type { StageLaunch, StageOrder } from '../../../runtime/process/control.ts';
import { requireOpened } from '../../access/sealer.ts';
import type { ServerContext } from '../../context.ts';
import { triggerEnvironment } from '../../tasks/runs/trigger-token.ts';
import type { Control } from './control.ts';
import { fusedStagesOf } from '../releases/fusion.ts';
import type { Stage, StreamRecord } from '../releases/intent.ts';
import { resetsOf } from '../releases/resets.ts';
import { ownerOfState } from '../releases/resources.ts';
import type { Platform } from './platform.ts';
import { hiddenInProcess } from '../inspect/redaction.ts';
import { instanceIdOf } from '../inspect/status.ts';
import { type Observation, orderFor } from './step.ts';

/** Throws if a `${secret:NAME}` is not stored, or a secret cannot be read. */
export async function resolveSecrets(planned: StageSpec, { secrets }: ServerContext): Promise<StageSpec> {
  requireOpened(planned);
  const stored = await secrets.values(secretNames(planned));
  return substituteSecrets(planned, (name) => stored.get(name));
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
    ...(spec.input && springReplays(broker, spec.input.group)),
    'spring.cloud.stream.instanceIndex': String(id.index),
    'spring.cloud.application.guid': instanceIdOf(id),
  };
  return { SPRING_APPLICATION_JSON: JSON.stringify(properties) };
}

/** Adds what the stream's record knows of the stage's past, which is no part of any release. */
function withHistory(spec: StageSpec, record: StreamRecord): StageSpec {
  // A stage that cleans up has the epoch that it ended with.
  if (spec.incarnation !== undefined) return spec;
  const { incarnation, intent } = record;
  const id = stageId(spec);
  const instancesWithState = intent.resources.states.filter((name) => ownerOfState(name) === id).length;
  return {
    ...spec,
    incarnation,
    resets: resetsOf(record, id),
    instancesWithState,
  };
}

interface Start {
  id: WorkloadId;
  stage: Stage;
  order: StageOrder;
}

function launchOf(
  { id, order }: Omit<Start, 'stage'>,
  spec: StageSpec,
  control: Control,
  server: ServerContext,
): StageLaunch {
  return {
    spec,
    index: id.index,
    broker: server.broker,
    controlToken: control.token(id),
    order,
    secrets: [],
    otlpEndpoint: server.settings.otlpEndpoint,
    zipkinEndpoint: server.settings.zipkinEndpoint,
  };
}

export async function workloadOf(
  start: Start,
  seen: Observation,
  { control, deployer }: Platform,
  context: ServerContext,
): Promise<Workload> {
  const { id, stage, order } = start;
  const server = { ...context, broker: { ...context.broker, url: deployer.brokerUrl ?? context.broker.url } };
  const runnable = async (planned: StageSpec) =>
    withHistory(await server.snapshots.restore(await resolveSecrets(planned, server)), seen.record);
  const spec = await runnable(stage.spec);
  const workload = { id, app: spec.app, port: spec.port, properties: spec.deployer };
  if (spec.app.foreign) return { ...workload, environment: springEnvironment(spec, id, server) };

  const fusedStages = fusedStagesOf(id, seen.record);
  const fused = await Promise.all(
    fusedStages.map(async (each) =>
      launchOf(
        { id: { ...id, label: each.spec.label }, order: orderFor(each, order.active, false, seen) },
        await runnable(each.spec),
        control,
        server,
      ),
    ),
  );
  const secrets = await hiddenInProcess([stage, ...fusedStages], server);
  const launch = {
    ...launchOf(start, spec, control, server),
    secrets,
    fused: fused.map((each) => ({ ...each, secrets })),
  };
  return { ...workload, launch, environment: await triggerEnvironment(spec, server) };
}
