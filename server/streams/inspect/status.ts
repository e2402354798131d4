// A stream's state in SCDF's terms, from its intent and its instances. Pure.
import type { AppMetric } from '../../../runtime/process/control.ts';
import type { InstanceInfo } from '../../../client/schemas/runtime.ts';
import type { StreamState } from '../../../client/schemas/streams.ts';
import type { WorkloadId } from '../../../deploy/deployer.ts';
import type { EventTimeStatus } from '../../../runtime/process/control.ts';
import type { Release, Stage, StreamRecord } from '../releases/intent.ts';
import { type Instance, instancesOf, isActive } from '../reconcile/step.ts';
import { upstreamOf, instanceIds, stageOf } from '../releases/topology.ts';

export interface SeenInstance extends Instance {
  /** Its control endpoint did not answer, so `status` is the last that it gave. */
  silent: boolean;
}

export interface StageView {
  stage: Stage;
  deploymentId: string;
  state: StreamState;
  instances: InstanceInfo[];
  /** Of the instances that have a clock, and answer. */
  clocks: EventTimeStatus[];
}

export interface StreamView {
  status: StreamState;
  statusDescription: string;
  settled: boolean;
  /** The release that `stages` belong to. */
  release?: Release;
  stages: StageView[];
}

const MAX_REASONS = 10;

export function deploymentIdOf({ owner, label, revision }: Omit<WorkloadId, 'kind' | 'index'>): string {
  return `${owner}.${label}-${revision.slice(revision.lastIndexOf('v'))}`;
}

export function instanceIdOf(id: WorkloadId): string {
  return `${deploymentIdOf(id)}-${id.index}`;
}

export function aggregate(states: readonly StreamState[]): StreamState {
  const all = new Set(states);
  if (all.size <= 1) return states[0] ?? 'deployed';
  if (all.has('error')) return 'error';
  if (all.has('failed')) return all.has('deployed') ? 'partial' : 'failed';
  return all.has('deploying') ? 'deploying' : 'partial';
}

function restoring(status: SeenInstance['status']): string | undefined {
  if (!status?.state?.isRestoring || status.state.restoredBytes < 2 ** 20) return undefined;
  return `It is restoring its state, and has read ${Math.round(status.state.restoredBytes / 2 ** 20)} MB.`;
}

function describeInstance(
  id: WorkloadId,
  stage: Stage,
  seen: SeenInstance | undefined,
  unseen: StreamState,
): InstanceInfo {
  const named = { id: instanceIdOf(id), index: id.index };
  if (!seen) {
    const phase = unseen === 'deployed' ? 'paused' : 'pending';
    return { ...named, state: unseen, phase, restarts: 0, attributes: {} };
  }
  const { phase, restarts, attributes, silent } = seen;
  // A stage may answer before its platform sends it traffic, and so while it is still starting.
  const status = phase === 'crashed' ? undefined : seen.status;
  const active = isActive(seen, stage);
  const hasFailed = !active && (phase === 'crashed' || restarts > 0);

  return {
    ...named,
    state: active ? 'deployed' : hasFailed ? 'failed' : 'deploying',
    phase: status?.phase ?? (active || phase === 'crashed' ? phase : 'starting'),
    reason:
      active && silent
        ? 'It does not answer.'
        : (status?.waitingFor ?? restoring(status) ?? (active ? undefined : seen.reason)),
    restarts,
    attributes,
    counters: status?.counters,
    inFlight: status?.inFlight,
    memoryBytes: status?.memoryBytes,
    cpuSeconds: status?.cpuSeconds,
    gauges: gaugesOf(status?.metrics),
    storedState: stage.spec.app.stateful ? status?.state : undefined,
  };
}

function gaugesOf(metrics: AppMetric[] = []): Record<string, number> | undefined {
  const own = metrics.filter(({ kind, tags }) => kind === 'gauge' && Object.keys(tags).length === 0);
  return own.length > 0 ? Object.fromEntries(own.map(({ name, value }) => [name, value])) : undefined;
}

