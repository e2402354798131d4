// Has a stage read its input again. That stage and those after it stop, lose their state, and start afresh, while
// the stages before it run on. This plans and stores it, and reconcile/rewind.ts carries it out.
import type { Rewound } from '../../../binders/binder.ts';
import type { RewindRequest, StreamRewind } from '../../../client/schemas/rewind.ts';
import { inputsOf, stageId } from '../../../plan/spec.ts';
import { ApiError } from '../../errors.ts';
import { onBroker } from '../broker.ts';
import type { StreamContext } from '../context.ts';
import { deployedRelease, findStage, findStream } from '../lookup.ts';
import { type Caller, commit } from './commit.ts';
import type { Release, Rewinding, Stage, StageGroup, StreamRecord } from './intent.ts';
import { readRewindTime } from './rewind-time.ts';
import { linksOf, sameGroup } from './topology.ts';
import { amend } from './transitions.ts';

type Input = StageGroup & { to: number; found: Rewound | undefined };

const cannotRewind = (message: string, remedy: string) =>
  new ApiError(409, 'CannotRewind', { message, remedy });
const timeOf = (ms: number | undefined) => (ms === undefined ? undefined : new Date(ms).toISOString());

/** The release whose shape the stream's data has. */
function settledRelease(record: StreamRecord): Release {
  const { current, former, stopping, purge, rewinding, interim, previous, next, misdirected } = record.intent;
  if (!(stopping ?? purge ?? rewinding ?? interim ?? previous ?? next ?? misdirected))
    return current ?? former ?? deployedRelease(record);
  throw cannotRewind(
    `Stream "${record.name}" is in the middle of another change.`,
    `Try again once \`millrace stream info ${record.name}\` shows that it has ended.`,
  );
}

/** The stages with which the rewind may begin, the best first. A repartitioning step stands for its stage. */
function beginnings(record: StreamRecord, label: string | undefined, release: Release): Stage[] {
  const stages = release.stages.filter(({ spec }) => !spec.repartitionsFor);
  if (label === undefined) return stages;
  const { spec: named } = findStage(record.name, label, release);
  const at = stages.findIndex(({ spec }) => stageId(spec) === (named.repartitionsFor ?? stageId(named)));
  // A label also names the link that its stage writes, as in a tap.
  return stages.slice(at, at + 2);
}

/** The stage, its repartitioning steps, and all that follow it. */
function stagesFrom(first: Stage, { stages }: Release): Stage[] {
  const start = stages.indexOf(first);
  return stages.filter(({ spec }, at) => at >= start || spec.repartitionsFor === stageId(first.spec));
}

/** The groups of these stages: those on links between them, and those that are fed from elsewhere, the main one first. */
function groupsAround(stages: Stage[], { intent }: StreamRecord) {
  const isWritten = ({ group }: StageGroup) =>
    stages.some(
      ({ spec: { output } }) => output?.link.owned && output.link.destination === group.destination,
    );
  const all = stages.flatMap(({ spec }) =>
    inputsOf(spec).flatMap(({ group }) =>
      intent.resources.groups.filter((each) => sameGroup(each.group, group)),
    ),
  );
  const outer = all.filter((entry) => !isWritten(entry));
  return {
    between: all.filter(isWritten),
    outer: outer.sort((a, b) => Number(!!a.second) - Number(!!b.second)),
  };
}

function notRetained(destinations: string[], name: string): ApiError {
  return cannotRewind(
    destinations.length === 0
      ? `That part of stream "${name}" reads no link that could be rewound.`
      : `Messages that were read are not kept on ${destinations.join(', ')}.`,
    'Give the stage that writes the link app.<label>.producer.retention=7d. What it sends from then on can be read again.',
  );
}

