import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../../support/apps.ts';
import { signal } from '../server.ts';
import { embedded } from './brokers.ts';
import { COMMON_FAULTS, DISK_OUTAGE, type Fault } from './faults.ts';
import { FORM } from './form.ts';
import { FLAWLESS, runFaults, schedule } from './run.ts';
import { startScene } from './scene.ts';

test('the embedded broker loses nothing through faults', { timeout: FORM.timeoutMs }, async () => {
  const scene = await startScene({ broker: await embedded(), form: FORM });
  const faults = schedule(scene, [...COMMON_FAULTS, DISK_OUTAGE]);
  expect(await runFaults('embedded', scene, faults)).toEqual(FLAWLESS);
});

test('the run finds the loss when a stage acknowledges early', { timeout: FORM.timeoutMs }, async () => {
  const gate = join(scratchDirectory(), 'gate');
  const scene = await startScene({
    broker: await embedded(),
    form: { ...FORM, isLong: false, messages: 2000 },
    wires: ['packed'],
    properties: { main: { 'app.relay.ack-early': 'true', 'app.relay.gate': gate } },
  });
  const relaysKilled: Fault = {
    name: 'relays killed',
    times: 1,
    async inflict({ server, lines: [{ name, load }] }) {
      const relay = async () => (await server.client.streams.info(name)).stages[2];
      writeFileSync(gate, '');
      const before = (await relay()).counters.received;
      load.burst(500);
      await expect.poll(async () => (await relay()).counters.received).toBeGreaterThan(before);
      await expect.poll(relay).toMatchObject({ backlog: { records: 0 } });
      for (const stage of server.stages())
        if (stage.name.includes('relay')) signal(stage.identity, 'SIGKILL');
      rmSync(gate);
    },
  };
  const { lost, stalled } = await runFaults('early-acknowledgement', scene, [relaysKilled]);
  expect(stalled).toBeUndefined();
  expect(lost).toBeGreaterThan(0);
  // The tap reads before the relay, so it is whole.
  const whole = scene.ends.filter(({ load, ledger }) => ledger.arrived === load.accepted);
  expect(whole.map(({ stream }) => stream)).toEqual(['packed-tap']);
});
