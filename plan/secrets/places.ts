// Finds the secrets in definitions, properties and specs, and passes each to a function that rewrites it.
import { parseStream } from '../../dsl/stream/parse.ts';
import { isSecretName, replaceSpans, secretSpans } from '../../core/secrets.ts';
import type { PlacedOption } from '../../dsl/syntax/options.ts';
import { printValue, type Language } from '../../dsl/syntax/value.ts';
import { parseTask } from '../../dsl/task/parse.ts';
import { typeAt, type Catalog } from '../catalog.ts';
import type { AppManifest, AppType, RawOptions } from '../manifest.ts';
import { kebabCase, matchOptions } from '../options/names.ts';

/** A stream or a task as users write it. */
export interface Written {
  definition: string;
  properties?: Record<string, string>;
  /** A stream by default. */
  language?: Language;
}

/** The parts of a stage's or a step's spec that users wrote. */
export interface Configured {
  options: RawOptions;
  springProperties?: Record<string, string>;
  deployer?: Record<string, string>;
}

/** `id` is the same for every spelling of one option, in a definition and in a property. */
export type Rewrite = (secret: string, place: { id: string; inDefinition: boolean }) => string;

export function isSecretOption(name: string, manifests: readonly AppManifest[]): boolean {
  const matches = manifests.flatMap((manifest) => matchOptions(manifest, name));
  if (matches.length === 0) return isSecretName(name);
  return matches.some(
    ({ key, schema }) =>
      schema.secret ?? (schema.type !== 'boolean' && (isSecretName(name) || isSecretName(key))),
  );
}

export function rewriteValue(
  name: string,
  value: string,
  manifests: readonly AppManifest[],
  rewrite: (secret: string, index: number) => string,
): string {
  const spans = secretSpans(name, value, isSecretOption(name, manifests));
  return replaceSpans(value, spans, (secret, _span, index) => rewrite(secret, index));
}

interface Part {
  label: string;
  manifests: AppManifest[];
  options: PlacedOption[];
}

export function partsOf({ definition, properties = {}, language }: Written, catalog: Catalog): Part[] {
  const part = (type: AppType, name: string, label: string, options: PlacedOption[]): Part => {
    const versions = [undefined, properties[`version.${label}`]];
    return {
      label,
      options,
      manifests: [
        ...versions.flatMap((version) => catalog.find(type, name, version)?.manifest ?? []),
        ...(catalog.secretsOf?.(type, name) ?? []),
      ],
    };
  };
  if (language === 'task') {
    return parseTask(definition).places.map(({ step, options }) =>
      part('task', step.app, step.label ?? step.app, options),
    );
  }
  const stream = parseStream(definition);
  const { from, to, apps } = stream.places;
  return [
    { label: 'from', manifests: [], options: from?.options ?? [] },
    ...stream.apps.map(({ name, label }, index) =>
      part(typeAt(stream, index), name, label, apps[index]?.options ?? []),
    ),
    { label: 'to', manifests: [], options: to?.options ?? [] },
  ];
}

function rewriteOption(
  label: string,
  name: string,
  value: string,
  manifests: AppManifest[],
  inDefinition: boolean,
  rewrite: Rewrite,
) {
  const [match] = manifests.flatMap((manifest) => matchOptions(manifest, name));
  const option = match ? [kebabCase(match.key), match.entry ?? match.index] : [name];
  return rewriteValue(name, value, manifests, (secret, index) => {
    const id = [label, ...option, index > 0 ? index + 1 : undefined]
      .filter((piece) => piece !== undefined)
      .join('.');
    return rewrite(secret, { id, inDefinition });
  });
}

function rewriteProperty(key: string, value: string, parts: Part[], rewrite: Rewrite): string {
  const [kind, first = '', ...rest] = key.split('.');
  if (kind !== 'app' || rest.length === 0) return rewriteOption('property', key, value, [], false, rewrite);
  const labelled = (label: string | undefined) => parts.find((part) => part.label === label);
  // A composed task's properties may name the task before the step.
  const label = !labelled(first) && rest.length > 1 && labelled(rest[0]) ? (rest.shift() ?? '') : first;
  const manifests = labelled(label)?.manifests ?? parts.flatMap((part) => part.manifests);
  return rewriteOption(label, rest.join('.'), value, manifests, false, rewrite);
}

export const mapValues = <From, To>(record: Record<string, From>, map: (value: From, key: string) => To) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));

/** Rewrites each secret and leaves the rest of the text as it was typed. Throws if the definition does not parse. */
export function rewriteWritten(written: Written, catalog: Catalog, rewrite: Rewrite) {
  const parts = partsOf(written, catalog);
  const changes = parts.flatMap(({ label, manifests, options }) =>
    options.flatMap(({ name, value, valueSpan }) => {
      const rewritten = rewriteOption(label, name, value, manifests, true, rewrite);
      return rewritten === value ? [] : { ...valueSpan, text: printValue(rewritten) };
    }),
  );
  return {
    definition: replaceSpans(written.definition, changes, (_typed, { text }) => text),
    properties: mapValues(written.properties ?? {}, (value, key) =>
      rewriteProperty(key, value, parts, rewrite),
    ),
  };
}

export function rewriteProperties(
  properties: Record<string, string>,
  rewrite: Rewrite,
): Record<string, string> {
  return mapValues(properties, (value, key) => rewriteProperty(key, value, [], rewrite));
}

/** Maps every text that users wrote in a spec. */
export function mapConfigured<Spec extends Configured>(
  spec: Spec,
  map: (text: string, name: string, part: keyof Configured) => string,
): Spec {
  const options = mapValues(spec.options, (value, key) => {
    if (typeof value === 'string') return map(value, key, 'options');
    if (Array.isArray(value)) return value.map((item) => map(item, key, 'options'));
    return mapValues(value, (item, entry) => map(item, `${key}.${entry}`, 'options'));
  });
  const mapped = (part: 'springProperties' | 'deployer') =>
    spec[part] && { [part]: mapValues(spec[part], (text, name) => map(text, name, part)) };
  return { ...spec, options, ...mapped('springProperties'), ...mapped('deployer') };
}
