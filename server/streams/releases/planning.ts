// Turns a user's request into a release, and refuses whatever can be seen to fail before anything starts.
import { isDeepStrictEqual } from 'node:util';
import { suggest } from '../../../core/diagnostic.ts';
import type { Group, Link } from '../../../core/link.ts';
import { parseStream } from '../../../dsl/stream/parse.ts';
import { printStream } from '../../../dsl/stream/print.ts';
import { type Catalog, typeAt } from '../../../plan/catalog.ts';
import type { Labelled } from '../../../plan/streams/identity.ts';
import type { Neighbours } from '../../../plan/streams/neighbours.ts';
import { planStream } from '../../../plan/streams/plan.ts';
import { withoutLostProgress } from '../../../plan/streams/progress.ts';
import { outputsHash } from '../../../plan/streams/repeatable.ts';
import type { StageSpec, StreamPlan } from '../../../plan/spec.ts';
import { refuse } from '../../../plan/setting.ts';
import { refuseExposed, exposedPaths } from '../../exposure.ts';
import { splitAutoscale } from '../reconcile/autoscale.ts';
import type { PlanningContext, StreamContext } from '../context.ts';
import { processHash, stagesInProcess } from './fusion.ts';
import type { Properties, Release, Stage, StreamRecord } from './intent.ts';
import { planOf } from './known-stream.ts';
import { resolveSecrets } from '../reconcile/launch.ts';
import {
  refuseHiddenQueues,
  refuseOrphanedState,
  refuseStrandedBacklog,
  refuseStuckStage,
} from './left-behind.ts';
import { packedVersionOf } from './packed-version.ts';
import { linksOf, stageLabelled, stageWithId } from './topology.ts';

const DEFAULT_TIMEOUT_SECONDS = 120;

export interface ReleaseRequest extends Labelled {
  /** The release that this one changes. Its apps keep their versions, and its autoscaled stages their counts. */
  base?: Release;
  /** Reads the apps' files again. Otherwise the stages of `base` keep the code that they run. */
  rereadCode?: boolean;
  /** For an autoscaled stage, in place of its present count. */
  counts?: [label: string, count: number][];
  /** The labels of stages to replace even though they have not changed. */
  replace?: readonly string[];
  abandonBacklog?: boolean;
  timeoutSeconds?: number;
}

/** The stage of the base release that has this label in the new one. */
function baseStage(label: string, { base, identities }: ReleaseRequest): Stage | undefined {
  return stageWithId(identities?.find((stage) => !stage.dropped && stage.label === label)?.id ?? label, base);
}

/** Keeps each running app at its version. Otherwise any update would also pick up a new default version. */
function pinnedVersions(request: ReleaseRequest, catalog: Catalog): Properties {
  const { base, definition } = request;
  if (!base) return {};
  const stream = parseStream(definition);
  const pins = stream.apps.flatMap(({ name, label }, index) => {
    const { app, label: before } = baseStage(label, request)?.spec ?? {};
    const isSame =
      app?.type === typeAt(stream, index) && catalog.find(app.type, name, app.version)?.name === app.name;
    return app && isSame && !Object.hasOwn(base.properties, `version.${before}`)
      ? [[`version.${label}`, app.version] as const]
      : [];
  });
  return Object.fromEntries(pins);
}

function choosePlatform(
  wanted: string | undefined,
  record: StreamRecord,
  { platforms }: StreamContext,
): string {
  const known = [...platforms.keys()];
  const running = record.intent.current?.platform;
  const name = (wanted === 'default' ? undefined : wanted) ?? running ?? known[0] ?? '';
  if (!platforms.has(name))
    refuse('unknown-platform', `This server has no platform "${name}".`, suggest(name, known));
  if (running === undefined || running === name) return name;
  refuse(
    'platform-change',
    `The stream runs on "${running}", and an update cannot move it.`,
    'Undeploy it first. Its backlog is kept.',
  );
}

/** A link that another stream reads cannot be fused. It must also be plain if that reader is a Spring app. */
function readableByTaps(spec: StageSpec, neighbours: Neighbours): StageSpec {
  const { output, stream } = spec;
  if (!output) return spec;
  const link = { ...output.link };
  if (neighbours.hasForeignReader(link.destination, stream)) link.wire = 'plain';
  if (neighbours.subscribers(link.destination, stream).length > 0) delete link.direct;
  return { ...spec, output: { ...output, link } };
}

