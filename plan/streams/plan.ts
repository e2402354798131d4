// From a definition, its apps and its properties to what must run. Nothing here does I/O.
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { WireForm } from '../../core/link.ts';
import { parseStream, type ParsedStream } from '../../dsl/stream/parse.ts';
import type { Place } from '../../dsl/syntax/options.ts';
import { pick } from '../spring/broker-options.ts';
import { requireApp, requireManifest, typeAt, type Catalog } from '../catalog.ts';
import { requireOptions } from '../options/check.ts';
import { planning } from '../definition.ts';
import { draftStage, strayOption, type Draft } from './draft.ts';
import { planExactness } from './exactness.ts';
import { fuse } from './fusion.ts';
import { linkAliases, type StageIdentity } from './identity.ts';
import { planInput, type Upstream } from './input.ts';
import { isForeign, type LinkContext } from './link-context.ts';
import { optionsOf } from '../options/names.ts';
import { Neighbours } from './neighbours.ts';
import { shareLocations } from './other-end.ts';
import { planOutput } from './output.ts';
import { checkProperties, readProperties } from './properties.ts';
import { stateKeyOf } from './repeatable.ts';
import { planProgress } from './progress.ts';
import { planSecondInputs } from './second-input.ts';
import { planSingleReaders } from './single-reader.ts';
import { checking, pointingAt, refuse, type Setting } from '../setting.ts';
import type { StageSpec, StreamPlan } from '../spec.ts';
import { springProperties } from '../spring/properties.ts';

export type { Catalog };

export interface DefinitionInput {
  name: string;
  definition: string;
  catalog: Catalog;
  /** The other streams, if there are any. One with this stream's name is ignored. */
  neighbours?: Neighbours;
  /** The server may have streams that are not among the neighbours. */
  hasOnlySomeStreams?: boolean;
  /** By default, each stage is identified by its label. */
  identities?: StageIdentity[];
}

export interface PlanInput extends DefinitionInput {
  properties: Record<string, string>;
  /** Options for every app that has them, by their own names. */
  serverProperties: Record<string, string>;
  /** The form of the stream's own links, unless a property says otherwise. Packed by default. */
  wire?: WireForm;
  /** The stream's last plan, whose keyed links keep their partitions. */
  previous?: StreamPlan;
  /** By label, the most instances that autoscaling may give a stage. */
  autoscaledTo?: ReadonlyMap<string, number>;
  /** For `millrace run`, where nothing is sent twice. */
  inProcess?: boolean;
  /** Only the links that the user has asked for, which is what version 0.1.0 made. */
  asWritten?: boolean;
}

const MAX_STAGES = 256;

/** A destination's options are its end's `consumer.` or `producer.` properties. */
const asSettings = (role: string, place: Place | undefined): Setting[] =>
  (place?.options ?? []).map((option) => ({ ...option, name: `${role}.${option.name}` }));

function withOwnNames(setting: Setting, stream: string, label: string): Setting {
  const value = setting.value.replace(
    /\$\{spring\.cloud\.dataflow\.stream\.(name|app\.label)(?::[^{}]*)?\}/g,
    (_, part) => (part === 'name' ? stream : label),
  );
  return { ...setting, value };
}

/** A stage that is scaled to none keeps its partitions, since it could not drain them later. */
function countToExpect(
  label: string,
  count: number,
  { autoscaledTo, previous }: PlanInput,
): number | undefined {
  const before = previous?.stages.find((spec) => spec.label === label);
  return count === 0 && before?.input?.partitionedBy && before.count !== 1 ? 2 : autoscaledTo?.get(label);
}

