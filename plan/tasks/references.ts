// `${steps.LABEL.result.PATH}`, `${args.NAME}` and `${run.id}`: the values that are passed to a step.
import { isJsonObject, stringifyJson } from '../../core/json/index.ts';
import { suggest } from '../../core/diagnostic.ts';
import { refuse } from '../setting.ts';

const REFERENCE = /\$\{((?:steps|args|run)\.[^{}:]*)(?::([^{}]*))?\}/g;
const RUN_FIELDS = ['id', 'task', 'attempt', 'time', 'date'] as const;
const STEP_FIELDS = ['result', 'exitCode', 'exitMessage', 'error'];

export type RunField = (typeof RUN_FIELDS)[number];

export interface Reference {
  /** As typed, with its braces. */
  text: string;
  name: string;
  /** The name's parts. `files[0]` is two. */
  path: string[];
  fallback?: string;
}

function referenceOf(text: string, name: string, fallback: string | undefined): Reference {
  return { text, name, path: name.replace(/\[(\d+)\]/g, '.$1').split('.'), fallback };
}

export function referencesIn(text: string): Reference[] {
  return [...text.matchAll(REFERENCE)].map(([whole, name = '', fallback]) =>
    referenceOf(whole, name, fallback),
  );
}

export function replaceReferences(text: string, replace: (reference: Reference) => string): string {
  return text.replace(REFERENCE, (whole, name: string, fallback: string | undefined) =>
    replace(referenceOf(whole, name, fallback)),
  );
}

/**
 * Fills in the references that follow a literal `/` or `?` of a URL's path, percent-encoded. Earlier ones are left as
 * they are, since they may be a whole URL or path.
 */
export function encodeReferences(url: string, passed: (reference: Reference) => string): string {
  return url.replace(REFERENCE, (whole, name: string, fallback: string | undefined, offset: number) => {
    const before = url.slice(0, offset).replace(/\$\{[^{}]*\}/g, '');
    if (!/[/?#]/.test(before.replace(/^[^/?#]*\/\//, ''))) return whole;
    const value = passed(referenceOf(whole, name, fallback));
    // A dot cannot be encoded, and some servers decode a slash before they resolve the dots.
    if (!/[?#]/.test(before) && /(^|[/\\])\.\.?([/\\]|$)/.test(value))
      refuse(
        'invalid-value',
        `${whole} puts "." or ".." in the path of a URL, which would lead elsewhere.`,
        'Pass a name.',
      );
    return encodeURIComponent(value);
  });
}

/** `isEarlier` says whether a step can have ended when the one that refers to it starts. */
export function checkReference(
  { text, path }: Reference,
  labels: readonly string[],
  isEarlier: (label: string) => boolean,
): void {
  const [kind, subject = '', field = '', ...rest] = path;
  const invalid = (problem: string, remedy: string) =>
    refuse('invalid-reference', `${text} ${problem}.`, remedy);
  if (kind === 'run' && !(RUN_FIELDS.some((known) => known === subject) && path.length === 2))
    invalid('names nothing that a run has', suggest(subject, RUN_FIELDS, 'run.'));
  if (kind !== 'steps') return;
  if (!labels.includes(subject)) invalid('names no step of this task', suggest(subject, labels, 'steps.'));
  if (!STEP_FIELDS.includes(field) || (field !== 'result' && rest.length > 0))
    invalid('names nothing that a step has', suggest(field, STEP_FIELDS, `steps.${subject}.`));
  if (!isEarlier(subject))
    invalid('names a step that does not end before this one starts', `Put "${subject}" first, with "&&".`);
}

/** Text stays as it is, and anything else becomes JSON. Null counts as absent. */
export function valueOf({ text, path, fallback }: Reference, root: unknown, from: number): string {
  let value = root;
  for (const key of path.slice(from)) {
    const holds = (isJsonObject(value) || Array.isArray(value)) && Object.hasOwn(value, key);
    value = holds ? (value as Record<string, unknown>)[key] : undefined;
  }
  if (value !== undefined && value !== null) return typeof value === 'string' ? value : stringifyJson(value);
  if (fallback !== undefined) return fallback;
  const withDefault = `give a default: ${text.slice(0, -1)}:DEFAULT}.`;
  const name = path.slice(1).join('.');
  return path[0] === 'args'
    ? refuse(
        'missing-argument',
        `${text} has no value.`,
        `Launch it with ${/^\d+$/.test(name) ? 'more arguments' : `the argument --${name}=VALUE`}, or ${withDefault}`,
      )
    : refuse(
        'missing-value',
        `${text} has no value.`,
        `Check what step "${path[1]}" returns, or ${withDefault}`,
      );
}
