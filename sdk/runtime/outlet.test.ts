import { expect, test } from 'vitest';
import { RecordRefusedError } from '../../binders/binder.ts';
import { Message } from '../../binders/message.ts';
import { recordSize } from '../../binders/wire.ts';
import { namedLink } from '../../dsl/link.ts';
import { createLogger } from '../logger.ts';
import { Outlet } from './outlet.ts';
import { breathe, Vitals } from './vitals.ts';

test.each([
  ['body', new Message('x'.repeat(200))],
  ['headers', new Message('x', { note: 'x'.repeat(200) })],
])('no later write overtakes the neighbours of a message that is refused for its %s', async (_, large) => {
  const stored: string[] = [];
  const publisher = {
    partitions: 1,
    mayPack: false,
    maxRecordBytes: 1000,
    async send(records) {
      const isRefused = records.some((record) => recordSize(record) > 100);
      if (!isRefused) stored.push(...records.map((record) => record.text()));
      for (let turn = 0; turn < 5; turn++) await breathe();
      if (isRefused) throw new RecordRefusedError('too large');
    },
    close: async () => {},
  };
  const outlet = new Outlet(publisher, { link: namedLink('out') }, new Vitals(createLogger('test', [])));
  await outlet.send([new Message('a')]);
  const first = outlet.send([large, new Message('b')]);
  await breathe();
  await outlet.send([new Message('c')]);
  expect(await first).toMatchObject([{ at: 0 }]);
  expect(stored).toEqual(['a', 'b', 'c']);
});
