import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compress, compressionOf, decompress } from './index.ts';

async function inflated(file: Buffer, step = 1000) {
  const chunks = Array.from({ length: Math.ceil(file.length / step) }, (_, at) =>
    file.subarray(at * step, (at + 1) * step),
  );
  const pieces = [];
  for await (const piece of decompress(chunks, compressionOf(file))) pieces.push(piece);
  return Buffer.concat(pieces);
}

test.each(['gzip', 'zstd'])(
  'parts that %s compressed one by one read as one file, in chunks of any size',
  (kind) =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.uint8Array({ maxLength: 5000 }), { minLength: 1 }),
        fc.integer({ min: 1, max: 3000 }),
        async (parts, step) => {
          const file = Buffer.concat(
            await Promise.all(parts.map((part) => compress(Buffer.from(part), kind))),
          );
          expect(await inflated(file, step)).toEqual(Buffer.concat(parts));
        },
      ),
      { seed: 1, numRuns: 40 },
    ),
);

test.each(['gzip', 'zstd'])('a file of %s that is cut short anywhere is refused', async (kind) => {
  const file = await compress(Buffer.from('a line of text\n'.repeat(100)), kind);
  for (let length = 4; length < file.length; length++)
    await expect(inflated(file.subarray(0, length)), String(length)).rejects.toThrow('damaged or cut short');
});

test('a failure to read the file is not taken for damage', async () => {
  async function* failing() {
    yield (await compress(Buffer.alloc(100), 'gzip')).subarray(0, 12);
    throw new Error('The disk is gone.');
  }
  await expect(decompress(failing(), 'gzip').next()).rejects.toThrow('The disk is gone.');
});
