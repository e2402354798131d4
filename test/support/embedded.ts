import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { BrokerSettings } from '../../binders/binder.ts';
import { openScene } from '../contracts/binder-scene.ts';

/** A scene on an embedded broker of the test's own. */
export async function embeddedScene(settings: Partial<BrokerSettings> = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-embedded-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const url = `embedded:${directory}`;
  const files = () =>
    readdirSync(directory, { recursive: true, encoding: 'utf8' })
      .map((file) => join(directory, file))
      .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
  return {
    ...(await openScene({ settings: { url, provision: true, ...settings } })),
    directory,
    url,
    files,
    file: (name: string) => files().find((file) => file.endsWith(name))!,
    diskBytes: () => files().reduce((total, file) => total + statSync(file).size, 0),
  };
}
