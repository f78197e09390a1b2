import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Generous, because no test measures speed and a loaded machine must not fail one.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
