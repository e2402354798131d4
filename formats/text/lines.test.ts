import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Message } from '../../core/message.ts';
import { strictText } from './decode.ts';
import { LINE_BREAK_HEADER, LineSplitter, linesOf } from './lines.ts';

const labelled = (bytes: Buffer, charset: string) =>
  new Message(bytes, { contentType: `application/octet-stream;charset=${charset}` });

async function linesIn(bytes: Buffer, charset: string) {
  const lines = [];
  for await (const page of linesOf(Readable.from([bytes]), charset)) lines.push(...page);
  return lines.map((line) => line.text());
}

test('windows-1252 has its euro sign and quotes, however it is read', async () => {
  const bytes = Buffer.of(0x93, 0x80, 0x94);
  const message = labelled(bytes, 'windows-1252');
  expect([
    message.text(),
    strictText(message),
    strictText(new Message(bytes), 'windows-1252'),
    ...(await linesIn(bytes, 'windows-1252')),
  ]).toEqual(Array(4).fill('“€”'));
});

test('a byte order mark wins over a label', () => {
  expect(strictText(labelled(Buffer.from('\ufeffé'), 'windows-1252'))).toBe('é');
});

test.each(['utf-8', 'shift_jis'])('bytes that are not %s are refused, and not replaced', (charset) => {
  expect(() => strictText(labelled(Buffer.of(0x61, 0x82), charset))).toThrow(`not ${charset} text`);
});

test('lines that are not in their character set are refused too', async () => {
  await expect(linesIn(Buffer.of(0x61, 0x0a, 0x82), 'shift_jis')).rejects.toThrow('not shift_jis text');
});

test('lines and their breaks are the same wherever a chunk or a search window ends', () => {
  const length = fc.oneof(fc.nat(3), fc.integer({ min: 65_530, max: 65_538 }), fc.constant(140_000));
  const lines = fc.array(fc.tuple(length, fc.constantFrom('\n', '\r\n', '\r')), { maxLength: 5 });
  const names = { '\r\n': 'CRLF', '\r': 'CR' };
  fc.assert(
    fc.property(lines, fc.array(length, { maxLength: 3 }), (given, chunkSizes) => {
      const text = `${given.map(([size, lineBreak]) => 'x'.repeat(size) + lineBreak).join('')}end`;
      const bytes = Buffer.from(text);
      const splitter = new LineSplitter();
      let at = 0;
      const found = [...chunkSizes, Infinity].flatMap((size) =>
        splitter.push(bytes.subarray(at, (at += size))),
      );
      const breaks = text.match(/\r\n?|\n/g) ?? [];
      expect(
        [...found, ...splitter.end()].map(({ size, headers }) => [size, headers[LINE_BREAK_HEADER]]),
      ).toEqual(text.split(/\r\n?|\n/).map((line, index) => [line.length, names[breaks[index - 1]]]));
    }),
    { seed: 3, numRuns: 300 },
  );
});
