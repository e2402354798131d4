// Which stages have an `onDestroy` to run. Pure.
import { createHash } from 'node:crypto';
import { MASK, maskUri } from '../../../core/secrets.ts';
import { epochOf, stageId, type StageSpec } from '../../../plan/spec.ts';
import type { Intent, Release, Stage, StreamRecord } from './intent.ts';
import { resetsOf } from './resets.ts';

/** The values of the app's `cleanupOptions`. A new password in a URL is no new place. */
function placeOf({ app, options }: StageSpec): string {
  const values = (app.cleanupOptions ?? []).map((path) => {
    const [name = '', ...key] = path.split('.');
    const value = options[name];
    return key.length > 0 ? (value as Record<string, string> | undefined)?.[key.join('.')] : value;
  });
  return values.map((value) => maskUri(typeof value === 'string' ? value : '')).join(' ');
}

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
    .update(`cleanup ${stageId(own)} ${epochOf(own)} ${placeOf(spec)}`)
    .digest('hex');
  return { spec: own, hash, since };
}

/** Adds those stages of the release that `gathered` does not have yet. */
function gather(gathered: Release | undefined, release: Release | undefined, stages: Stage[]) {
  const known = gathered?.stages ?? [];
  const added = stages.filter((stage) => !known.some(({ hash }) => hash === stage.hash));
  return added.length > 0 ? { ...release!, stages: [...known, ...added] } : gathered;
}

/** A destroyed stream's passwords are masked, and its clean-up was arranged before that. */
const stagesThatCleanUp = (release: Release | undefined) =>
  (release?.stages ?? []).filter(({ spec }) => spec.app.cleansUp && !JSON.stringify(spec).includes(MASK));

type Cleanup = Pick<Intent, 'cleanup' | 'laterCleanup'>;

/** The stream's clean-up, with those stages of the releases added that end here. Of one stage, the first is taken. */
export function cleanupOf(
  record: StreamRecord,
  releases: (Release | undefined)[],
  ends: (id: string) => boolean = () => true,
): Cleanup {
  const { laterCleanup: later } = record.intent;
  const isEnding = ({ spec }: Stage) => ends(stageId(spec));
  let { cleanup } = record.intent;
  for (const release of releases) {
    const ending = stagesThatCleanUp(release).filter(isEnding);
    cleanup = gather(
      cleanup,
      release,
      ending.map((stage) => forCleanup(stage, record)),
    );
  }
  const waiting = later?.stages ?? [];
  return {
    cleanup: gather(cleanup, later, waiting.filter(isEnding)),
    laterCleanup: gather(
      undefined,
      later,
      waiting.filter((stage) => !isEnding(stage)),
    ),
  };
}

const successorOf = (id: string, release: Release | undefined) =>
  release?.stages.find(({ spec }) => stageId(spec) === id && spec.app.cleansUp);

/**
 * The same, for the stages of one release that another no longer has. A stage that moves to another place is cleaned
 * up there only when it ends, since two addresses may lead to one database, and a rollback needs what is there.
 */
export function cleanupOfReplaced(
  record: StreamRecord,
  from: Release | undefined,
  to: Release | undefined,
): Cleanup {
  const { cleanup, laterCleanup } = cleanupOf(record, [from], (id) => !successorOf(id, to));
  // A release that failed may have named somebody else's place by mistake.
  const moved = stagesThatCleanUp(record.intent.reverting ? undefined : from).filter(({ spec }) => {
    const successor = successorOf(stageId(spec), to);
    return successor && placeOf(successor.spec) !== placeOf(spec);
  });
  return {
    cleanup,
    laterCleanup: gather(
      laterCleanup,
      from,
      moved.map((stage) => forCleanup(stage, record)),
    ),
  };
}
