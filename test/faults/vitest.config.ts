import { defineConfig } from 'vitest/config';
import services from '../services/vitest.config.ts';

export default defineConfig({
  // Each run has some twenty processes and a time limit for recovery, so three at once would starve a small machine.
  test: { ...services.test, include: ['test/faults/**/*.test.ts'], maxWorkers: 2 },
});