async function findInputs(
  record: StreamRecord,
  label: string | undefined,
  to: number,
  context: StreamContext,
) {
  const binder = await context.binder();
  if (!binder.rewind) {
    throw cannotRewind(
      'RabbitMQ deletes a message once it is acknowledged, so a stream on it cannot be rewound.',
      'Send the messages again from their source, or use Kafka or the embedded broker.',
    );
  }
  const release = settledRelease(record);
  const tried = new Set<string>();
  for (const first of beginnings(record, label, release)) {
    // A fused stage's input does not pass the broker.
    if (!first.spec.input || first.spec.host) continue;
    const stages = stagesFrom(first, release);
    const { between, outer } = groupsAround(stages, record);
    const inputs: Input[] = [];
    for (const entry of outer) {
      const from = Math.max(to, entry.repartitionedAt ?? 0);
      const found = await onBroker(binder.rewind(entry.group, from, { dryRun: true }), context);
      inputs.push({ ...entry, to: from, found });
    }
    const lacking = inputs.filter(({ found }) => !found).map(({ group }) => group.destination);
    // A stage with two inputs cannot build its state again from only one.
    if (inputs[0]?.found && lacking.length > 0) throw notRetained(lacking, record.name);
    if (inputs[0]?.found) return { stages, inputs, between };
    if (lacking[0]) tried.add(lacking[0]);
  }
  throw notRetained([...tried], record.name);
}

/** The other streams that the results reach, directly or through each other. */
function streamsAfter(name: string, stages: Stage[], { store }: StreamContext): string[] {
  const found = new Set<string>();
  const destinations = new Set(stages.flatMap(({ spec }) => spec.output?.link.destination ?? []));
  for (const destination of destinations) {
    for (const { stream } of store.neighbours.readers(destination, name)) {
      found.add(stream);
      for (const link of linksOf(store.records.get(stream)?.intent.current))
        destinations.add(link.destination);
    }
  }
  return [...found];
}

function describeInput({ label, group, found, repartitionedAt = 0 }: Input): StreamRewind['inputs'][number] {
  const { readAgain, oldest } = found!;
  const isRepartitioned = oldest !== undefined && repartitionedAt > oldest;
  return {
    label,
    destination: group.destination,
    reachesBackTo: timeOf(isRepartitioned ? repartitionedAt : oldest),
    isRepartitioned,
    records: readAgain.records,
    messages: readAgain.messages,
  };
}

async function planRewind(
  record: StreamRecord,
  label: string | undefined,
  to: number,
  context: StreamContext,
) {
  const { name } = record;
  const { stages, inputs, between } = await findInputs(record, label, to, context);
  const shared = [...inputs, ...between].find(({ group }) => context.store.neighbours.isShared(group, name));
  if (shared) {
    throw cannotRewind(
      `Another stream reads ${shared.group.destination} in group "${shared.group.name}" too, and would be rewound with this one.`,
      'Give this stream a group of its own.',
    );
  }
  if (inputs.every(({ found }) => found!.readAgain.records === 0)) {
    const [{ destination, isRepartitioned }] = inputs.map(describeInput) as [StreamRewind['inputs'][number]];
    throw cannotRewind(
      `${destination} holds no message that has been read since ${isRepartitioned ? 'its partitions changed' : 'then'}.`,
      `Choose an earlier time if there is one. To delete a stage's state, use \`millrace state reset\`.`,
    );
  }
  const labels = (some: Stage[]) => some.map(({ spec }) => spec.label);
  const report: StreamRewind = {
    name,
    to: to === 0 ? 'start' : timeOf(to)!,
    inputs: inputs.map(describeInput),
    resets: labels(stages.filter(({ spec }) => spec.app.stateful)),
    sinks: labels(stages.filter(({ spec }) => !spec.output)),
    destinations: stages.flatMap(({ spec: { output } }) =>
      output && !output.link.owned ? output.link.destination : [],
    ),
    streams: streamsAfter(name, stages, context),
  };
  const rewinding: Rewinding = {
    ids: stages.map(({ spec }) => stageId(spec)),
    inputs: inputs.map(({ id, group, to: from }) => ({ id, group, to: from })),
    between,
  };
  return { report, rewinding };
}

export async function rewind(name: string, request: RewindRequest, caller: Caller, context: StreamContext) {
  const to = readRewindTime(request.to);
  let report: StreamRewind | undefined;
  await commit(name, caller, context, async () => {
    const basis = await findStream(name, context);
    const planned = await planRewind(basis, request.label, to, context);
    report = planned.report;
    const reset = report.resets.length > 0 ? `, which resets the state of ${report.resets.join(', ')}` : '';
    return {
      basis,
      action: 'none',
      transition: { record: amend(basis, { rewinding: planned.rewinding }) },
      audits: ['UPDATE'],
      note: `Rewind of ${report.inputs[0]!.label} to ${report.to}${reset}`,
    };
  });
  return report!;
}
