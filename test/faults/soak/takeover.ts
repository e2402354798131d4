// A stateful instance that stays frozen until another has its state, as on a machine that its platform has given up.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { isLocked } from '../../../binders/embedded/retries.ts';
import { openDatabase } from '../../../connectors/sql/sqlite-driver.ts';
import { isAlive } from '../../../deploy/local/identity.ts';
import { signal } from '../server.ts';
import type { Scene } from './scene.ts';

/** On the embedded broker, a process that is frozen in a write keeps all others out, so nobody could take over. */
function blocksBroker({ broker, disk }: Scene, stream: string): boolean {
  if (broker.url !== 'embedded') return false;
  const root = join(disk.dataDir, 'broker');
  const files = readdirSync(root, { recursive: true, encoding: 'utf8' });
  return files
    .filter((file) => file.includes(`/${stream}_`) && file.endsWith('.db'))
    .some((file) => {
      const db = openDatabase(join(root, file), { timeout: 200 });
      try {
        db.exec('BEGIN IMMEDIATE; ROLLBACK');
        return false;
      } catch (error) {
        if (isLocked(error)) return true;
        throw error;
      } finally {
        db.close();
      }
    });
}

export async function freezePastTakeover(scene: Scene, stream: string, label: string): Promise<void> {
  const { server, pickStage, until, form } = scene;
  // The server would kill an instance before it started another, so it must lose track of this one.
  await server.halt();
  const frozen = await pickStage(`${stream}.${label}-`);
  const { name, log, run } = server.stages().find(({ identity }) => identity.pid === frozen.pid)!;
  const refusals = () => readFileSync(log, 'utf8').split('Another instance has taken over the state').length;
  const refusedBefore = refusals();
  try {
    for (signal(frozen, 'SIGSTOP'); blocksBroker(scene, stream); signal(frozen, 'SIGSTOP')) {
      signal(frozen, 'SIGCONT');
      await scene.flows();
    }
    rmSync(run);
    await server.resume();
    const successor = async () => {
      const { instances } = (await server.client.streams.info(stream)).stages.find(
        (each) => each.label === label,
      )!;
      return instances.find(({ index }) => name.endsWith(`-${index}`))!;
    };
    await expect
      .poll(successor, { timeout: form.patienceMs, interval: 100 })
      .toMatchObject({ phase: 'running' });
    expect((await successor()).attributes.pid).not.toBe(String(frozen.pid));

    signal(frozen, 'SIGCONT');
    expect(await until(() => !isAlive(frozen)), 'the instance that was frozen has stopped').toBe(true);
    expect(refusals()).toBeGreaterThan(refusedBefore);
  } finally {
    signal(frozen, 'SIGKILL');
  }
}
