import { defineConfig } from 'vitest/config';
import { HeavyFirst, TimeByTier } from './test/harness/tiers.js';

const everyTier = {
  // Loading zod and Temporal's SDK anew for each file takes longer than most of its tests.
  isolate: false,
  // One more than two cores need, so that they stay busy while a file waits for its last test.
  maxWorkers: 3,
};

const onSandbox = {
  ...everyTier,
  globalSetup: ['test/harness/global-setup.ts'],
  maxConcurrency: 4,
  expect: { poll: { interval: 300 } },
  testTimeout: 240_000,
  hookTimeout: 120_000,
};

// These restart servers, change nodes or need both cores, which every other test would notice.
const ALONE = [
  'test/sandbox/alone/**/*.test.ts',
  'test/heavy/chaos.test.ts',
  'test/heavy/twin.test.ts',
  'test/heavy/upgrade.test.ts',
];

export default defineConfig({
  test: {
    sequence: { sequencer: HeavyFirst },
    reporters: ['default', new TimeByTier()],
    projects: [
      {
        test: {
          ...everyTier,
          name: 'tables',
          include: ['test/tables/**/*.test.ts'],
          restoreMocks: true,
          testTimeout: 120_000 * Math.max(1, Number(process.env.PROPERTY_SCALE ?? 1)),
        },
      },
      {
        test: {
          ...everyTier,
          name: 'engine',
          include: ['test/engine/**/*.test.ts'],
          globalSetup: ['test/harness/temporal-setup.ts'],
          maxConcurrency: 10,
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
      {
        test: {
          ...onSandbox,
          name: 'sandbox',
          include: ['test/sandbox/**/*.test.ts'],
          exclude: ALONE,
        },
      },
      {
        test: {
          ...onSandbox,
          name: 'heavy',
          include: ['test/heavy/**/*.test.ts'],
          exclude: ALONE,
          testTimeout: 360_000,
        },
      },
      {
        test: {
          ...onSandbox,
          name: 'alone',
          include: ALONE,
          maxWorkers: 1,
          maxConcurrency: 8,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
