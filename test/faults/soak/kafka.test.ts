import { expect, test } from 'vitest';
import { kafka } from './brokers.ts';
import { COMMON_FAULTS, DATABASE_DOWN } from './faults.ts';
import { FORM } from './form.ts';
import { FLAWLESS, runFaults, schedule } from './run.ts';
import { startScene } from './scene.ts';

test('Kafka loses nothing through faults', { timeout: FORM.timeoutMs }, async () => {
  const broker = await kafka(FORM.isLong ? 3 : 1);
  const scene = await startScene({ broker, form: FORM, postgres: true });
  const faults = schedule(scene, [...COMMON_FAULTS, DATABASE_DOWN, ...broker.faults]);
  expect(await runFaults('kafka', scene, faults)).toEqual(FLAWLESS);
});
