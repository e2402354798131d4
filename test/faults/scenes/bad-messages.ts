import { test } from 'vitest';
import { numbered } from '../../support/apps.ts';
import {
  ALL_FORMS,
  type Form,
  FORMS,
  isLong,
  openScene,
  type SceneBroker,
  type SceneServer,
} from './scene.ts';

const SOURCE = 'load-generator --format=json --message-size=100 --message-count=300';
const BAD = '117';
const OTHERS = numbered(300).filter((id) => id !== BAD);
const OF_BAD = `"id":${BAD},`;

export type Crash = [type: 'processor' | 'sink', mishap: string, form: Form];

const ALL_CRASHES = (['processor', 'sink'] as const).flatMap((type) =>
  ['kill', 'callback', 'rejection', 'timer', 'memory'].flatMap((mishap) =>
    ALL_FORMS.map((form): Crash => [type, mishap, form]),
  ),
);

export function badMessageScenes(broker: SceneBroker, server: SceneServer, shortForm: Crash[]): void {
  test.concurrent.for(isLong ? ALL_CRASHES : shortForm)(
    'a message that crashes its %s (%s, %s) is set aside alone',
    { timeout: 420_000 },
    async ([type, mishap, form], { expect }) => {
      const scene = openScene(server, expect);
      const options = `--mishap=${mishap} --on=${BAD}`;
      const end =
        type === 'sink' ? `${scene.fragileSink} ${options}` : `fragile ${options} | ${scene.recorder}`;
      await scene.launch(`${SOURCE} | ${form === 'fused' ? 'bridge | ' : ''}${end}`, {
        ...FORMS[form],
        ...(mishap === 'memory' && { 'deployer.*.memory': '128m' }),
      });
      const firsts = () => [...new Set(scene.texts())].filter((id) => id !== BAD);
      await expect.poll(firsts, { timeout: 300_000, interval: 250 }).toEqual(OTHERS);
      await expect.poll(async () => (await scene.stage('fragile')).restarts).toBeGreaterThan(0);
      await expect
        .poll(scene.info, { timeout: 300_000, interval: 250 })
        .toMatchObject({ status: 'deployed' });
      await scene.drained();

      const letters = await scene.letters();
      const letter = {
        label: 'fragile',
        payload: expect.stringContaining(OF_BAD),
        error: expect.stringContaining('crashed the stage'),
      };
      expect(letters).toMatchObject(letters.map(() => letter));
      // A late crash can come after the acknowledgement, and the message has then simply been delivered.
      const mayPass = mishap !== 'kill' && form !== 'fused' && (type === 'sink' || mishap === 'timer');
      if (!(mayPass && scene.texts().includes(BAD))) expect(letters).not.toEqual([]);
      await scene.destroy();
    },
  );

  test.concurrent.for(isLong ? ALL_FORMS : shortForm.map(([, , form]) => form))(
    'an output larger than the broker takes is dead-lettered (%s)',
    async (form, { expect }) => {
      const scene = openScene(server, expect);
      const options = `--mishap=oversize --on=${BAD} --amount=${broker.tooManyBytes}`;
      await scene.launch(`${SOURCE} | fragile ${options} | ${scene.recorder}`, FORMS[form]);
      await expect.poll(scene.texts).toEqual(OTHERS);
      await scene.drained();
      expect(await scene.letters()).toMatchObject([
        {
          label: 'fragile',
          payload: expect.stringContaining(OF_BAD),
          error: expect.stringContaining("is over the broker's limit"),
        },
      ]);
      expect((await scene.stage('fragile')).instances[0].restarts).toBe(0);
      await scene.destroy();
    },
  );

  test.concurrent('a dead letter that the broker refuses leaves its message unacknowledged', async ({
    expect,
  }) => {
    const scene = openScene(server, expect);
    const allow = await broker.refuseDeadLetters({ destination: `${scene.name}.http`, name: scene.name });
    const bad = 'x'.repeat(2000);
    await scene.deploy(`http | ${scene.recorder} --refuse=${bad}`);
    await scene.post(bad, 'later');
    const sink = async () => (await scene.stage('recorder')).instances[0];
    await expect.poll(async () => (await sink()).reason).toBeDefined();
    await scene.expectReceived(['later']);

    // What the process held is gone with it, so only the broker can bring the message back.
    process.kill(Number((await sink()).attributes.pid), 'SIGKILL');
    await expect.poll(sink).toMatchObject({ restarts: 1, counters: { received: 2, failed: 0 } });
    await allow();
    await expect.poll(scene.letters).toMatchObject([{ payload: bad }]);
    await scene.drained();
    await scene.destroy();
  });
}
