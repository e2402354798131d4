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

test.each(['gzip', 'zstd'])('a file of %s with any byte of its text changed is refused', async (kind) => {
  const file = await compress(Buffer.from('pay 100 to ada, and 250 to bob, by Friday\n'), kind);
  for (let at = 10; at < file.length; at++) {
    const changed = Buffer.from(file);
    changed[at] ^= 1;
    await expect(inflated(changed), String(at)).rejects.toThrow('damaged or cut short');
  }
});

test('frames that the zstd command wrote are read, and their checksums hold', async () => {
  const frames = [
    'KLUv/QRYeQAAcGF5IDEwMCB0byBhZGEKvDlMrA==',
    'KLUv/SQAAQAAmenYUQ==',
    'KLUv/QRYVAAAEGFhAQD7/znAAgIAEGFrnwRhvWBQiw==',
  ];
  const skipped = Buffer.from('502a4d1802000000ffff', 'hex');
  const file = Buffer.concat([skipped, ...frames.map((frame) => Buffer.from(frame, 'base64'))]);
  expect(String(await inflated(file, 7))).toBe(`pay 100 to ada\n${'a'.repeat(300_013)}`);
});

test.each([3, 1000])('zeros may end a gzip file, but hide no data, in chunks of %i', async (step) => {
  const [member, zeros] = [await compress(Buffer.from('a line\n'), 'gzip'), Buffer.alloc(2000)];
  expect(String(await inflated(Buffer.concat([member, zeros]), step))).toBe('a line\n');
  await expect(inflated(Buffer.concat([member, zeros, member]), step)).rejects.toThrow('damaged');
});
