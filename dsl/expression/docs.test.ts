import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { compileExpression } from './index.ts';

const page = readFileSync(new URL('../../docs/expressions.md', import.meta.url), 'utf8');
const payload = /```json\n([^`]+)```/.exec(page)[1];
const examples = [...page.matchAll(/^(\S.*?) +→ (.+)$/gm)].map(([, text, result]) => [text, result]);

test.each(examples)('the manual: %s', (text, result) => {
  expect(compileExpression(text).text({ payload, headers: { region: 'eu-west' } })).toBe(result);
});
