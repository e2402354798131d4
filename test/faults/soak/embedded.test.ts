import { expect, test } from 'vitest';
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
  const scene = await startScene({
    broker: await embedded(),
    form: { ...FORM, isLong: false, messages: 2000 },
    wires: ['packed'],
    properties: { main: { 'app.relay.ack-early': 'true' } },
  });
  const relaysKilled: Fault = {
    name: 'relays killed',
    times: 1,
    async inflict({ server, flows }) {
      await flows();
      for (const { name, identity } of server.stages())
        if (name.includes('relay')) signal(identity, 'SIGKILL');
    },
  };
  const { lost, stalled } = await runFaults('early-acknowledgement', scene, [relaysKilled, relaysKilled]);
  expect(stalled).toBeUndefined();
  expect(lost).toBeGreaterThan(0);
  // The tap reads before the relay, so it is whole.
  const whole = scene.ends.filter(({ load, ledger }) => ledger.arrived === load.accepted);
  expect(whole.map(({ stream }) => stream)).toEqual(['packed-tap']);
});
