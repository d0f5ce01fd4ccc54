import { inject } from 'vitest';
import { describeFailure } from '../chaos/summary.js';
import { expect, test } from '../harness/index.js';
import { runTwins } from '../twin/run.js';
import type { Move, Scenario } from '../twin/scenario.js';

const release = (kind: Move['release'], slow = false): Move => ({
  name: 'release',
  roll: 0,
  release: kind,
  slow,
});
const move = (name: Move['name']): Move => ({ name, roll: 1 });
const web = { kind: 'Deployment', strategy: 'default', replicas: 4 } as const;

const CASES: Omit<Scenario, 'seed'>[] = [
  { ...web, moves: [move('kill a node'), release('image')] },
  { ...web, budget: 'no pod', moves: [release('image')] },
  {
    ...web,
    replicas: 2,
    strategy: 'Recreate',
    moves: [release('image'), move('kubectl rollout restart')],
  },
  { ...web, autoscaled: true, moves: [release('image', true), move('change the load')] },
  { ...web, replicas: 2, moves: [move('fail a probe'), release('label')] },
  { ...web, replicas: 2, helm: true, moves: [release('unready')] },
  {
    kind: 'StatefulSet',
    strategy: 'default',
    replicas: 2,
    budget: 'no pod',
    moves: [release('env')],
  },
  {
    kind: 'DaemonSet',
    strategy: 'wide',
    replicas: 3,
    moves: [move('kill a node'), release('image')],
  },
];

test('a managed workload is no worse off than its twin', async ({ cluster }) => {
  const environment = { sandbox: inject('sandbox'), restart: cluster.restart.bind(cluster) };
  const scenarios = CASES.map((each, index) => ({ seed: index + 1, ...each }));
  const { outcomes, troubles } = await runTwins(environment, scenarios, { lanes: CASES.length });
  expect(outcomes.filter(({ failure }) => failure).map(describeFailure)).toEqual([]);
  expect(troubles).toEqual([]);
  expect(outcomes.map(({ endings }) => endings[0])).toEqual([
    'done',
    'done',
    'done',
    'done',
    'done',
    'failed',
    'done',
    'done',
  ]);
  expect(outcomes.flatMap(({ played }) => played)).toEqual(
    expect.arrayContaining(['kill a node', 'change the load', 'helm upgrade --wait']),
  );
});
