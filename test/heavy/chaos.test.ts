import { inject } from 'vitest';
import { runChaos } from '../chaos/run.js';
import { guardedScenarioOf, scenarioOf } from '../chaos/scenario.js';
import { describeFailure } from '../chaos/summary.js';
import { expect, test } from '../harness/index.js';

// Between them these have every kind of workload and someone else's writes. Each one's fault
// strikes at its first write, so no rollout can end before its fault.
const SEEDS = [779, 383, 6, 109];
const GUARDED_SEEDS = [59, 77, 82];

test('a short chaos run breaks no promise', async ({ cluster }) => {
  const environment = { sandbox: inject('sandbox'), restart: cluster.restart.bind(cluster) };
  // One at a time, because a server's restart holds back the faults of other trials.
  const { outcomes, troubles } = await runChaos(environment, SEEDS.map(scenarioOf), { lanes: 1 });
  expect(outcomes.filter(({ failure }) => failure).map(describeFailure)).toEqual([]);
  expect(troubles).toEqual([]);
  expect(outcomes.flatMap(({ injected }) => injected)).toEqual([
    'restart Temporal',
    'restart the API server',
    'drop an answer',
    'kill the worker',
  ]);
  expect(outcomes.flatMap(({ actions }) => actions)).not.toEqual([]);
});

test('nor does one on guarded workloads', async ({ cluster }) => {
  const environment = { sandbox: inject('sandbox'), restart: cluster.restart.bind(cluster) };
  const { outcomes, troubles } = await runChaos(environment, GUARDED_SEEDS.map(guardedScenarioOf), {
    lanes: 3,
  });
  expect(outcomes.filter(({ failure }) => failure).map(describeFailure)).toEqual([]);
  expect(troubles).toEqual([]);
  expect(new Set(outcomes.map(({ scenario }) => scenario.kind)).size).toBe(3);
  expect(outcomes.flatMap(({ injected }) => injected)).not.toEqual([]);
});