/** Gives each spec its hash and revision. An unchanged stage keeps its revision, so its instances run on. */
function withRevisions(
  planned: readonly StageSpec[],
  record: StreamRecord,
  neighbours: Neighbours,
  replace: readonly string[] = [],
): Stage[] {
  const specs = withoutLostProgress(planned.map((spec) => readableByTaps(spec, neighbours)));
  return specs.map((spec) => {
    const members = stagesInProcess(spec, specs);
    const hash = processHash(members);
    const running = stageLabelled(spec.label, record.intent.current);
    const isKept = running?.hash === hash && !members.some(({ label }) => replace.includes(label));
    if (isKept) return { ...running, spec };
    return { spec, hash, since: record.intent.lastVersion + 1, ...packedVersionOf(members) };
  });
}

/** Copies an earlier release as the next one, and adapts its links so that the present taps can read them. */
export function reissue(release: Release, record: StreamRecord, neighbours: Neighbours): Release {
  const specs = release.stages.map(({ spec }) => spec);
  const stages = withRevisions(specs, record, neighbours);
  return { ...release, version: record.intent.lastVersion + 1, stages, abandonBacklog: false };
}

const exchangeOf = ({ rabbit }: Link | Group) => `${rabbit?.exchangeType ?? 'topic'} ${rabbit?.prefix ?? ''}`;

/** Refuses the changes to a link that a running tap could not follow without missing messages. */
function checkTaps(link: Link, { name, intent }: StreamRecord, neighbours: Neighbours): void {
  const { destination, keyed, partitions } = link;
  const before = linksOf(intent.current).find((each) => each.destination === destination);
  const staysPut = before && exchangeOf(before) === exchangeOf(link);
  for (const { stream: other, input } of neighbours.readers(destination, name)) {
    const read = input?.group;
    const remedy = `Undeploy "${other}" first, and deploy it again afterwards.`;
    if (read?.partitions !== undefined && !(keyed && read.partitions === partitions)) {
      const message = `Stream "${other}" reads the ${read.partitions} partitions of ${destination}, so their number cannot change.`;
      refuse('partitions-in-use', message, remedy);
    }
    if (read && !staysPut && exchangeOf(read) !== exchangeOf(link)) {
      const message = `Stream "${other}" reads ${destination} with another prefix or exchange type, and would get no messages.`;
      refuse('exchange-in-use', message, remedy);
    }
  }
}

/** Refuses a release that cannot work, and adds warnings about what it leaves behind. */
export async function checkRelease(
  release: Release,
  record: StreamRecord,
  context: PlanningContext,
): Promise<Release> {
  const { neighbours, batch, server, platforms } = context;
  const { deployer } = platforms.get(choosePlatform(release.platform, record, context))!;
  for (const { spec } of release.stages) {
    deployer.validate(spec.app, spec.deployer, server.broker.url);
    refuseExposed(spec.app.uri, exposedPaths(server.settings));
    await resolveSecrets(spec, server);
    if (spec.port !== undefined && spec.count > 1 && deployer.type !== 'kubernetes') {
      const message = `The ${spec.count} instances of "${spec.label}" cannot all listen on port ${spec.port} of one machine.`;
      refuse('port-in-use', message, 'Run one instance, or give it port 0 so that each gets a free one.');
    }
    if (spec.host && spec.app.uri.startsWith('file:') && deployer.type !== 'local') {
      const message = `"${spec.label}" is a module file, which only the local platform can fuse.`;
      refuse('cannot-fuse', message, `Set deployer.${spec.label}.fuse=false.`);
    }
  }
  const retaining = release.stages.find(({ spec }) => spec.output?.link.retentionMs);
  if (retaining && !(await context.binder()).rewind) {
    const message = `RabbitMQ deletes a message once it is acknowledged, so "${retaining.spec.label}" cannot have producer.retention.`;
    refuse('unsupported-option', message, 'Remove the property, or use Kafka or the embedded broker.');
  }
  for (const { label } of release.autoscale) {
    if (stageLabelled(label, release)?.spec.input) continue;
    refuse(
      'invalid-autoscale',
      `"${label}" has no input whose backlog could scale it.`,
      'Autoscale a processor or a sink, by its label.',
    );
  }
  for (const link of linksOf(release)) if (link.owned) checkTaps(link, record, neighbours);

  await refuseStrandedBacklog(release, record, context);
  await refuseHiddenQueues(release, record, context);
  await refuseStuckStage(release, record, context);
  await refuseOrphanedState(release, record, context);

  const kept = new Set(linksOf(release).map(({ destination }) => destination));
  const dropped = linksOf(record.intent.current).filter((link) => link.owned && !kept.has(link.destination));
  const orphaned = dropped.flatMap(({ destination }) =>
    neighbours
      .subscribers(destination, record.name)
      .filter((other) => !batch.has(other))
      .map((other) => `Stream "${other}" reads ${destination}, which gets no more messages.`),
  );
  return { ...release, warnings: [...new Set([...release.warnings, ...orphaned])] };
}

