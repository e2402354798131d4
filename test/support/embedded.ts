import { readdirSync, statSync } from 'node:fs';

import { join } from 'node:path';

import type { BrokerSettings } from '../../binders/binder.ts';
import { openScene } from '../contracts/binder-scene.ts';
import { scratch } from './cli.ts';

/** A scene on an embedded broker of the test's own. */
export async function embeddedScene(settings: Partial<BrokerSettings> = {}) {
  const directory = scratch();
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
