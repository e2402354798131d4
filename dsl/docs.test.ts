import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { refusal } from '../test/support/definitions.ts';
import { formatDiagnostic, parseStream, parseTask } from './index.ts';

const page = readFileSync(new URL('../docs/dsl.md', import.meta.url), 'utf8');
const blocks = (language: string) =>
  [...page.matchAll(new RegExp(`\`{3}${language}\n([^\`]*)\n`, 'g'))].map(([, text]) => text);

test("the manual's definitions parse", () => {
  expect(blocks('stream').map((text) => parseStream(text).apps.length)).toEqual([3, 4]);
  expect(blocks('task').map((text) => parseTask(text).sequences.length)).toEqual([2]);
});

test("the manual's error is the one that users see", () => {
  const error = refusal(() => parseStream('http | transform | transform | log'));
  expect(blocks('text')).toEqual([formatDiagnostic({ ...error.toJSON(), subject: 'stream "s"' })]);
});
