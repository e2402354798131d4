// The input and output of a reconciling step: what is observed of a stream, and the actions to take.
import type { WorkloadId, WorkloadState } from '../../../deploy/deployer.ts';
import type { Group } from '../../../core/link.ts';
import { type InputSpec, inputsOf, mayNameDestinations } from '../../../plan/spec.ts';
import { destinationsWithoutProgress } from '../../../plan/streams/progress.ts';
import type { StageOrder, StageStatus } from '../../../runtime/process/control.ts';
import type {
  BrokerResources,
  Release,
  Rewinding,
  Stage,
  StageGroup,
  StreamRecord,
} from '../releases/intent.ts';
import { stagesToRest } from '../releases/differences.ts';
import { isInstanceOf } from '../releases/topology.ts';

export interface Instance extends WorkloadState {
  /** Absent for a foreign app, and while the control endpoint does not answer. */
  status?: StageStatus;
  /** The last order from this server that the instance confirmed. */
  order?: StageOrder;
}

export interface Observation {
  record: StreamRecord;
  instances: Instance[];
  /** The `inputKey` of each input that had no backlog. Asked only while something drains. */
  emptied: ReadonlySet<string>;
  /** Whether this server has provisioned the current release. */
  provisioned: boolean;
  interimProvisioned?: boolean;
  /** How long the present change has taken so far, or since it last made progress with some state. */
  waitedMs: number;
  drainTimeoutMs: number;
  /** The server is stopping, and takes the stream's instances with it. */
  suspending: boolean;
  /** See `Deployer.sharesAddresses`. */
  sharesAddresses?: boolean;
  readersOf(destination: string): Group[];
  /** Whether every stage that may be reading this destination knows version 2 of the packed record. */
  readsPackedVersion2?(destination: string): boolean;
  /** The groups on all named destinations. */
  namedReaders(): Group[];
  /** Another stream that bypasses this destination or, for a foreign reader, writes packed records to it. */
  unreadableWriterOf(destination: string, foreign: boolean): string | undefined;
  /** Whether writers to this destination must pause, because another stream is changing its partitions there. */
  mustDrain(destination: string): boolean;
  /** Whether another stream's instances still write to this destination. */
  hasRunningProducer(destination: string): boolean;
  /** Why more may be to come on this destination, although it is empty. */
  busyWriterOf(destination: string): string | undefined;
  ceilingsOf(spec: Stage['spec']): StageOrder['ceilings'];
}

export type Action =
  /** If one of the `drained` groups has a backlog after all, the handover turns back instead. */
  | { type: 'provision'; release: Release; drained: Group[] }
  | { type: 'start'; id: WorkloadId; stage: Stage; order: StageOrder }
  | { type: 'order'; instance: Instance; stage: Stage; order: StageOrder }
  | { type: 'remove'; id: WorkloadId }
  | { type: 'make-readable'; stream: string; destination: string }
  /** `ended` has the ids of the stages whose state is to be removed. */
  | { type: 'commit'; ended: string[] }
  /** Stops the interim release. With `abandoned`, it is given up, and the backlog of those groups is dead-lettered. */
  | { type: 'end-interim'; ended: string[]; abandoned?: StageGroup[] }
  /** Provisions the current release, which has had to wait for an interim one. */
  | { type: 'begin'; ended: string[] }
  | { type: 'remove-state'; ids: string[] }
  | { type: 'rewind'; rewinding: Rewinding }
  | { type: 'abandon'; reason: string }
  | { type: 'revert'; reason: string }
  | { type: 'end-handover' }
  | { type: 'dead-letter-backlog'; groups: StageGroup[] }
  | { type: 'prove' }
  | { type: 'end-stop'; taps: Group[] }
  | { type: 'end-cleanup'; failures: string[] }
  | { type: 'purge'; resources: BrokerResources }
  /** Deletes a destroyed stream's record, unless that has data to keep track of. */
  | { type: 'forget' };

export interface Decision {
  /** Independent of each other, so they run at once. */
  actions: Action[];
  /** True if there is no need to poll. The next step comes when the intent or an instance changes. */
  settled: boolean;
}

export function proceed(...actions: Action[]): Decision {
  return { actions, settled: false };
}

export function removals(instances: readonly Instance[]): Action[] {
  return instances.map(({ id }) => ({ type: 'remove', id }));
}

export function instancesOf(stage: Stage, instances: readonly Instance[]): Instance[] {
  return instances.filter(({ id }) => isInstanceOf(id, stage));
}

/** Whether the instance has left standby. One that is paused or has finished counts as active. */
export function isActive({ phase, status }: Instance, stage: Stage): boolean {
  if (phase !== 'running') return false;
  return stage.spec.app.foreign === true || ['running', 'paused', 'finished'].includes(status?.phase ?? '');
}

export function inputKey({ spec }: Stage, input: InputSpec): string {
  return input === spec.secondInput ? `${spec.label} --with` : spec.label;
}

/** The inputs were empty, and its instances then had no message in flight. A Spring app cannot report the latter. */
export function isDrained(
  stage: Stage,
  { emptied, instances }: Observation,
  inputs = inputsOf(stage.spec),
): boolean {
  const holdsNothing = ({ phase, controlUrl, status }: Instance) =>
    phase === 'crashed' || !controlUrl || status?.inFlight === 0;
  const areEmpty = inputs.length > 0 && inputs.every((input) => emptied.has(inputKey(stage, input)));
  return areEmpty && instancesOf(stage, instances).every(holdsNothing);
}

/** Whether it was told to retire. A process of version 0.1.0 does not say so itself. */
export const isRetiring = ({ status, order }: Instance) => status?.retiring ?? order?.retiring ?? false;

export function drainingRelease({ intent }: StreamRecord, suspending: boolean): Release | undefined {
  const { stopping, interim, current, next } = intent;
  if (stopping ?? interim) return stopping?.release ?? interim;
  return suspending || intent.rewinding || (current && next && stagesToRest(current, next).length > 0)
    ? current
    : undefined;
}

export function orderFor(stage: Stage, active: boolean, paused: boolean, seen: Observation): StageOrder {
  const { spec } = stage;
  const link = spec.output?.link;
  const order: StageOrder = { active, paused, readers: link ? seen.readersOf(link.destination) : [] };
  if (link?.wire === 'packed' && seen.readsPackedVersion2?.(link.destination)) order.packedVersion = 2;
  if (mayNameDestinations(spec)) order.namedReaders = seen.namedReaders();
  const busy = destinationsWithoutProgress(spec).flatMap((destination) => {
    const reason = seen.busyWriterOf(destination);
    return reason ? [[destination, reason] as const] : [];
  });
  if (busy.length > 0) order.upstreamBusy = Object.fromEntries(busy);
  const ceilings = spec.app.eventTime && seen.ceilingsOf(spec);
  if (ceilings) order.ceilings = ceilings;
  if (spec.secondInput && drainingRelease(seen.record, seen.suspending)) order.draining = true;
  return order;
}

/** A tap's group is created only once the tapped link goes through the broker, in a form that the tap can read. */
export function provisioning(release: Release, seen: Observation, drained: Group[] = []): Action {
  for (const { spec } of release.stages) {
    for (const { destination } of inputsOf(spec).map(({ group }) => group)) {
      const stream = seen.unreadableWriterOf(destination, spec.app.foreign === true);
      if (stream) return { type: 'make-readable', stream, destination };
    }
  }
  return { type: 'provision', release, drained };
}
