// One contract for every binder.
import { afterAll, beforeAll, describe, test } from 'vitest';
import { changelogCases } from './binder-changelog.ts';
import { deliveryCases } from './binder-delivery.ts';
import { outageCases } from './binder-outages.ts';
import { provisioningCases } from './binder-provisioning.ts';
import { rewindCases } from './binder-rewind.ts';
import { type BinderFixture, openScene } from './binder-scene.ts';
import { storageCases } from './binder-storage.ts';

export type { BinderFixture };

const CASES = {
  ...deliveryCases,
  ...provisioningCases,
  ...storageCases,
  ...changelogCases,
  ...rewindCases,
  ...outageCases,
};

/** The cases that cannot hold on a broker, each with the reason. */
export type Omissions = Partial<Record<keyof typeof CASES, string>>;

export function binderContract(name: string, start: () => Promise<BinderFixture>, omitted: Omissions = {}) {
  describe(`${name} binder`, () => {
    let fixture: BinderFixture;
    beforeAll(async () => {
      fixture = await start();
    }, 600_000);
    afterAll(() => fixture?.stop?.());

    for (const [title, reason] of Object.entries(omitted)) {
      if (!(title in CASES) || !reason) throw new Error(`"${title}" is not a case, or is given no reason.`);
    }
    const cases = Object.entries(CASES).filter(([title]) => !(title in omitted));
    test.for(cases)('%s', { timeout: 180_000 }, async ([, expectBehaviour]) => {
      await expectBehaviour(await openScene(fixture));
    });
  });
}