function viewStage(
  stage: Stage,
  release: Release,
  { intent }: StreamRecord,
  seen: SeenInstance[],
): StageView {
  const own = seen.filter(({ id }) => stageOf(id, release) === stage);
  const isStoppedByPause = intent.paused && stage.spec.app.foreign && !upstreamOf(stage, release);
  const pending = intent.obstacle?.failed ? 'failed' : 'deploying';
  const unseen = !intent.current ? 'undeployed' : isStoppedByPause ? 'deployed' : pending;
  const instances = instanceIds(stage).map((id) =>
    describeInstance(
      id,
      stage,
      own.find((each) => each.id.index === id.index),
      unseen,
    ),
  );
  const { stream: owner, label } = stage.spec;
  const deploymentId = deploymentIdOf({ owner, label, revision: `v${stage.since}` });
  const clocks = own.flatMap(({ phase, status }) => (phase === 'crashed' ? [] : (status?.eventTime ?? [])));
  return { stage, deploymentId, state: aggregate(instances.map(({ state }) => state)), instances, clocks };
}

/** Whether the stream's first stage has carried out the last pause or resume. */
function hasFollowedPause(release: Release, paused: boolean, seen: SeenInstance[]): boolean {
  return release.stages
    .filter((stage) => !upstreamOf(stage, release))
    .flatMap((stage) => instancesOf(stage, seen))
    .every(({ status }) => (status ? status.phase !== (paused ? 'running' : 'paused') : !paused));
}

function reasonsOf(stages: StageView[]): string[] {
  const reasons = stages.flatMap(({ stage, instances }) =>
    instances.flatMap(({ reason }) => (reason ? `${stage.spec.label}: ${reason.replace(/\.?$/, '.')}` : [])),
  );
  return [...new Set(reasons)].slice(0, MAX_REASONS);
}

const HEADLINES: Partial<Record<StreamState, string>> = {
  deploying: 'The stream is starting.',
  partial: 'Some stages have failed.',
  failed: 'The stream has failed.',
};

function headlineOf(status: StreamState, paused: boolean, { stages }: Release): string | undefined {
  if (status !== 'deployed') return HEADLINES[status];
  const stopped = stages.filter(({ spec }) => spec.count === 0).map(({ spec }) => `"${spec.label}"`);
  if (paused) return 'The stream is paused.';
  if (stopped.length === 0) return 'The stream is running.';
  return `The stream is held up: ${stopped.join(', ')} ${stopped.length > 1 ? 'are' : 'is'} scaled to 0.`;
}

export function viewStream(record: StreamRecord, seen: SeenInstance[]): StreamView {
  const {
    current,
    stopping,
    rewinding,
    interim,
    previous,
    reverting,
    next,
    proven,
    paused = false,
    failure,
    obstacle,
  } = record.intent;
  const release = interim ?? current ?? (seen.length > 0 ? stopping?.release : undefined);
  const sentences = (...parts: (string | false | undefined)[]) =>
    [...parts, obstacle?.reason].filter(Boolean).join(' ');
  if (!release) {
    return {
      status: 'undeployed',
      statusDescription: sentences('The stream is not deployed.', rewinding && 'It is being rewound.'),
      settled: !rewinding,
      stages: [],
    };
  }
  const stages = release.stages.map((stage) => viewStage(stage, release, record, seen));
  if (!current) {
    const statusDescription = sentences('The stream is draining and stopping.');
    return { status: 'partial', statusDescription, settled: false, release, stages };
  }

  const found = aggregate(stages.map(({ state }) => state));
  if (interim) {
    const hasFailed = stages.some(({ state }) => state === 'failed' || state === 'partial');
    const statusDescription = sentences(
      `Release ${current.version} starts once the stages of the one before it have sent on the backlog and state that do not fit it.`,
      ...reasonsOf(stages),
    );
    return {
      status: hasFailed ? 'failed' : 'deploying',
      statusDescription,
      settled: hasFailed,
      release,
      stages,
    };
  }
  const incoming = next ?? (previous && current);
  const hasStrays = seen.some(({ id }) => !stageOf(id, current));
  const isChanging =
    Boolean(incoming ?? stopping ?? rewinding) || (found === 'deployed' && (!proven || hasStrays));
  const status = isChanging ? 'deploying' : found;
  const change =
    incoming &&
    `Release ${incoming.version} is ${next ? 'getting ready' : reverting ? 'being restored' : 'taking over'}.`;
  const statusDescription = sentences(
    rewinding
      ? 'The stream is being rewound, once its later stages have drained.'
      : (change ?? headlineOf(status, paused, current)),
    ...reasonsOf(stages),
    failure && `Release ${failure.version} failed, so release ${current.version} stays. ${failure.reason}`,
  );
  const settled = status === 'deployed' ? hasFollowedPause(current, paused, seen) : status !== 'deploying';
  return { status, statusDescription, settled, release, stages };
}
