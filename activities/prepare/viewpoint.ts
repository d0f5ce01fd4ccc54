import type { Spec } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import type { RolloutRequest } from '../../core/change/propose.js';
import { templatesOf } from '../../core/hooks/hooks.js';
import type { Answers, ClusterState } from '../../core/kinds/cluster-state.js';
import type { StatefulSet, Template } from '../../core/objects/objects.js';
import type { ImmutableFields } from '../../core/volumes/immutable-fields.js';
import type { Kube } from '../../kube/client.js';
import { mayMakeGuard } from '../../kube/temporary-guard.js';
import { askRoles } from '../hooks/members.js';
import { whatIsInstalled } from '../installed.js';
import { pinPolicyFor } from '../pins/rollout.js';
import { currentRun } from '../reconcile/current-plan.js';
import type { Policy, Runtime } from '../runtime.js';
import { planObjectReplacement, requireWantedPolicy } from '../volumes/plan-replacement.js';
import { nodesThatLosePods } from './certain-failures.js';
import { refuseBadHooksAndChecks } from './request-context.js';

export type WorkerFacts = Pick<RolloutRequest, 'installed' | 'pins' | 'mayMakeGuard' | 'run'>;

/**
 * Who works out what a rollout would do: a worker, or a user's command with that user's rights.
 * These are the questions that only a worker can answer in full.
 */
export interface Viewpoint {
  kube: Kube;
  policy: Pick<Policy, 'guardName'> & Partial<Pick<Policy, 'policyQueues'>>;
  /** The user has no command that rolls out, so every change is one that they would apply. */
  onlyApplies?: boolean;
  /** Refuses options that the worker could not carry out. */
  workerFacts(spec: Spec, cluster: ClusterState, template: Template): Promise<WorkerFacts>;
  /** `isWanted`: the changes come from the annotation `stayput.dev/wanted`. */
  replacement(
    target: Target,
    live: StatefulSet,
    changes: ImmutableFields,
    isWanted: boolean,
  ): Promise<ObjectReplacement>;
  nodesThatLosePods: typeof nodesThatLosePods;
  askRoles(spec: Spec, cluster: ClusterState): Promise<Answers | undefined>;
}

export function viewpointOf(runtime: Runtime): Viewpoint {
  const { kube, policy } = runtime;
  return {
    kube,
    policy,
    nodesThatLosePods,
    async workerFacts(spec, cluster, template) {
      const { target } = spec;
      const [installed, pins] = await Promise.all([
        whatIsInstalled(kube, target, cluster),
        pinPolicyFor(kube, target, spec.pin),
        refuseBadHooksAndChecks(runtime, spec, target, template),
      ]);
      const mayMakeGuard = await guardIsOpenTo(runtime, target, cluster);
      return { installed, pins, mayMakeGuard, run: currentRun() };
    },
    async replacement(target, live, changes, isWanted) {
      if (isWanted) await requireWantedPolicy(kube, policy.guardName);
      return planObjectReplacement(kube, target, live, changes);
    },
    askRoles: (spec, cluster) =>
      askRoles(runtime, spec, cluster.pods, templatesOf(spec.target.kind, cluster)),
  };
}

async function guardIsOpenTo(
  { kube, policy, guardWorks }: Runtime,
  target: Target,
  { guard }: ClusterState,
): Promise<boolean> {
  if (guard || !(await guardWorks?.(target.namespace))) return false;
  return mayMakeGuard(kube, target, policy.guardName);
}
