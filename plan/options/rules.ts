// Which options of an app go together. The planner checks this, and each stage again once placeholders are resolved.
import { DiagnosticError } from '../../core/diagnostic.ts';
import { stringifyJson } from '../../core/json/index.ts';
import type { AppManifest, OptionRule } from '../manifest.ts';
import { kebabCase } from './names.ts';

/** The value of an option that holds a placeholder. It satisfies every rule. */
export const UNRESOLVED = Symbol('unresolved');

const flag = (key: string, value?: string | null) =>
  `--${kebabCase(key)}${value && value !== '*' ? `=${value}` : ''}`;

function describeNeed(need: Record<string, string | null>): string {
  const parts = Object.entries(need).map(([key, value]) =>
    value === null ? `cannot be combined with ${flag(key)}` : `needs ${flag(key, value)}`,
  );
  return parts.join(' and ').replaceAll(' and cannot be combined with', ' or');
}

interface Values {
  valueOf: (key: string) => unknown;
  /** False for an option that is absent or has its default. */
  isGiven: (key: string) => boolean;
}

function problemWith(key: string, { when, needs, atMost }: OptionRule, { valueOf, isGiven }: Values) {
  const value = valueOf(key);
  if (value === UNRESOLVED || !(when ? when.includes(value as string) : isGiven(key))) return undefined;
  const subject = `Option ${flag(key, when && (value as string))}`;
  const limit = atMost === undefined ? undefined : valueOf(atMost);
  if (typeof limit === 'number' && (value as number) > limit)
    return `${subject} is greater than ${flag(atMost!)}.`;
  const isMet = ([other, wanted]: [string, string | null]) => {
    const given = valueOf(other);
    if (given === UNRESOLVED) return true;
    return wanted === null ? !isGiven(other) : wanted === '*' ? given !== undefined : given === wanted;
  };
  if (!needs || needs.some((need) => Object.entries(need).every(isMet))) return undefined;
  return `${subject} ${needs.map(describeNeed).join(' or ').replaceAll(' or needs', ' or')}.`;
}

/** `values` are converted to their types. `at` runs the check of an option or entry, and may add its place. */
export function checkRules(
  { options }: AppManifest,
  values: Record<string, unknown>,
  at: (key: string, entry: string | undefined, check: () => void) => void = (_key, _entry, check) => check(),
): void {
  const valueOf = (key: string) => values[key] ?? options?.properties[key]?.default;
  const isGiven = (key: string) =>
    stringifyJson(valueOf(key) ?? null) !== stringifyJson(options?.properties[key]?.default ?? null);
  const refuse = (message: string, remedy: string) => () => {
    throw new DiagnosticError({ code: 'incompatible-options', message, remedy });
  };
  for (const [key, { rules = [], reserved = [] }] of Object.entries(options?.properties ?? {})) {
    for (const rule of rules) {
      const problem = problemWith(key, rule, { valueOf, isGiven });
      if (problem) at(key, undefined, refuse(problem, rule.remedy));
    }
    const taken = reserved.find((name) => Object.hasOwn(values[key] ?? {}, name));
    if (taken === undefined) continue;
    const remedy = `Choose a name other than ${reserved.join(', ')}.`;
    at(
      key,
      taken,
      refuse(`Option ${flag(key)}.${taken} has the name of a field that the app sets itself.`, remedy),
    );
  }
}
