import { createHash } from 'node:crypto';
import type { StageSpec } from '../spec.ts';

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/**
 * Twelve hex digits that change when a running instance must be replaced. Scaling replaces only the instances
 * that divide work by their number: polling sources, readers of partitions, stages that commit, and those
 * whose progress records say how many they are. The hash of a listener, of a reader of an unkeyed link, and of that
 * link's producer does not otherwise depend on the count.
 */
export function specHash(spec: StageSpec): string {
  const { input, output } = spec;
  const isPinned =
    spec.commits || spec.app.exactlyOnce === 'per-instance' || input?.group.partitions !== undefined;
  const competes = input ? !isPinned : spec.app.listens !== undefined;
  const behaviour = {
    ...spec,
    count: competes && !output?.progress ? undefined : spec.count,
    output:
      output && !output.link.keyed ? { ...output, link: { ...output.link, partitions: undefined } } : output,
  };
  return createHash('sha256').update(JSON.stringify(behaviour, sortKeys)).digest('hex').slice(0, 12);
}