function draftStages(input: PlanInput, stream: ParsedStream, warnings: string[]) {
  const labels = stream.apps.map(({ label }) => label);
  checkProperties(input.properties, labels.length);
  const { platform, forApp } = readProperties(input.properties, input.serverProperties, labels);
  const toSettings = asSettings('producer', stream.places.to).filter(({ name }) => name !== 'producer.group');
  if (stream.toOptions?.group)
    warnings.push(`--group has no effect on :${stream.to}: only a reader has a group.`);

  const drafts = stream.places.apps.map((place, index) => {
    const { name = '', label = '' } = stream.apps[index] ?? {};
    const properties = forApp(label);
    const app = pointingAt(place.nameSpan, () =>
      requireApp(input.catalog, typeAt(stream, index), name, properties.version),
    );
    const settings = [
      ...(index === 0 ? asSettings('consumer', stream.places.from) : []),
      ...place.options,
      ...(index === labels.length - 1 ? toSettings : []),
      ...properties.settings,
    ].map((setting) => withOwnNames(setting, input.name, label));
    requireManifest(app, settings);
    const count =
      input.inProcess && app.manifest.secondInput ? Math.min(1, properties.count) : properties.count;
    return draftStage(
      label,
      app,
      place,
      { ...properties, settings, count },
      countToExpect(label, count, input),
    );
  });
  refuseUnusedWildcards(drafts);
  shareLocations(drafts);
  warnings.push(...drafts.flatMap((draft) => draft.warnings));
  return { drafts, platform, forApp };
}

/** `app.*.x` applies only to the apps that have the option. If none has, it is refused as a mistake. */
function refuseUnusedWildcards(drafts: Draft[]): void {
  const unusedBy = drafts.map(({ unused }) => new Set(unused.map(({ property }) => property)));
  const setting = drafts[0]?.unused.find(({ property }) => unusedBy.every((unused) => unused.has(property)));
  if (!setting) return;
  const properties = Object.fromEntries(drafts.flatMap(({ app }) => optionsOf(app.manifest)));
  const { code, message, remedy } = strayOption(
    { name: '*', type: 'app', description: '', options: { properties } },
    setting.name,
  );
  checking(setting, () =>
    refuse(
      String(code),
      code === 'unknown-option' ? `No app has an option --${setting.name}.` : message,
      remedy,
    ),
  );
}

function linkStages(stream: ParsedStream, drafts: Draft[], context: LinkContext): StageSpec[] {
  const { neighbours } = context;
  const ownLink = (producer: Draft | undefined) =>
    producer && !stream.unbound ? context.linkOf(producer.label) : null;
  const head = stream.from && drafts[0]?.input.tap !== false ? neighbours.resolve(stream.from) : stream.from;
  const tail = stream.to && neighbours.resolve(stream.to);
  const reads = (index: number) => drafts[index]?.input.destination ?? ownLink(drafts[index - 1]) ?? head;
  let upstream: Upstream | undefined;

  return drafts.map((draft, index) => {
    const { label, app, place, options, port, count, deployer } = draft;
    const { manifest, ...registration } = app;
    const next = stream.unbound ? undefined : drafts[index + 1];
    const from = reads(index);
    const to = draft.output.destination ?? (next ? ownLink(draft) : tail);
    const consumer = next && reads(index + 1) === to ? next : undefined;
    if (next && !consumer) {
      context.warnings.push(
        `"${label}" writes to ${to}, but "${next.label}" reads ${reads(index + 1)}: they are not linked.`,
      );
    }
    const fromSpan = (index === 0 && stream.places.from?.nameSpan) || place.nameSpan;
    const input =
      from === null ? undefined : pointingAt(fromSpan, () => planInput(from, draft, upstream, context));
    const output =
      to === null ? undefined : pointingAt(place.nameSpan, () => planOutput(to, draft, consumer, context));
    upstream = consumer && output && { producer: draft, link: output.link };
    if (
      index === 0 &&
      from !== null &&
      drafts.slice(0, -1).some((each) => ownLink(each) === from && !each.output.destination)
    ) {
      refuse(
        'own-tap',
        `${from} is a link of this same stream, which would only read itself.`,
        'Tap another stream.',
        fromSpan,
      );
    }
    const traits = pick(manifest, [
      'listens',
      'stateful',
      'disposableState',
      'exactlyOnce',
      'cleansUp',
      'cleanupOptions',
      'foreign',
      'eventTime',
    ]);
    const ownOptions = isForeign(draft) ? {} : options;
    return {
      stream: context.stream,
      label,
      app: { ...registration, ...traits },
      options: ownOptions,
      port,
      input,
      output,
      count,
      stateKey: stateKeyOf(manifest, ownOptions),
      maxNamedBacklogBytes: isForeign(draft) ? undefined : draft.output.maxBacklogBytes,
      deployer,
    };
  });
}

