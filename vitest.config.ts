import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Many tests wait for timers and leases, so even two cores can run three files at once.
    maxWorkers: Math.max(3, availableParallelism() >> 1),
    // Generous, because no test measures speed and a loaded machine must not fail one.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
