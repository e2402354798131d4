// From a task's definition, properties and arguments to what one run does. Nothing here does I/O.
import { DiagnosticError, suggest } from '../../core/diagnostic.ts';
import { parseTask } from '../../dsl/task/parse.ts';
import type { Flow, ParsedTask, Step } from '../../dsl/task/tree.ts';
import { type Catalog, requireApp, requireManifest } from '../catalog.ts';
import { collectOptions, requireOptions } from '../options/check.ts';
import { planning } from '../definition.ts';
import type { AppManifest } from '../manifest.ts';
import { kebabCase, matchOptions, optionsOf } from '../options/names.ts';
import { BOOLEANS } from '../options/values.ts';
import { maskDefinition, maskProperties, maskSpec, maskValue } from '../secrets/mask.ts';
import { checking, pointingAt, refuse, type Setting } from '../setting.ts';
import { optionEntries } from '../options/entries.ts';
import { type Argument, argumentValues, maskArguments, readArguments } from './arguments.ts';
import { precedence } from './graph.ts';
import { runPolicy, stepPolicy } from './policy.ts';
import { readTaskProperties } from './properties.ts';
import { checkReference, referencesIn, valueOf } from './references.ts';
import { labelOf, type StepSpec, type TaskPlan } from './spec.ts';

export interface TaskInput {
  name: string;
  definition: string;
  properties: Record<string, string>;
  catalog: Catalog;
}

export interface LaunchInput extends TaskInput {
  arguments: readonly string[];
  /** The arguments come from a message, so they set no option. */
  argumentsAreData?: boolean;
}

const MAX_STEPS = 1000;
/** What task-launcher sends when it is told of no arguments. */
const PAYLOAD_ARGUMENT = 'payload';

const STATUS_LOOKALIKE = /^(?:succe\w*|complete|fail|fails|failure|error)$/i;

/** Runs a check that a launch's properties or arguments may still satisfy. */
type AtLaunch = (check: () => void) => void;

const hasOption = (manifest: AppManifest, name: string) => matchOptions(manifest, name).length > 0;

function checkFlows(flows: readonly Flow[], atLaunch: AtLaunch, warnings: string[]): void {
  const check = ({ transitions, ...step }: Step, next: Flow[number] | undefined) => {
    if (!transitions) return;
    for (const { on } of transitions.filter((each) => STATUS_LOOKALIKE.test(each.on)))
      warnings.push(
        `'${on}' matches only if "${labelOf(step)}" sets that exit message. Otherwise its status is COMPLETED or FAILED.`,
      );
    const takesAll = transitions.some(({ on }) => /^\*+$/.test(on));
    if (takesAll && next && !next.label) {
      const message = `What follows "${labelOf(step)}" can never run, since its '*' takes every outcome.`;
      atLaunch(() => refuse('unreachable-step', message, "Remove the '*' transition, or jump to a label."));
    }
    if (!takesAll && !transitions.some(({ on }) => /^FAIL(ED$|.*\*)/i.test(on)))
      warnings.push(
        `A failure of "${labelOf(step)}" that no transition names does not fail the run. To fail it, add 'FAILED' -> $FAIL.`,
      );
  };
  for (const flow of flows) {
    for (const [index, node] of flow.entries()) {
      if ('split' in node) checkFlows(node.split, atLaunch, warnings);
      else check(node, flow[index + 1]);
    }
  }
}

class Planner {
  readonly warnings: string[] = [];
  readonly manifests: AppManifest[] = [];
  readonly properties: ReturnType<typeof readTaskProperties>;
  readonly arguments: Argument[];
  readonly values: Record<string, string>;
  readonly #input: LaunchInput;
  readonly #atLaunch: AtLaunch;
  readonly #labels: string[];
  readonly #isEarlier: (earlier: string, later: string) => boolean;
  /** The arguments that the definition refers to, by `args.NAME`. They are values, whatever they are called. */
  readonly #referred: Set<string>;