function plan(input: PlanInput, checkDraft: (draft: Draft) => void): StreamPlan {
  const {
    name,
    catalog,
    previous,
    identities = [],
    neighbours = new Neighbours(),
    wire = 'packed',
    inProcess = false,
  } = input;
  const stream = parseStream(input.definition);
  if (stream.apps.length > MAX_STAGES) {
    refuse('too-long', `A stream may have up to ${MAX_STAGES} apps.`, 'Split it at a named destination.');
  }
  const warnings: string[] = [];
  const { drafts, platform, forApp } = draftStages(input, stream, warnings);
  drafts.forEach(checkDraft);
  const aliases = linkAliases(identities);
  const linkOf = (label: string) => `${name}.${aliases.get(label) ?? label}`;
  const knowsAllStreams = input.neighbours !== undefined && !input.hasOnlySomeStreams;
  const context = { stream: name, linkOf, neighbours, knowsAllStreams, catalog, wire, previous, warnings };
  const stages = linkStages(stream, drafts, context);
  for (const spec of stages) {
    const { id } = identities.find(({ label, dropped }) => !dropped && label === spec.label) ?? {};
    // Left out where it is the label, so that such a stage keeps the hash that it had in version 0.1.0.
    if (id !== spec.label) spec.id = id;
  }
  planSecondInputs(stages, drafts, context);
  fuse(stages, drafts, (label) => forApp(label).fuse);
  planSingleReaders(stages, drafts, warnings);
  for (const [index, spec] of stages.entries()) {
    const draft = drafts[index];
    const reader = stages[index + 1]?.input?.group;
    const isLinked = reader?.destination === spec.output?.link.destination;
    if (draft && isForeign(draft))
      spec.springProperties = springProperties(spec, draft, isLinked ? reader : undefined);
  }
  const planned = stages.map((spec, index) => ({ spec, draft: drafts[index] }));
  const names = new Set([
    ...identities.flatMap(({ id, link }) => [id, link]),
    ...stages.map(({ label }) => label),
  ]);
  if (!input.asWritten)
    planExactness(planned, { ...context, names, deployer: forApp('*').deployer, inProcess });
  if (!inProcess) planProgress(planned, context);
  // The round trip drops undefined fields, so that a new plan compares equal to its stored copy.
  return JSON.parse(
    JSON.stringify({
      stream: name,
      stages: planned.map(({ spec }) => spec),
      platform,
      warnings: [...new Set(warnings)],
    }),
  ) as StreamPlan;
}

/** What must run for a deployment. Throws a `DiagnosticError`, with secrets masked, for the first mistake. */
export function planStream(input: PlanInput): StreamPlan {
  const isComplete = ({ app, options, label, place }: Draft) =>
    pointingAt(place.nameSpan, () => requireOptions(app.manifest, options, label));
  return planning('stream', input, () => plan(input, isComplete));
}

/** Mistakes that deployment properties, or a change to another stream, may still put right. */
const FIXABLE_LATER = ['missing-option', 'conflicting-options', 'shared-group'];

/** Checks a definition when it is created, and returns warnings. Missing options may still come as properties. */
export function checkDefinition(input: DefinitionInput): string[] {
  return planning('stream', input, () => {
    try {
      return plan({ ...input, properties: {}, serverProperties: {} }, () => {}).warnings;
    } catch (error) {
      if (!(error instanceof DiagnosticError) || !FIXABLE_LATER.includes(String(error.code))) throw error;
      return [`${error.message} ${error.remedy}`];
    }
  });
}
