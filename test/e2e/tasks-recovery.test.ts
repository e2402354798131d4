import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createClient } from '../../client/index.ts';
import { CLI, cliFor, scratch, startProgram } from '../support/cli.ts';
import { startTestServer } from '../support/server.ts';
import { isAlive } from '../support/streams.ts';
import { progress, sh } from '../support/tasks.ts';

/** A server in a process of its own, on the port and data of a stopped one. */
async function killableServer(...flags: string[]) {
  const { url, dataDir, token, stop } = await startTestServer();
  await stop();
  const client = createClient({ url, token });
  let running;
  const start = async () => {
    running = startProgram(process.execPath, [
      CLI,
      'server',
      '--data-dir',
      dataDir,
      '--port',
      new URL(url).port,
      ...flags,
    ]);
    await expect.poll(() => client.health().catch(() => undefined), { interval: 10 }).toBeDefined();
  };
  const kill = async () => {
    running.child.kill('SIGKILL');
    await running.ended;
  };
  await start();
  return { client, start, kill, cli: cliFor(() => ({ url, dataDir })) };
}

const read = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8') : '');
/** Bounded, so that a failed test leaves no process behind for long. */
const waitFor = (path: string) => `for i in $(seq 1200); do test -e ${path} && break; sleep 0.05; done`;

test('the server is killed again and again in mid-run: the run finishes, and no step starts twice', async () => {
  const directory = scratch();
  const [starts, gate] = [join(directory, 'starts'), join(directory, 'gate')];
  const step = (label: string, more = 'true') =>
    sh(label, `echo ${label} >> ${starts}; ${more}; echo ${label}`);
  const { client, start, kill, cli } = await killableServer();
  const definition = `${step('a', waitFor(gate))} && <${step('b')} || ${step('c')}> && ${step('d')} && ${step('e')} && ${step('f', 'echo ${steps.a.result} was passed')}`;
  await client.tasks.create({ name: 'job', definition });
  const waiting = cli.start(['task', 'launch', 'job', '--wait']);
  await expect.poll(() => read(starts)).toBe('a\n');
  await expect.poll(() => waiting.output.stderr).toContain('a: started');
  await kill();
  writeFileSync(gate, '');
  for (const lifeMs of [0, 15, 120]) {
    await start();
    await setTimeout(lifeMs);
    await kill();
  }
  await start();
  const { code, stdout } = await waiting.ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining('f | a was passed\n')]);
  expect(read(starts).trim().split('\n').sort()).toEqual(['a', 'b', 'c', 'd', 'e', 'f']);
  expect(progress(await client.tasks.run(1))).toEqual(
    ['a', 'b', 'c', 'd', 'e', 'f'].map((label) => `${label} succeeded 1`),
  );
});

test('a task that is killed while the server is down fails and frees its slot, and missed times are made up for', async () => {
  const pidFile = join(scratch(), 'group');
  const { client, start, kill } = await killableServer('--max-tasks', '1');
  await client.tasks.create({
    name: 'long',
    definition: sh('a', `ps -o pgid= -p $$ > ${pidFile}; sleep 60`),
  });
  await client.tasks.create({ name: 'next', definition: 'timestamp' });
  const [long, next] = [await client.tasks.launch('long'), await client.tasks.launch('next')];
  await expect.poll(() => Number(read(pidFile))).toBeGreaterThan(1);
  expect((await client.tasks.execution(next.executionId)).state).toBe('queued');
  const { nextTimes } = await client.schedules.create({
    name: 'often',
    task: 'next',
    cron: '* * * * * *',
    missed: 'all',
    overlap: 'queue',
  });
  await kill();
  const group = Number(read(pidFile));
  process.kill(-group, 'SIGKILL');
  await expect.poll(() => isAlive(group) || Date.now() < Date.parse(nextTimes[1])).toBe(false);
  await start();
  await expect.poll(() => client.tasks.execution(next.executionId)).toMatchObject({ state: 'succeeded' });
  expect(await client.tasks.execution(long.executionId)).toMatchObject({
    state: 'failed',
    errorMessage: expect.stringContaining('killed'),
  });
  const { items } = await client.tasks.executions({ schedule: 'often', sort: 'executionId,asc' });
  expect(items.slice(0, 2).map(({ scheduledTime }) => scheduledTime)).toEqual(nextTimes.slice(0, 2));
  await client.tasks.destroyAll({ cleanup: true });
  await expect.poll(() => client.tasks.count()).toBe(0);
});
