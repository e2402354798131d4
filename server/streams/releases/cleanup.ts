// Which stages have an `onDestroy` to run. Pure.
import { createHash } from 'node:crypto';
import { MASK } from '../../../core/secrets.ts';
import { epochOf, stageId } from '../../../plan/spec.ts';
import type { Release, Stage, StreamRecord } from './intent.ts';
import { resetsOf } from './resets.ts';

/** One instance, with no links, and with the epoch that the stage has now. */
function forCleanup({ spec, since }: Stage, record: StreamRecord): Stage {
  const { stream, label, id, app, options, deployer } = spec;
  const history = { incarnation: record.incarnation ?? '', resets: resetsOf(record, stageId(spec)) ?? 0 };
  const own = {
    stream,
    label,
    id,
    app: { ...app, listens: undefined },
    options,
    deployer,
    count: 1,
    ...history,
  };
  const hash = createHash('sha256')
    .update(`cleanup ${stageId(own)} ${epochOf(own)}`)
    .digest('hex');
  return { spec: own, hash, since };
}

/** The stream's clean-up, with those stages of the releases added that end here. Of one stage, the first is taken. */
export function cleanupOf(
  record: StreamRecord,
  releases: (Release | undefined)[],
  ends: (id: string) => boolean = () => true,
): Release | undefined {
  let { cleanup } = record.intent;
  for (const release of releases) {
    for (const stage of release?.stages ?? []) {
      // A destroyed stream's passwords are masked, and its clean-up was arranged before that.
      if (!stage.spec.app.cleansUp || !ends(stageId(stage.spec)) || JSON.stringify(stage.spec).includes(MASK))
        continue;
      const [added, stages] = [forCleanup(stage, record), cleanup?.stages ?? []];
      if (!stages.some(({ hash }) => hash === added.hash))
        cleanup = { ...release!, stages: [...stages, added] };
    }
  }
  return cleanup;
}

/** The same, for the stages of one release that another no longer has. */
export const cleanupOfDropped = (record: StreamRecord, from: Release | undefined, to: Release | undefined) =>
  cleanupOf(
    record,
    [from],
    (id) => !to?.stages.some(({ spec }) => stageId(spec) === id && spec.app.cleansUp),
  );
