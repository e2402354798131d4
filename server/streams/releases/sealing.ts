// A stream and its releases as they are stored: with the passwords that were typed into them sealed.
import type { Catalog } from '../../../plan/catalog.ts';
import type { Sealer } from '../../access/sealer.ts';
import type { Release, StreamRecord, Transition } from './intent.ts';
import { type StreamText, catalogOf } from '../inspect/masked.ts';

export function sealTransition(transition: Transition, sealer: Sealer, catalog: Catalog): Transition {
  const written = (owner: StreamText) => sealer.written(owner, catalogOf(owner, catalog));
  const sealed = (release: Release): Release => ({
    ...release,
    ...written(release),
    stages: release.stages.map((stage) => ({ ...stage, spec: sealer.spec(stage.spec, catalog) })),
  });
  const { record, added } = transition;
  const { stopping, cleanup, laterCleanup, former, interim, previous, current, next } = record.intent;
  const intent: StreamRecord['intent'] = {
    ...record.intent,
    stopping: stopping && { ...stopping, release: sealed(stopping.release) },
    cleanup: cleanup && sealed(cleanup),
    laterCleanup: laterCleanup && sealed(laterCleanup),
    former: former && sealed(former),
    interim: interim && sealed(interim),
    previous: previous && sealed(previous),
    current: current && sealed(current),
    next: next && sealed(next),
  };
  return {
    ...transition,
    record: { ...record, ...written(record), intent },
    added: added && { ...added, release: sealed(added.release) },
  };
}
