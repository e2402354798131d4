// Checks an app's own options before it runs. Stream stages and task steps share this.
import { DiagnosticError, type Span } from '../../core/diagnostic.ts';
import { parseAggregation } from '../../dsl/aggregation.ts';
import { compileExpression, compileRootExpression } from '../../dsl/expression/index.ts';
import { DistinctPaths } from '../../dsl/field-path.ts';
import { timeReader } from '../../formats/locale/time/reader.ts';
import type { AppManifest, OptionSchema, RawOptions } from '../manifest.ts';
import { describeApp, findOption, kebabCase, unknownOption, type OptionMatch } from './names.ts';
import { type Reader, readOption, withValue, type RawValue } from './resolve.ts';
import { checkRules, UNRESOLVED } from './rules.ts';
import { checking, pointingAt, refuse, type Setting } from '../setting.ts';
import { tunesSpring, tuningWarning } from './spring-names.ts';
import { readScalar } from './values.ts';

/** Compiles an expression. Its error points into the definition, where the value stands there as it is. */
export function checkExpression(
  name: string,
  text: string,
  setting: Setting,
  compile: (text: string) => unknown = compileExpression,
): void {
  try {
    compile(text);
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    const { code, message, remedy } = error;
    const span = error.span && placeInValue(setting, text, error.span);
    throw new DiagnosticError({
      code,
      message: `Option --${name} is not a valid expression. ${message}`,
      remedy,
      span,
    });
  }
}

function placeInValue({ value, valueSpan }: Setting, text: string, span: Span): Span | undefined {
  if (!valueSpan || !value.includes(text)) return undefined;
  const quotes = valueSpan.end - valueSpan.start - value.length;
  if (quotes > 2) return undefined;
  const offset = valueSpan.start + quotes / 2 + value.lastIndexOf(text);
  return { start: offset + span.start, end: offset + span.end };
}

function checkPaths(value: unknown, match: OptionMatch, setting: Setting, paths: DistinctPaths): void {
  const given =
    typeof value === 'string' ? [value] : Array.isArray(value) ? (value as string[]) : Object.keys(value!);
  for (const path of new Set(given)) {
    const place = placeInValue(setting, path, { start: 0, end: path.length });
    if (!path.includes('${'))
      pointingAt(match.entry === undefined ? place : setting.nameSpan, () => paths.add(path));
  }
}

function checkValue(manifest: AppManifest, match: OptionMatch, setting: Setting, paths: DistinctPaths): void {
  const scalar = (name: string, schema: OptionSchema, text: string) => {
    if (text.includes('${')) return text;
    readScalar(name, schema, text);
    // A Spring app has all of SpEL.
    if (schema.syntax === 'expression' && !manifest.foreign)
      checkExpression(name, text, setting, schema.ownRoot ? compileRootExpression : compileExpression);
    if (schema.syntax === 'aggregation') checkExpression(name, text, setting, parseAggregation);
    if (schema.syntax === 'zone') timeReader({ zone: text });
    if (schema.syntax === 'time-format') timeReader({ zone: 'UTC', timeFormat: text });
    return text;
  };
  const isContainer =
    match.schema.type === 'object' || match.schema.type === 'array' || match.schema.syntax === 'pairs';
  if (isContainer && (manifest.foreign || /^\$\{.*\}$/s.test(setting.value))) return;
  const alone = withValue(undefined, { ...match, index: match.index && 0 }, setting.value);
  const value = readOption(kebabCase(match.key), match.schema, alone, { expand: (text) => text, scalar });
  if (match.schema.fieldPath) checkPaths(value, match, setting, paths);
}

/** Gathers an app's options from settings given in rising precedence. */
export class OptionCollector {
  readonly #manifest: AppManifest;
  readonly #values = new Map<string, RawValue>();
  readonly #inForce = new Map<string, { match: OptionMatch; setting: Setting }>();

  constructor(manifest: AppManifest) {
    this.#manifest = manifest;
  }

  /** Takes the setting if the app declares such an option. */
  take(setting: Setting): OptionMatch | undefined {
    return checking(setting, () => {
      const match = findOption(this.#manifest, setting.name);
      if (!match) return undefined;
      this.#values.set(match.key, withValue(this.#values.get(match.key), match, setting.value));
      this.#inForce.set(`${match.key}[${match.entry ?? match.index ?? ''}]`, { match, setting });
      return match;
    });
  }

  /** For an app whose options are unknown. */
  passThrough({ name, value }: Setting): void {
    this.#values.delete(name);
    this.#values.set(name, value);
  }

  /** The setting that is in force for an option with a single value. */
  settingOf(key: string): Setting | undefined {
    return this.#inForce.get(`${key}[]`)?.setting;
  }

  /** Checks the values that are in force, and returns them all. */
  finish(): RawOptions {
    const paths = new DistinctPaths();
    for (const { match, setting } of this.#inForce.values()) {
      checking(setting, () => checkValue(this.#manifest, match, setting, paths));
    }
    this.#checkRules();
    return Object.fromEntries(this.#values);
  }

  #checkRules(): void {
    const schemas = this.#manifest.options?.properties ?? {};
    if (!Object.values(schemas).some(({ rules, reserved }) => rules ?? reserved)) return;
    const reader: Reader = {
      expand: (text) => text,
      scalar: (name, schema, text) => (text.includes('${') ? UNRESOLVED : readScalar(name, schema, text)),
    };
    const values = [...this.#values].map(([key, raw]): [string, unknown] => {
      const isUnresolved = typeof raw === 'string' && raw.includes('${');
      return [key, isUnresolved ? UNRESOLVED : readOption(kebabCase(key), schemas[key] ?? {}, raw, reader)];
    });
    checkRules(this.#manifest, Object.fromEntries(values), (key, entry, check) => {
      const setting = this.#inForce.get(`${key}[${entry ?? ''}]`)?.setting ?? this.settingOf(key);
      return setting ? checking(setting, check) : check();
    });
  }
}

export function requireOptions(manifest: AppManifest, options: RawOptions, label: string): void {
  const missing = (manifest.options?.required ?? [])
    .filter((key) => !Object.hasOwn(options, key))
    .map(kebabCase);
  if (missing.length === 0) return;
  refuse(
    'missing-option',
    `The ${describeApp(manifest)} needs ${missing.map((name) => `--${name}`).join(' and ')}.`,
    `Add it to the definition, or give the property app.${label}.${missing[0]}.`,
  );
}

/** The options of an app that has no links, such as a task's step, from settings in rising precedence. */
export function collectOptions(
  manifest: AppManifest,
  settings: readonly Setting[],
): { options: RawOptions; warnings: string[] } {
  const collector = new OptionCollector(manifest);
  const warnings: string[] = [];
  for (const setting of settings) {
    if (collector.take(setting)) continue;
    if (!manifest.options || (manifest.foreign && setting.name.includes('.'))) collector.passThrough(setting);
    else if (setting.scope) continue;
    else if (tunesSpring(setting.name)) warnings.push(tuningWarning(setting));
    else
      checking(setting, () => {
        throw unknownOption(manifest, setting.name);
      });
  }
  return { options: collector.finish(), warnings };
}
