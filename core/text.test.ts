import { expect, test } from 'vitest';
import { decodeUtf8 } from './text.ts';

test('a range keeps its leading U+FEFF, also beside a U+FFFD that the sender wrote', () => {
  for (const text of ['\ufeffa', '\ufeffa\ufffd']) expect(decodeUtf8(Buffer.from(text))).toBe(text);
});
