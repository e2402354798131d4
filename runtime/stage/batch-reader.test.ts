import { expect, test } from 'vitest';
import { Compressor } from '../../binders/compressor.ts';
import { pack } from '../../binders/packed.ts';
import { Marks } from '../../core/marks/marks.ts';
import { Message } from '../../core/message.ts';
import { BatchReader } from './batch-reader.ts';

test('a delivery that decompresses to many megabytes comes in parts, and only the last acknowledges it', async () => {
  const records = [pack(Array(4).fill(new Message(Buffer.alloc(64 * 1024))), undefined, 2)];
  await new Compressor().compress(records);
  let acks = 0;
  const offsets = [...Array(100).keys()];
  const provenance = { id: 'log', offsets, log: { name: 'log', after: -1 } };
  const deliveries = [{ records: Array(100).fill(records[0]), provenance, ack: () => acks++ }];
  const reading = { input: 0, now: Date.now, limits: {}, seen: new Marks(), audiences: [] };
  const reader = new BatchReader({ next: async () => deliveries.shift() }, reading);
  const ids = new Set();
  for (let batch; (batch = await reader.next());) {
    expect(acks).toBe(0);
    expect(batch.bytes).toBeGreaterThan(batch.messages.length * 64 * 1024);
    expect(batch.bytes).toBeLessThan(1.5 * 1024 ** 2);
    for (const message of batch.messages) ids.add(message.id);
    for (const { ack } of batch.deliveries) ack();
  }
  expect([ids.size, acks]).toEqual([400, 1]);
});
