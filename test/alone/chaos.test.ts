import { inject } from 'vitest';
import { runChaos } from '../chaos/run.js';
import { scenarioOf } from '../chaos/scenario.js';
import { describeFailure } from '../chaos/summary.js';
import { expect, test } from '../harness/index.js';

// Between them these have every kind of workload, faults of the workers and both servers, and
// someone else's writes.
const SEEDS = [4, 40, 43, 64];

test('a short chaos run breaks no promise', async ({ cluster }) => {
  const venue = { sandbox: inject('sandbox'), restart: cluster.restart.bind(cluster) };
  const { outcomes, troubles } = await runChaos(venue, SEEDS.map(scenarioOf), {
    lanes: SEEDS.length,
  });
  expect(outcomes.filter(({ failure }) => failure).map(describeFailure)).toEqual([]);
  expect(troubles).toEqual([]);
  expect(outcomes.flatMap(({ injected }) => injected).length).toBeGreaterThanOrEqual(SEEDS.length);
  expect(outcomes.flatMap(({ actions }) => actions)).not.toEqual([]);
});
