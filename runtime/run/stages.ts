// From a definition to stages that can run in this process.
import type { Message } from '../../core/message.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { parseStream } from '../../dsl/stream/parse.ts';
import { fromEnvironment } from '../../plan/options/placeholders.ts';
import { planStream } from '../../plan/streams/plan.ts';
import { secretValues, substituteSecrets } from '../../plan/secrets/mask.ts';
import type { StageSpec } from '../../plan/spec.ts';
import { defineSink, defineSource, type Emit, type Output, type StreamApp } from '../../sdk/define.ts';
import type { LocalStage, ManualClock } from '../in-process/run.ts';
import { specBetween } from '../in-process/spec.ts';
import { parseOptions } from '../modules/options.ts';
import { RunCatalog } from './catalog.ts';

/** A step of a test's input that moves its clock. */
export interface Wait {
  waitMs: number;
}

export interface Definition {
  definition: string;
  /** The stream's name, `run` by default. */
  name?: string;
  /** As at a deployment: `app.<label>.<option>`. */
  properties?: Record<string, string>;
  /** Files that export apps of the user's own. */
  modules?: readonly string[];
  /** Definitions that write a second input, such as `file --path=payments.jsonl --mode=lines > :payments`. */
  feeds?: readonly string[];
  /**
   * Sent in place of the source, or of the destination that the stream reads. A message that names a `destination`
   * goes to that second input. With a `clock`, a step may also move it.
   */
  input?: readonly (Output | Wait)[];
  /** The stages' wall clock, for a test. The input then counts as live, so that messages can be late. */
  clock?: ManualClock;
  /** Called in place of the sink, or of the destination that the stream writes. */
  output?: (messages: Message[]) => void;
}

interface Prepared {
  stages: LocalStage[];
  warnings: string[];
}

function cannotRun(message: string, remedy: string): never {
  throw new DiagnosticError({ code: 'cannot-run', message, remedy });
}

function secretFromEnvironment(name: string): string {
  const variable = name.replace(/[.-]/g, '_').toUpperCase();
  return (
    fromEnvironment(process.env, name) ??
    cannotRun(`Without a server, the secret "${name}" comes from the environment.`, `Set ${variable}.`)
  );
}

/** With a clock, each step takes its whole effect before the next. */
async function sendSteps(steps: readonly (Output | Wait)[], emit: Emit, clock: ManualClock | undefined) {
  if (!clock) return emit(steps as Output[]);
  for (const step of steps) {
    await clock.settle!();
    if (typeof step === 'object' && 'waitMs' in step) clock.time += step.waitMs;
    else await emit(step);
  }
  await clock.settle!();
}

function standIns({ input, output, clock }: Definition): Partial<Record<string, StreamApp>> {
  return {
    source:
      input &&
      defineSource({
        name: 'input',
        description: '',
        isFinite: () => !clock,
        create:
          () =>
          ({ emit }) =>
            sendSteps(input, emit, clock),
      }),
    sink: output && defineSink({ name: 'output', description: '', create: () => output }),
  };
}

/** Gives a destination at either end the stage that stands in for it. */
function closeEnds(stages: LocalStage[], { source, sink }: ReturnType<typeof standIns>): LocalStage[] {
  const from = stages[0]?.spec.input?.group.destination;
  const to = stages.at(-1)?.spec.output?.link.destination;
  const end = (app: StreamApp | undefined, place: { from?: string; to?: string }): LocalStage => {
    const problem = `:${from && !source ? from : to} is a destination on a server's broker, which a run does not have.`;
    if (!app) cannotRun(problem, 'Start with a source and end with a sink, such as stdin and stdout.');
    return { app, options: {}, spec: specBetween(app, app.name, place) };
  };
  return [...(from ? [end(source, { to: from })] : []), ...stages, ...(to ? [end(sink, { from: to })] : [])];
}

function checkLinked({ label, output, count }: StageSpec, next: StageSpec | undefined): void {
  if (count === 0) cannotRun(`"${label}" has no instance.`, `Remove deployer.${label}.count.`);
  if (next && output?.link.destination !== next.input?.group.destination)
    cannotRun(
      `"${label}" is not linked to "${next.label}".`,
      'Remove the options that set their destinations.',
    );
}

async function planStages(given: Definition): Promise<Prepared> {
  const { definition, name = 'run', properties = {}, modules = [], input, output } = given;
  const catalog = await RunCatalog.open(modules, [
    ...(input ? ['source' as const] : []),
    ...(output ? ['sink' as const] : []),
  ]);
  // Packing would only copy messages that never leave the process.
  const { stages: specs, warnings } = await catalog.withPlugins(() =>
    planStream({
      name,
      definition,
      properties,
      catalog,
      serverProperties: {},
      wire: 'plain',
      inProcess: true,
    }),
  );
  if (parseStream(definition).unbound)
    cannotRun('These apps are not linked.', 'Join a source and a sink with "|".');
  const replacements = standIns(given);
  const stages: LocalStage[] = [];
  for (const [at, spec] of specs.entries()) {
    checkLinked(spec, specs[at + 1]);
    const standIn = replacements[spec.app.type];
    if (standIn) {
      stages.push({ app: standIn, options: {}, spec: { ...spec, count: 1 } });
      continue;
    }
    const app = await catalog.load(spec.app);
    const options = parseOptions(app, substituteSecrets(spec, secretFromEnvironment).options);
    const secrets = secretValues(spec, catalog.find(app.type, app.name)?.manifest, secretFromEnvironment);
    stages.push({ app, options, spec, secrets });
  }
  return { stages, warnings };
}

/** The stages of the feeds come first. */
export async function prepareStages(given: Definition): Promise<Prepared> {
  const { name = 'run', modules, feeds = [], input } = given;
  const { stages, warnings } = await planStages(given);
  const wanted = stages.flatMap(({ spec }) => spec.secondInput?.group.destination ?? []);
  const feeding: LocalStage[] = [];
  for (const [at, definition] of feeds.entries()) {
    const feed = await planStages({ definition, modules, name: `${name}-feed-${at + 1}` });
    const [first, last] = [feed.stages[0]?.spec, feed.stages.at(-1)?.spec];
    if (first?.input || !wanted.includes(last?.output?.link.destination ?? ''))
      cannotRun(
        `Feed ${at + 1} does not lead from a source to a second input of the stream.`,
        `Start it with a source, and end it with > :${wanted[0] ?? 'NAME, where NAME is what --with says'}.`,
      );
    feeding.push(...feed.stages);
    warnings.push(...feed.warnings);
  }
  const written = [...feeding, ...stages].map(({ spec }) => spec.output?.link.destination);
  const unfed = input ? undefined : wanted.find((destination) => !written.includes(destination));
  if (unfed)
    cannotRun(
      `Nothing writes the second input :${unfed}, since a run has no broker.`,
      `Add a feed, such as --feed "file --path=${unfed}.jsonl --mode=lines > :${unfed}".`,
    );
  return { stages: [...feeding, ...closeEnds(stages, standIns(given))], warnings };
}
