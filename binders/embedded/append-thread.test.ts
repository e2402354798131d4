import { performance } from 'node:perf_hooks';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openDatabase } from '../../connectors/sql/sqlite-driver.ts';
import { Message } from '../../core/message.ts';
import { embeddedScene } from '../../test/support/embedded.ts';
import { AppendThread } from './append-thread.ts';
import { Log } from './log.ts';

const MODULE = fileURLToPath(new URL('../../.cache/append-thread.mjs', import.meta.url));
await build({
  entryPoints: [fileURLToPath(new URL('append-thread-main.ts', import.meta.url))],
  outfile: MODULE,
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
});

test('a busy publisher commits on a thread, in order with its small sends and across a held lock', async () => {
  const scene = await embeddedScene();
  await scene.provision();
  const troubles: unknown[] = [];
  const binder = await scene.open({ appendThreadModule: MODULE, onTrouble: (why) => troubles.push(why) });
  const publisher = await binder.openPublisher(scene.link);
  const inPlace = vi.spyOn(Log.prototype, 'append');
  onTestFinished(() => inPlace.mockRestore());
  const sent: Message[] = [];
  function send(...sizes: number[]) {
    const records = sizes.map((size, at) => {
      const key = String(sent.length + at);
      return new Message(Buffer.alloc(size, key), { at }, key);
    });
    sent.push(...records);
    return publisher.send(records);
  }

  do {
    inPlace.mockClear();
    await send(70_000);
  } while (inPlace.mock.calls.length > 0);
  await send(200_000, 200_000, 10, 10);
  expect(inPlace).not.toHaveBeenCalled();
  expect((await binder.backlog(scene.group)).records).toBe(sent.length);

  const frozen = openDatabase(scene.file('records.db')).exec('BEGIN IMMEDIATE');
  const held = send(70_000);
  await expect.poll(() => troubles).toEqual([expect.stringContaining('locked')]);
  const sends = [held, send(10)];
  frozen.close();
  for (const size of [70_000, 10, 70_000, 10]) {
    await new Promise(setImmediate);
    sends.push(send(size));
  }
  await Promise.all(sends);

  const reader = await scene.collect();
  await expect.poll(() => reader.messages.map(({ key }) => key)).toEqual(sent.map(({ key }) => key));
  expect(reader.messages.every((message, at) => message.bytes().equals(sent[at].bytes()))).toBe(true);
  await scene.binder.removeLink(scene.link);
  await expect(send(70_000)).rejects.toThrow('does not exist');
});

test('busy publishers have one thread among them, which passes to another once it has ended', async () => {
  const scene = await embeddedScene();
  await scene.provision();
  const busy = vi.spyOn(performance, 'eventLoopUtilization').mockReturnValue({ utilization: 1 });
  const started = vi.fn();
  process.on('worker', started);
  const setup = { url: scene.url, destination: scene.link.destination };
  const threads = Array.from({ length: 3 }, () => new AppendThread(MODULE, setup));
  onTestFinished(async () => {
    busy.mockRestore();
    process.off('worker', started);
    await Promise.all(threads.map((thread) => thread.stop()));
  });
  const rows = [{ body: Buffer.alloc(70_000) }];
  const offer = (some) => some.map((thread) => [...Array(40)].map(() => thread.wants(rows)).at(-1));

  await expect.poll(() => offer(threads), { timeout: 10_000 }).toContain(true);
  expect(started).toHaveBeenCalledOnce();
  await threads[0].stop();
  await expect.poll(() => offer(threads.slice(1)), { timeout: 10_000 }).toContain(true);
  expect(started).toHaveBeenCalledTimes(2);
});
