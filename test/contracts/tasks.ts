// What tasks do on every database and platform. No step here shares a file with the test.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { SettingsInput } from '../../server/settings.ts';
import { launchTestServer, type TestServer } from '../support/server.ts';
import { progress, sh, taskScene } from '../support/tasks.ts';

export function tasksContract(name: string, settings: () => SettingsInput | Promise<SettingsInput>) {
  describe(`tasks on ${name}`, () => {
    let server: TestServer;
    beforeAll(async () => (server = await launchTestServer(await settings())), 600_000);
    afterAll(() => server.dispose());

    test('a failing step is retried, and a restart runs no finished step again', async () => {
      const { tasks, secrets } = server.client;
      await secrets.set('verdict', 'false');
      const definition = `${sh('a', 'echo "from $1"')} && <${sh('b', 'echo try ${run.attempt}; $VERDICT')} --env.VERDICT=\${secret:verdict} || ${sh('c', 'echo c')}> && ${sh('d', 'echo ${steps.a.result} $1')}`;
      const scene = await taskScene(server.client, definition, {
        'step.b.retries': '1',
        'step.retry-delay': '10ms',
      });

      const failed = await scene.run({ arguments: ['x y'] });
      expect(failed).toMatchObject({ state: 'failed', taskExecutionStatus: 'ERROR', exitCode: 1 });
      expect(progress(failed)).toEqual(['a succeeded 1', 'b failed 2', 'c succeeded 1', 'd skipped 0']);
      expect(await tasks.log(failed.steps[1].attempts[1].logId)).toContain('try 2');

      await secrets.set('verdict', 'true');
      const again = await scene.ended((await tasks.restart(failed.executionId)).executionId);
      expect(again).toMatchObject({ state: 'succeeded', restartOf: failed.executionId, arguments: ['x y'] });
      expect(progress(again)).toEqual(['a succeeded 1', 'b succeeded 1', 'c succeeded 1', 'd succeeded 1']);
      expect(again.steps[3].result).toBe('from x y x y');
      const counts = await Promise.all(
        ['a', 'b', 'c', 'd'].map((label) => tasks.count({ name: `${scene.name}-${label}` })),
      );
      expect(counts).toEqual([1, 2, 1, 1]);
      await expect(tasks.restart(failed.executionId)).rejects.toThrow(
        `restarted as execution ${again.executionId}`,
      );

      await tasks.remove(failed.executionId);
      expect(await tasks.log(again.steps[0].attempts[0].logId)).toBe('from x y\n');
      expect((await tasks.executions()).page.totalElements).toBe(await tasks.count());
    });

    test('exit codes and exit messages choose the transition', async () => {
      const message = sh('b', 'echo EMPTY > "$MILLRACE_EXIT_MESSAGE"');
      const scene = await taskScene(
        server.client,
        `${sh('a', 'printf "\\0"; exit 3')} 3 -> :b '*' -> $END; ${message} 'EMP*' -> $FAIL '*' -> $END`,
      );
      const run = await scene.run();
      expect(run.steps.map(({ attempts: [first] }) => [first.exitCode, first.exitMessage])).toEqual([
        [3, null],
        [0, 'EMPTY'],
      ]);
      expect(run.state).toBe('failed');
    });

    test('launches beyond the limit queue, and stopping ends a run with its log kept', async () => {
      const { tasks } = server.client;
      const scene = await taskScene(server.client, sh('a', 'echo begun; sleep $1'), {
        'run.max-concurrent': '1',
      });
      const [first, second, third] = [
        await scene.launch({ arguments: ['300'] }),
        await scene.launch({ arguments: ['300'] }),
        await scene.launch({ arguments: ['0'] }),
      ];
      await expect.poll(() => tasks.log(first)).toBe('begun\n');
      expect(await tasks.current()).toMatchObject([{ runningExecutionCount: 1, queuedExecutionCount: 2 }]);
      await tasks.stop(second, first);
      expect(await scene.ended(first)).toMatchObject({ state: 'stopped', exitCode: 143 });
      expect(await scene.ended(second)).toMatchObject({ state: 'stopped', startTime: null });
      expect(await scene.ended(third)).toMatchObject({ state: 'succeeded' });
      expect(await tasks.log(first)).toContain('begun');
    });

    test('a backfill runs each time once, in order, and pages list them from either end', async () => {
      const { schedules, tasks } = server.client;
      const scene = await taskScene(server.client, sh('a', 'echo ${run.date} ${run.time}'));
      await schedules.create({
        name: scene.name,
        task: scene.name,
        cron: '0 0 * * *',
        timeZone: 'Asia/Tokyo',
        paused: true,
      });
      const range = { from: '2026-03-01', to: '2026-03-03' };
      const ids = (await schedules.backfill(scene.name, range)).runs.map(({ executionId }) => executionId);
      const runs = await Promise.all(ids.map(scene.ended));
      expect(runs.map(({ steps }) => steps[0].result)).toEqual([
        '2026-03-01 2026-02-28T15:00:00.000Z',
        '2026-03-02 2026-03-01T15:00:00.000Z',
        '2026-03-03 2026-03-02T15:00:00.000Z',
      ]);
      expect(runs[1].startTime >= runs[0].endTime).toBe(true);
      expect(await schedules.backfill(scene.name, range)).toEqual({ runs: [], alreadyRun: 3 });

      const pages = (sort) =>
        Promise.all(
          [0, 1, 2].map(async (page) =>
            (await tasks.executions({ name: scene.name, size: 2, page, sort })).items.map(
              ({ executionId }) => executionId,
            ),
          ),
        );
      expect(await pages(undefined)).toEqual([[ids[2], ids[1]], [ids[0]], []]);
      expect(await pages('END_TIME,asc')).toEqual([[ids[0], ids[1]], [ids[2]], []]);
    });
  });
}
