import { fingerprint } from '../core/api/fingerprint.js';
import { readManaged } from '../core/api/managed.js';
import { conditionOf } from '../core/api/rollout-object.js';
import type { Target } from '../core/api/target.js';
import { nextGuardStep } from '../core/guard/next-step.js';
import { type GuardContext, GuardReconciler, cachedState } from './guard-reconciler.js';
import { reconcileWorkloads } from './reconcile-loops.js';
import type { Summary } from './workloads.js';

/** Keeps the guard in force on every managed workload that needs one, and on no other. */
export function keepGuards(context: GuardContext): { stop(): void } {
  const { guards, admission, rollouts } = context;
  const fingerprintOf = (target: Target, workload: Summary | undefined): string | undefined => {
    const objects = Object.values(guards.objectsOf(target));
    const managed = workload && readManaged(workload);
    const rollout = rollouts.get(target);
    const condition = conditionOf(rollout, 'Guarded');
    if (!managed && !condition && !objects.some(Boolean)) return undefined;
    if (managed?.holder === 'guard') admission.prove();
    const state = workload && cachedState(context, target, workload);
    return fingerprint([
      objects.map((object) => object?.metadata.resourceVersion),
      [condition, rollout?.metadata.ownerReferences, rollout?.metadata.labels],
      state && [nextGuardStep(state), state.admission, state.policyProblem, workload.metadata.uid],
      [managed?.source, managed?.problem, guards.isLive, guards.forbidden, rollouts.isUsable],
    ]);
  };
  return reconcileWorkloads(
    context,
    fingerprintOf,
    (target) => new GuardReconciler(context, target),
  );
}
