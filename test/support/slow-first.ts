import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Files that take minutes, though some are a few lines long. */
const SLOW =
  /operations\.test|\/(?:kubernetes|compose|exactly-once|scdf-server|spark)\.test|spring\/rabbit|\/soak\//;

/** A fresh clone has no timings, so Vitest would start the shortest files last, and one worker would finish alone. */
export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => (SLOW.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}
