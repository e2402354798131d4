// Whether doing a stage's work again gives the same result. What the planner cannot tell counts as no.
import { createHash } from 'node:crypto';
import { isRepeatable } from '../../dsl/expression/index.ts';
import type { AppManifest, OptionSchema, RawOptions } from '../manifest.ts';
import { kebabCase } from '../options/names.ts';
import { readOption } from '../options/resolve.ts';
import { ifParsed } from '../setting.ts';
import type { OutputSpec, StageSpec } from '../spec.ts';

/** A placeholder is resolved only by the stage itself, and may have another value after a restart. */
const hasPlaceholder = (text: string) => text.includes('${');

export function isRepeatableExpression(text: string | undefined): boolean {
  return text === undefined || (!hasPlaceholder(text) && ifParsed(() => isRepeatable(text)) === true);
}

export function hasRepeatablePartitions(output: OutputSpec | undefined): boolean {
  return [output?.partitionKeyExpression, output?.partitionSelectorExpression].every(isRepeatableExpression);
}

/** The single values of an option as the app will read them, but for their placeholders. */
function valuesOf(key: string, schema: OptionSchema, raw: RawOptions[string]) {
  const values: { schema: OptionSchema; text: string }[] = [];
  readOption(kebabCase(key), schema, raw, {
    expand: (text) => text,
    scalar: (_name, each, text) => values.push({ schema: each, text }),
  });
  return values;
}

export function isDeterministic(manifest: AppManifest, { options, output }: StageSpec): boolean {
  if (!manifest.deterministic || hasPlaceholder(JSON.stringify(options))) return false;
  const expressions = Object.entries(manifest.options?.properties ?? {}).flatMap(([key, schema]) => {
    const raw = options[key] ?? (schema.default as RawOptions[string] | undefined);
    if (raw === undefined || !JSON.stringify(schema).includes('"syntax":"expression"')) return [];
    return valuesOf(key, schema, raw).filter((value) => value.schema.syntax === 'expression');
  });
  return [...expressions.map(({ text }) => text), output?.messageKeyExpression].every(isRepeatableExpression);
}

/** Names all that decides a deterministic stage's outputs. */
export function outputsHash({ app, options, input, output }: StageSpec): string {
  const sorted = Object.entries(options).sort(([one], [other]) => (one < other ? -1 : 1));
  const labelling = [input?.contentType, output?.contentType, output?.messageKeyExpression];
  const text = JSON.stringify([app.uri, app.version, app.snapshot, sorted, labelling]);
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}

/** The text of an option that is an expression, or its default. */
export function expressionOf(option: string, manifest: AppManifest, options: RawOptions): string | undefined {
  const schema = manifest.options?.properties[option] ?? {};
  const raw = options[option];
  const given = typeof raw === 'string' ? valuesOf(option, schema, raw)[0]?.text : undefined;
  return given ?? (schema.default as string | undefined);
}

/** For an app that declares a key. */
export function stateKeyOf(manifest: AppManifest, options: RawOptions): StageSpec['stateKey'] {
  if (!manifest.key) return undefined;
  const { option, default: fallback = 'null' } = manifest.key;
  return { option, expression: expressionOf(option, manifest, options) ?? fallback };
}
