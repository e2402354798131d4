import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createBinder } from '../../binders/memory/binder.ts';
import { failureKind } from '../../core/errors.ts';
import { scratch } from '../../test/support/cli.ts';
import { RunFile } from './disk/run.ts';
import { DurableState, LIMITS, NO_EFFECTS } from './durable-state.ts';

/** Stores one value, closes, and gives the means to open that state again. */
async function stored(cacheBytes) {
  const binder = createBinder({ url: `memory:${crypto.randomUUID()}`, provision: true, clientId: 'test' });
  onTestFinished(() => binder.close());
  const directory = scratch();
  const open = () => DurableState.open('sum', { binder, directory, limits: { ...LIMITS, cacheBytes } });
  const state = await open();
  state.store.put('stotal', '1000', 0, null);
  await state.commitChanges();
  await state.close();
  const damage = () => {
    const path = join(
      directory,
      readdirSync(directory).find((name) => name.includes('-run-')),
    );
    writeFileSync(path, readFileSync(path, 'latin1').replace('1000', '9000'), 'latin1');
  };
  const total = async () => {
    const again = await open();
    const value = again.store.get('stotal')?.value;
    await again.close();
    return value;
  };
  return { open, damage, total };
}

test('damage that is found at the start is rebuilt by the next try', async () => {
  const { open, damage, total } = await stored(LIMITS.cacheBytes);
  damage();
  expect(await open().catch(failureKind)).toBe('other');
  expect(await total()).toBe('1000');
});

test('after a handler has met damage, nothing is committed, and the next start rebuilds the copy', async () => {
  const { open, damage, total } = await stored(1);
  damage();
  const state = await open();
  expect(() => state.store.get('stotal')).toThrow(/damaged block/);
  expect(() => state.commit(NO_EFFECTS)).toThrow(/damaged block/);
  await state.close();
  expect(await total()).toBe('1000');
});

test('changes whose commit met a full disk are not kept by the local copy', async () => {
  const { open, total } = await stored(1);
  const state = await open();
  state.store.put('sother', '1', 0, null);
  await state.commitChanges();
  const spy = vi.spyOn(RunFile.prototype, 'append').mockImplementationOnce(() => {
    throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
  });
  onTestFinished(() => spy.mockRestore());
  state.store.put('stotal', '1001', 0, null);
  expect(() => state.commit(NO_EFFECTS)).toThrow(/no space left/);
  await state.close();
  expect(await total()).toBe('1000');
});