export function planRelease(
  record: StreamRecord,
  request: ReleaseRequest,
  context: PlanningContext,
): Promise<Release> {
  return context.server.registry.withManifests((catalog) => planWith(catalog, record, request, context));
}

async function planWith(
  catalog: Catalog,
  record: StreamRecord,
  request: ReleaseRequest,
  context: PlanningContext,
): Promise<Release> {
  const { name, intent } = record;
  const { definition, properties, identities } = request;
  const { settings } = context.server;
  const last = intent.former ?? intent.current;
  const { rules } = splitAutoscale(properties, new Map());
  const plan = (counts: [string, number][], previous: StreamPlan | undefined) =>
    planStream({
      name,
      definition,
      catalog,
      neighbours: context.neighbours,
      identities,
      properties: {
        ...pinnedVersions(request, catalog),
        ...splitAutoscale(properties, new Map(counts)).others,
      },
      serverProperties: settings.appProperty,
      wire: settings.wire,
      previous,
      autoscaledTo: new Map(rules.map(({ label, max }) => [label, max])),
    });

  let previous = last && planOf(name, last);
  // A keyed link gets the partitions of its largest count at once, so that growing never has to drain it.
  if (rules.length > 0)
    previous = plan(
      rules.map(({ label, max }) => [label, max]),
      previous,
    );
  const present = rules.flatMap(({ label }): [string, number][] => {
    const stage = baseStage(label, request);
    return stage ? [[label, stage.spec.count]] : [];
  });
  const { stages, platform, warnings } = plan([...present, ...(request.counts ?? [])], previous);
  const chosen = choosePlatform(platform, record, context);
  const specs: StageSpec[] = [];
  for (const spec of stages) {
    const before = request.rereadCode ? undefined : baseStage(spec.label, request)?.spec.app;
    const snapshot =
      before?.uri === spec.app.uri ? before.snapshot : await context.server.snapshots.take(spec.app, chosen);
    const withCode = snapshot ? { ...spec, app: { ...spec.app, snapshot } } : spec;
    specs.push(spec.deterministic ? { ...withCode, deterministic: outputsHash(withCode) } : withCode);
  }
  const release = {
    version: intent.lastVersion + 1,
    definition,
    properties,
    identities,
    platform: chosen,
    stages: withRevisions(specs, record, context.neighbours, request.replace),
    autoscale: rules,
    warnings,
    timeoutMs: (request.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS) * 1000,
    abandonBacklog: request.abandonBacklog ?? false,
  };
  return checkRelease(release, record, context);
}

export function isSameDefinition(a: string, b: string): boolean {
  const reprint = (text: string) => printStream({ ...parseStream(text), name: null });
  return a === b || reprint(a) === reprint(b);
}

export function isSameRelease(a: Release, b: Release): boolean {
  const behaviour = ({ stages, properties }: Release) => [
    properties,
    stages.map(({ hash, spec }) => [hash, spec.count]),
  ];
  return isSameDefinition(a.definition, b.definition) && isDeepStrictEqual(behaviour(a), behaviour(b));
}
