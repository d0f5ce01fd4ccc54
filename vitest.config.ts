import { defineConfig } from 'vitest/config';

// Loading zod and Temporal's SDK anew for each file takes longer than most of its tests.
const isolate = false;

const onSandbox = {
  isolate,
  globalSetup: ['test/harness/global-setup.ts'],
  testTimeout: 180_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'tables',
          include: ['test/tables/**/*.test.ts'],
          isolate,
          restoreMocks: true,
          maxWorkers: 2,
          testTimeout: 120_000 * Math.max(1, Number(process.env.PROPERTY_SCALE ?? 1)),
        },
      },
      {
        test: {
          name: 'engine',
          include: ['test/engine/**/*.test.ts'],
          isolate,
          globalSetup: ['test/harness/temporal-setup.ts'],
          testTimeout: 60_000,
          hookTimeout: 60_000,
          maxWorkers: 2,
          maxConcurrency: 10,
        },
      },
      {
        test: {
          ...onSandbox,
          name: 'sandbox',
          include: ['test/{sandbox,heavy}/**/*.test.ts'],
          exclude: ['test/sandbox/alone/**'],
          maxWorkers: 2,
          maxConcurrency: 5,
          sequence: { groupOrder: 1 },
        },
      },
      {
        // For tests that every other test would notice: restarted servers, new or tainted nodes.
        test: {
          ...onSandbox,
          name: 'alone',
          include: ['test/sandbox/alone/**/*.test.ts'],
          maxWorkers: 1,
          maxConcurrency: 8,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