  constructor(input: LaunchInput, { places, sequences }: ParsedTask, atLaunch: AtLaunch) {
    const steps = places.map(({ step }) => step);
    this.#input = input;
    this.#atLaunch = atLaunch;
    this.#labels = steps.map(labelOf);
    this.#isEarlier = precedence(sequences);
    this.properties = readTaskProperties(input.properties, input.name, steps);
    this.arguments = readArguments(input.arguments, this.#labels);
    this.values = argumentValues(this.arguments);
    const texts = [input.definition, ...Object.values(input.properties)];
    this.#referred = new Set(texts.flatMap(referencesIn).map(({ name }) => name));
  }

  step({ step, options: written, nameSpan }: ParsedTask['places'][number]): StepSpec {
    const label = labelOf(step);
    const { settings: given, deployer, version, count } = this.properties.forApp(label);
    if (count !== 1)
      refuse('unknown-property', 'A step has no count of instances.', 'Write a split: <a || b>.');
    const { manifest, ...app } = pointingAt(nameSpan, () =>
      requireApp(this.#input.catalog, 'task', step.app, version),
    );
    this.manifests.push(manifest);
    const isPolicy = ({ name }: Setting) => name.startsWith('step.');
    const inline = written
      .filter(isPolicy)
      .map((option) => ({ ...option, name: option.name.slice('step.'.length) }));
    const own = this.arguments.filter((argument) => (argument.label ?? label) === label);
    const asOptions = own.filter((argument) => this.#setsOption(argument, manifest));
    const settings: Setting[] = [
      ...written.filter((option) => !isPolicy(option)),
      ...given,
      ...asOptions.map(({ name = '', value }) => ({ name, value })),
    ];
    requireManifest({ ...app, manifest }, settings);
    const { options, warnings } = collectOptions(manifest, settings);
    this.warnings.push(...warnings);
    for (const setting of settings) checking(setting, () => this.#checkReferences(setting, manifest, label));
    this.#atLaunch(() => pointingAt(nameSpan, () => requireOptions(manifest, options, label)));
    const [misplaced] = Object.values(deployer).flatMap(referencesIn);
    if (misplaced)
      refuse(
        'invalid-reference',
        `${misplaced.text} stands in a deployer property.`,
        'Pass it in an option.',
      );

    // A foreign app takes any flag on its command line for an option.
    const isKeptOff = (argument: Argument) =>
      this.#input.argumentsAreData ? argument.text.startsWith('-') : asOptions.includes(argument);
    const { foreign, usesBroker = false, callbacks = [] } = manifest;
    const isOff = (value: unknown) =>
      typeof value === 'string' && BOOLEANS.get(value.trim().toLowerCase()) === false;
    const byFullName = (values: StepSpec['options']) =>
      Object.fromEntries(
        optionEntries({ app: { ...app, manifest }, options: values }).map(([name, value]) => [
          name,
          String(value),
        ]),
      );
    return {
      label,
      app: { ...app, foreign },
      options: foreign ? {} : options,
      code: optionsOf(manifest).flatMap(([key, schema]) => (schema.code ? key : [])),
      urls: optionsOf(manifest).flatMap(([key, { encodedIf }]) =>
        encodedIf && !isOff(options[encodedIf]) ? key : [],
      ),
      springProperties: foreign ? byFullName(options) : undefined,
      maskedOptions: byFullName(maskSpec({ options }, manifest).options),
      arguments: own.filter((argument) => !(foreign && isKeptOff(argument))).map(({ text }) => text),
      deployer,
      usesBroker,
      callbacks,
      ...stepPolicy([...this.properties.forStep('*'), ...inline, ...this.properties.forStep(label)]),
    };
  }

  #setsOption({ text, name, value }: Argument, manifest: AppManifest): boolean {
    if (name === undefined || this.#referred.has(`args.${name}`)) return false;
    const { argumentsAreData } = this.#input;
    // A foreign app reads its own arguments. Only secret ones become options, to keep them off the command line.
    if (manifest.foreign && !argumentsAreData)
      return value.includes('${secret:') || maskValue(name, value, manifest) !== value;
    const isOption = manifest.foreign ? name !== PAYLOAD_ARGUMENT : hasOption(manifest, name);
    if (!text.startsWith('--') || !isOption) return false;
    if (!argumentsAreData) return true;
    return refuse(
      'argument-is-data',
      `An argument that comes from a message cannot set the option --${name}.`,
      `Let the task's definition take it: --${name}=\${args.${name}}.`,
    );
  }

  #checkReferences({ name, value }: Setting, manifest: AppManifest, label: string): void {
    for (const reference of referencesIn(value)) {
      checkReference(reference, this.#labels, (earlier) => this.#isEarlier(earlier, label));
      if (reference.path[0] === 'args')
        this.#atLaunch(() => valueOf(reference, this.values[reference.name], Infinity));
      if (matchOptions(manifest, name).some(({ schema }) => schema.syntax === 'expression')) {
        const message = `${reference.text} would become part of the expression --${name}.`;
        refuse('invalid-reference', message, 'Pass it in an option that is not an expression.');
      }
    }
  }

  /** Checks that each `app.*` property, and each named argument, fits at least one step. */
  checkStrays(): void {
    const known = this.manifests.flatMap(optionsOf).map(([key]) => kebabCase(key));
    const fits = (name: string) =>
      this.manifests.some((manifest) => !manifest.options || manifest.foreign || hasOption(manifest, name));
    for (const setting of this.properties.forApp('*').settings.filter(({ name }) => !fits(name))) {
      const remedy = suggest(setting.name, known, '--');
      checking(setting, () => refuse('unknown-option', `No step has an option --${setting.name}.`, remedy));
    }
    for (const { name } of this.arguments) {
      if (name === undefined || fits(name) || this.#referred.has(`args.${name}`)) continue;
      const remedy = suggest(name, known, '--');
      if (remedy.startsWith('Did')) this.warnings.push(`The argument --${name} sets no option. ${remedy}`);
    }
  }
}

function plan(input: LaunchInput, atLaunch: AtLaunch): TaskPlan {
  const { name, definition, catalog } = input;
  const parsed = parseTask(definition);
  if (parsed.places.length === 0)
    refuse('empty-task', 'The task runs no app.', 'Name one, such as timestamp.');
  if (parsed.places.length > MAX_STEPS)
    refuse('too-long', `A task may have up to ${MAX_STEPS} steps.`, 'Split it into several tasks.');
  const planner = new Planner(input, parsed, atLaunch);
  const steps = parsed.places.map((place) => planner.step(place));
  planner.checkStrays();
  checkFlows(parsed.sequences, atLaunch, planner.warnings);
  const { masked, hidden } = maskArguments(planner.arguments, planner.manifests);
  return {
    task: name,
    composed: parsed.composed,
    sequences: parsed.sequences,
    steps,
    platform: planner.properties.platform,
    values: planner.values,
    hidden,
    masked: {
      definition: maskDefinition(definition, catalog, 'task'),
      arguments: masked,
      properties: maskProperties(input.properties, { definition, catalog, language: 'task' }),
    },
    warnings: [...new Set([...planner.properties.warnings, ...planner.warnings])],
    ...runPolicy(planner.properties.run),
  };
}

/** What one launch runs. Throws a `DiagnosticError`, with secrets masked, for the first mistake. */
export function planTask(input: LaunchInput): TaskPlan {
  return planning('task', input, () => plan(input, (check) => check()));
}

/** Checks a definition when it is saved. What a launch may still supply is not asked for. */
export function checkTask(input: TaskInput): TaskPlan {
  const later: string[] = [];
  const checked = planning('task', input, () =>
    plan({ ...input, arguments: [] }, (check) => {
      try {
        check();
      } catch (error) {
        if (!(error instanceof DiagnosticError)) throw error;
        if (error.code !== 'missing-argument') later.push(`${error.message} ${error.remedy}`);
      }
    }),
  );
  return { ...checked, warnings: [...checked.warnings, ...later] };
}
