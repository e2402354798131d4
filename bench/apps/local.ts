// Files, and the sources that make their own messages.
import { createReadStream } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fileSink from '../../apps/sinks/file.ts';
import fileSource from '../../apps/sources/file.ts';
import loadGenerator from '../../apps/sources/load-generator.ts';
import time from '../../apps/sources/time.ts';
import { backlogRate, handlingRate, inDirectory, readingRate } from './support/stage.ts';
import { type Case, linesOf, loopRate, orders, secondRate, toPage } from './support/timing.ts';

const COUNT = 400_000;

function makingRate(make: () => string): Promise<number> {
  return secondRate(COUNT, () => {
    for (let made = 0; made < COUNT; made += 1000) toPage(Array<string>(1000).fill(make()));
  });
}

export const cases: Case[] = [
  {
    app: 'file sink',
    run: () =>
      inDirectory(async (directory) => {
        const [texts, file] = [orders(COUNT), await open(join(directory, 'theirs'), 'a')];
        const append = (page: Buffer) =>
          file.write(`${linesOf(page).join('\n')}\n`).then(() => file.datasync());
        return {
          bare: await loopRate(texts, append, 5000).finally(() => file.close()),
          millrace: await handlingRate(fileSink, { path: join(directory, 'ours') }, texts),
        };
      }),
  },
  {
    app: 'file source',
    run: () =>
      inDirectory(async (directory) => {
        const path = join(directory, 'orders');
        await writeFile(path, orders(COUNT).join('\n'));
        const bare = await secondRate(COUNT, async () => {
          let rest = '';
          for await (const text of createReadStream(path, 'utf8')) {
            const lines = (rest + String(text)).split('\n');
            rest = lines.pop()!;
            toPage(lines);
          }
        });
        const options = { path, mode: 'lines', settleTime: 0, watch: false };
        return { millrace: await readingRate(fileSource, options, COUNT), bare };
      }),
  },
  {
    app: 'time',
    run: async () => ({
      millrace: await backlogRate(time, { fixedDelay: 1, maxMessagesPerPoll: 10_000 }, COUNT),
      bare: await makingRate(() => new Date().toISOString()),
    }),
  },
  {
    app: 'load-generator',
    run: async () => ({
      millrace: await readingRate(loadGenerator, { messageCount: COUNT, messageSize: 200 }, COUNT),
      bare: await makingRate(() => '\0'.repeat(200)),
    }),
  },
];
