import { Refusal } from '../../core/api/refusal.js';
import type { PinPolicy } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import { isMember } from '../../core/kinds/statefulset.js';
import { type PinRecords, type RunPins, withRecords, withoutPins } from '../../core/nodes/pins.js';
import type { Pod, StatefulSet } from '../../core/objects/objects.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { hasAllPods } from '../../kube/informers/completeness.js';
import type { Selection } from '../../kube/informers/selection.js';
import { readWorkload } from '../../kube/workloads.js';
import type { Runtime } from '../runtime.js';
import { readState, requirePinRights } from './access.js';
import { whyCannotReturn } from './preflight.js';
import { type PersistentPodState, statePath, updateState, updateStateIfAny } from './state.js';
import { syncWebhookRole } from './webhook-role.js';

/**
 * The policy that a rollout runs under, and whether to record every pod's node at its start. If
 * nobody has asked for pins, that is worth its requests only where pods will be recreated.
 */
export async function pinPolicyFor(
  kube: Kube,
  target: Target,
  requested: PinPolicy | undefined,
): Promise<RunPins> {
  const none = { policy: 'None', record: 'never' } as const;
  let needsPins = (requested ?? 'None') !== 'None';
  try {
    const state = await readState(kube, target);
    const spec = state?.spec;
    // Pods with a required pin can start on no other node. A rollout must check that node before it
    // evicts one, so it is refused if it lacks the rights for pins.
    needsPins ||= requested === undefined && spec?.policy === 'Required';
    if (requested === 'None' && !spec?.policy && !spec?.rolloutPolicy) return none;
    await requirePinRights(kube, target);
    const record = requested || state ? 'always' : 'ifRecreating';
    return { policy: requested ?? spec?.policy ?? 'Preferred', record };
  } catch (error) {
    if (error instanceof Refusal && !needsPins) return none;
    throw error;
  }
}

/** Records every pod's node and turns the rollout's policy on. */
export async function recordPins(runtime: Runtime, { target, pin }: DesiredState): Promise<string> {
  const { kube } = runtime;
  const workload = await readWorkload<StatefulSet>(kube, target);
  const pods = await membersOf(runtime, target, workload);
  // Under Required, `withRecords` keeps a pod's recorded node even if the pod has moved. So the
  // records are updated before the policy is set.
  const state = await updateState(kube, target.kind, workload, (records) =>
    withRolloutPolicy(pin, withRecords(records, workload, pods)),
  );
  await syncWebhookRole(kube, target, state);
  if (pin === 'None') return 'Pins are off for this rollout';
  const pairs = Object.entries(state.status?.pods ?? {}).map((pair) => pair.join(' on '));
  return `${pin}: ${listOf(pairs, 20) || 'no pod has a node'}`;
}

/** Turns the rollout's policy off. The records stay. */
export async function endPins(runtime: Runtime, target: Target): Promise<void> {
  if (adapterFor(target.kind).stableNames) await unless([403], clearRolloutPolicy(runtime, target));
}

async function clearRolloutPolicy(runtime: Runtime, target: Target): Promise<void> {
  const { kube } = runtime;
  if (!(await kube.find<PersistentPodState>(statePath(target)))) return;
  const workload = await kube.find<StatefulSet>(pathOf(target));
  if (!workload) return;
  const pods = await membersOf(runtime, target, workload);
  // If the workload is no longer managed, a worker may have deleted its PersistentPodState, which
  // must not be created again here.
  const state = await updateStateIfAny(kube, target.kind, workload, (records) =>
    withRolloutPolicy(undefined, withRecords(records, workload, pods)),
  );
  if (state) await syncWebhookRole(kube, target, state);
}

/** Pins the pods that are about to be evicted. Returns why they must not be evicted, if so. */
export async function pinBeforeEviction(
  kube: Kube,
  plan: PlannerOutput,
  pods: Pod[],
): Promise<string | undefined> {
  const { pin, target } = plan.input.desired;
  if (pods.length === 0 || pin === 'None') return undefined;
  const workload = plan.input.cluster.workload as StatefulSet;
  const withFreshVolumes = pods
    .map(({ metadata }) => metadata.name)
    .filter((name) => Object.hasOwn(plan.input.policy.claimsToDelete, name));
  let wasOff = false;
  const state = await updateState(kube, target.kind, workload, (records) => {
    wasOff = records.spec?.rolloutPolicy !== pin;
    return withRolloutPolicy(
      pin,
      withoutPins(withRecords(records, workload, pods), withFreshVolumes, pods),
    );
  });
  if (wasOff) await syncWebhookRole(kube, target, state);
  return pin === 'Required' ? whyCannotReturn(kube, plan, state, pods) : undefined;
}

/** The StatefulSet's pods, as current as if they were listed now. */
function membersOf(
  { informers }: Runtime,
  { namespace }: Target,
  workload: StatefulSet,
): Promise<Pod[]> {
  const { selector } = workload.spec;
  return informers.withSelection('pods', namespace, { selector }, async (pods: Selection<Pod>) => {
    await pods.refresh({ isComplete: hasAllPods(workload, pods.values()) });
    return pods.values().filter((pod) => isMember(pod, workload));
  });
}

function withRolloutPolicy(
  rolloutPolicy: PinPolicy | undefined,
  { spec, status }: PinRecords,
): PinRecords {
  return { spec: { ...spec, rolloutPolicy }, status };
}
