import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/services/**/*.test.ts'],
    // Each file starts real servers. Two fill each other's waits, and more would starve a small machine.
    maxWorkers: 2,
    testTimeout: 180_000,
    // A hook may have to install its service first.
    hookTimeout: 900_000,
    expect: { poll: { timeout: 90_000, interval: 100 } },
  },
});
