import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { KEYS } from '../../core/api/keys.js';
import { KINDS } from '../../core/api/target.js';
import { guardName, guardOf } from '../../core/guard/role.js';
import { withTrueCounts } from '../../core/holders/index.js';
import type { Answers, ClusterState, Lease, Neighbour } from '../../core/kinds/cluster-state.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { PinRecords } from '../../core/nodes/pins.js';
import type { KubeObject, Role, RolloutPolicy, Workload } from '../../core/objects/objects.js';
import { leaseName } from '../../core/planner/group.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { plan } from '../../core/planner/plan.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { purposePolicyOf } from '../../core/progress/purpose.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { creationFailureOf } from './creation-failures.js';

/** A broken watch that comes back within this time is not reported. */
const RECONNECT_GRACE_MS = 2000;

export function currentRun(): string {
  return activityInfo().workflowExecution?.runId ?? '';
}

/** The planner's answer to what the watches show now, or undefined if the workload is gone. */
export function currentPlan(
  informer: WorkloadInformer,
  desired: DesiredState,
  answers?: Answers,
): PlannerOutput | undefined {
  if (desired.holder.kind === 'guard') informer.followGuard();
  const watched = informer.cluster();
  if (!watched) return undefined;
  const { group } = purposePolicyOf(desired.purpose);
  const cluster: ClusterState = {
    ...watched,
    answers,
    creationFailure: creationFailureOf(informer),
    pins: pinsOf(informer, desired),
    neighbours: group || desired.options.after?.length ? neighboursOf(informer) : undefined,
    lease: group ? informer.also<Lease>('leases', { name: leaseName(group) })[0] : undefined,
  };
  return plan(cluster, desired, currentRun());
}

/** The same, once every watch is connected. */
export async function livePlan(
  informer: WorkloadInformer,
  desired: DesiredState,
  answers?: Answers,
): Promise<PlannerOutput | undefined> {
  const giveUpAt = Date.now() + RECONNECT_GRACE_MS;
  for (;;) {
    if (informer.live) {
      const planned = currentPlan(informer, desired, answers);
      // Reading the guard, pins or neighbours starts their watches, which are not connected at first.
      if (informer.live) return planned;
    }
    if (informer.error && Date.now() > giveUpAt) throw informer.error;
    await informer.changed(1000, cancellationSignal());
    cancellationSignal().throwIfAborted();
  }
}

function pinsOf(informer: WorkloadInformer, { pin, target }: DesiredState): ClusterState['pins'] {
  if (pin !== 'Required') return undefined;
  const [state] = informer.also<KubeObject & PinRecords>('persistentpodstates', {
    name: target.name,
  });
  return state?.status?.pods;
}

function neighboursOf(informer: WorkloadInformer): Neighbour[] {
  const selector = { matchExpressions: [{ key: KEYS.guard, operator: 'Exists' }] };
  const roles = informer.also<Role>('roles', { selector, optional: true });
  const guards = new Map(roles.map((role) => [role.metadata.name, role]));
  const policies = informer.also<RolloutPolicy>('rolloutpolicies', { optional: true });
  return KINDS.flatMap((kind) =>
    informer.also<Workload>(adapterFor(kind).resource).map((workload) => {
      const guard = guardOf(
        workload,
        guards.get(guardName({ kind, name: workload.metadata.name })),
      );
      const revisions = (): KubeObject[] => informer.also(adapterFor(kind).revisionResource);
      return { kind, ...withTrueCounts(kind, { workload, guard, policies }, revisions) };
    }),
  );
}
