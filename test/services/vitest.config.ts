import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';
import { SlowFirst } from '../support/slow-first.ts';

// The drivers meet their real services in the form in which they ship.
const bundles = readdirSync('dist/vendor', { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.js') && !file.startsWith('chunks'))
  .map((file) => ({
    find: new RegExp(`^${file.slice(0, -'.js'.length)}$`),
    replacement: resolve('dist/vendor', file),
  }));

export default defineConfig({
  test: {
    alias: bundles,
    server: { deps: { external: [/\/dist\/vendor\//] } },
    include: ['test/services/**/*.test.ts'],
    // Each file starts real servers. Three fill each other's waits, and more would starve a small machine.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    // A test that gives an S3 app no keys must not ask the machine's metadata service for some.
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
    testTimeout: 180_000,
    // A hook may have to install its service first.
    hookTimeout: 900_000,
    expect: { poll: { timeout: 90_000, interval: 100 } },
  },
});
