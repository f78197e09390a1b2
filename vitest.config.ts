import { statSync } from 'node:fs';
import { availableParallelism, userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { defineConfig } from 'vitest/config';

// Where .ci/install puts them. A folder of another user's would let that user choose what the tests run.
const programs = process.env.STINT_TEST_PROGRAMS ?? `/var/tmp/stint-test-programs-${userInfo().uid}`;
const isOurs = statSync(programs, { throwIfNoEntry: false })?.uid === userInfo().uid;
const folders = [
  'postgresql/bin',
  'etcd/bin',
  'seaweedfs/bin',
  'pgbouncer/usr/sbin',
  'prometheus-postgres-exporter/usr/bin',
];
const installed = isOurs ? folders.map((folder) => join(programs, folder)) : [];

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Tests start hundreds of nodes, and none needs them to be fast.
    env: {
      PATH: [...installed, process.env.PATH].join(delimiter),
      STINT_WARM_UP: '0',
      STINT_TEST_PROGRAMS: isOurs ? programs : '',
    },
    reporters: ['default', './test/support/skips.ts'],
    // Many tests wait for timers and leases, so even two cores can run four files at once.
    maxWorkers: Math.max(4, availableParallelism() >> 1),
    // Generous, because no test measures speed and a loaded machine must not fail one.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
