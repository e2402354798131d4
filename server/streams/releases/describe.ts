// The plan of a change, as users are shown it before or while it is carried out.
import type { StreamChange } from '../../../client/schemas/streams.ts';
import { parseDuration } from '../../../dsl/quantities.ts';
import { changesKey, changesSecondInput, hasSplitKeys, inputsToEmpty, losesState } from './differences.ts';
import type { Release, Stage } from './intent.ts';
import { counterpart } from './topology.ts';

function stateWarning(stage: Stage, to: Release): string {
  const { label, app } = stage.spec;
  const after = counterpart(stage, to);
  const otherwise = changesSecondInput(stage, after) ? 'its --with or --with-key changes' : 'it is dropped';
  const cause = changesKey(stage, after) ? 'its key changes' : otherwise;
  return app.disposableState
    ? `The state of "${label}" is discarded, since ${cause}.`
    : `The state of "${label}" ends, since ${cause}. The stage first sends on what it holds back, and the rest goes to its dead letters.`;
}

/** A join frees a message once the clock is `--within` past it, and a longer one does not bring that back. */
function joinWarnings({ spec }: Stage, after: Stage | undefined): string[] {
  if (spec.app.uri !== after?.spec.app.uri || !spec.app.uri.startsWith('builtin:') || !spec.secondInput)
    return [];
  const [old, next] = [spec, after.spec].map(({ options }) => options.within as string | undefined);
  if (!old || !next || old === next || spec.options.type === 'latest') return [];
  // A placeholder may stand for any duration.
  if ((parseDuration(next) ?? Infinity) <= (parseDuration(old) ?? 0)) return [];
  return [
    `"${after.spec.label}" has already freed the messages that are older than its --within of ${old}, so they find no partners under --within=${next}. To pair them too, rewind the stream after the update.`,
  ];
}

/** What happens to each stage when `to` takes the place of `from`. At a deployment, `interim` may run before it. */
export function describeChange(
  from: Release | undefined,
  to: Release | undefined,
  interim?: Release,
): Omit<StreamChange, 'name' | 'action'> {
  const describe = (stage: Stage, before: Stage | undefined, after: Stage | undefined) => {
    const { label, app } = stage.spec;
    const [previousCount, count] = [before?.spec.count ?? 0, after?.spec.count ?? 0];
    const same = previousCount === count ? 'keep' : 'scale';
    const change = !before ? 'add' : !after ? 'remove' : before.since === after.since ? same : 'replace';
    const previousLabel = before && before.spec.label !== label ? before.spec.label : undefined;
    return {
      label,
      previousLabel,
      change,
      app: app.name,
      version: app.version,
      count,
      previousCount,
    } as const;
  };
  const removed = (from?.stages ?? []).filter((stage) => !counterpart(stage, to));
  const last = interim ?? from;
  const ending = to && last ? last.stages.filter((stage) => losesState(stage, to)) : [];
  const split = to && from ? from.stages.filter((stage) => hasSplitKeys(stage, to)) : [];
  return {
    stages: [
      ...(to?.stages ?? []).map((stage) => describe(stage, counterpart(stage, from), stage)),
      ...removed.map((stage) => describe(stage, stage, undefined)),
    ],
    drains: [
      ...new Set((last && to ? inputsToEmpty(last, to) : []).map(({ input }) => input.group.destination)),
    ],
    warnings: [
      ...(to?.warnings ?? []),
      ...ending.map((stage) => stateWarning(stage, to!)),
      ...(from?.stages ?? []).flatMap((stage) =>
        ending.includes(stage) ? [] : joinWarnings(stage, counterpart(stage, to)),
      ),
      ...split.map(
        ({ spec }) =>
          `Several instances of "${spec.label}" may hold state for one key, so they first send on what they hold back.`,
      ),
    ],
  };
}
