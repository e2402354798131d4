import { defineConfig } from 'vitest/config';
import services from '../services/vitest.config.ts';

export default defineConfig({
  test: { ...services.test, include: ['test/spark/*.test.ts'], testTimeout: 900_000 },
});
