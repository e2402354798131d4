// What a definition's `--with` options name. This needs no catalog, so that the dashboard can ask it too.
import type { StreamDefinition } from '../../dsl/stream/parse.ts';

/** `--with=name` and `--with=:name` are the same destination. */
export const withoutColon = (written: string) => written.trim().replace(/^:/, '');

/** The destination that each app with a `--with` reads, as the definition spells it. */
export function secondInputNames({
  apps,
}: Pick<StreamDefinition, 'apps'>): { label: string; from: string }[] {
  return apps.flatMap(({ label, options }) =>
    options.with ? { label, from: withoutColon(options.with) } : [],
  );
}
