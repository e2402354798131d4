import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from './cluster.ts';

test.each([
  ['apiVersion: v1\nclusters: []\n', 'no current context'],
  ['users:\n  - token: hunter2\n   broken: [', 'indentation'],
])('a configuration that names no cluster is refused, and not quoted', (text, words) => {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const kubeconfig = join(directory, 'config');
  writeFileSync(kubeconfig, text);
  expect(() => connect({ kubeconfig })).toThrow(words);
  expect(() => connect({ kubeconfig })).not.toThrow('hunter2');
});
