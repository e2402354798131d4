// Options of a run that the environment sets.
import { UsageError } from '../exit.ts';

const OVERRIDE_PREFIX = 'MILLRACE_RUN_';

/** `MILLRACE_RUN_OUT_PATH=x` is the property `app.out.path=x`. */
export function overridesOf(labels: string[], env = process.env): Record<string, string> {
  const prefixOf = (label: string) => `${OVERRIDE_PREFIX}${label.toUpperCase().replace(/\W/g, '_')}_`;
  const longestFirst = labels.toSorted((a, b) => b.length - a.length);
  const overrides = Object.entries(env).flatMap(([variable, value]) => {
    if (!variable.startsWith(OVERRIDE_PREFIX) || !value) return [];
    const label = longestFirst.find((each) => variable.startsWith(prefixOf(each)));
    if (!label)
      throw new UsageError(
        `${variable} names no app.`,
        `Start it with ${labels.map(prefixOf).join(' or ')}.`,
      );
    return [
      [`app.${label}.${variable.slice(prefixOf(label).length).toLowerCase().replaceAll('_', '-')}`, value],
    ];
  });
  return Object.fromEntries(overrides) as Record<string, string>;
}
