import { expect, test } from 'vitest';
import { plan } from '../../core/planner/plan.js';
import { isStillPlanned, nextOf } from '../../core/planner/result.js';
import type { WorkloadAction } from '../../core/progress/reconcile-result.js';
import { RUN, clusterOf, desiredOf, missing, recreated, restarting } from './planner/builders.js';

function fencing(pod: string) {
  return plan(clusterOf('StatefulSet'), desiredOf('StatefulSet', { unconfirmed: [pod] }), RUN);
}

const action = nextOf(fencing('app-0')) as WorkloadAction;

test('a workload action is still made after its summary has been reworded', () => {
  expect(isStillPlanned(fencing('app-0'), { ...action, summary: 'other words' })).toBe(true);
});

test('a workload action is not made once the planner asks for another write', () => {
  expect(isStillPlanned(fencing('app-1'), action)).toBe(false);
  expect(isStillPlanned(fencing('app-0'), { ...action, basis: 'older' })).toBe(false);
});

test('a wait names only the pods that are waited for in the same way as the first', () => {
  const pods = [restarting, missing, { ...recreated, ready: false }];
  const cluster = { ...clusterOf('StatefulSet', { pods }), creationFailure: 'exceeded quota' };
  expect(plan(cluster, desiredOf('StatefulSet'), RUN).next).toMatchObject({
    reason: { kind: 'pods', pods: ['app-0', 'app-2'], wait: { kind: 'ready' } },
  });
});
