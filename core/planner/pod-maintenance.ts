import { KEYS } from '../api/keys.js';
import { budgetsFor } from '../kinds/disruption-budgets.js';
import type { Pod } from '../objects/objects.js';
import {
  conditionOf,
  fencingTokenOf,
  hasReadyCondition,
  isGateClosed,
  showsDrainedContainer,
} from '../objects/pod.js';
import type { Verb } from '../progress/reconcile-result.js';
import { recordOf } from '../stored/pod-record.js';
import { reservedAt } from './budget.js';
import type { PlannerInput } from './planner-input.js';
import type { SlotState } from './slot-state.js';
import {
  awaitsGate,
  isRestarting,
  restartChecksOf,
  wasUpdatedByRollout,
} from './update-progress.js';

/** Kubernetes forgets a reservation after two minutes. */
const RENEW_MS = 45_000;
const FIRST_NUDGE_MS = 2000;

/** A write that disrupts nothing, and when it is due. */
interface Maintenance {
  verb: Verb;
  at: number;
}

/** What a pod that is not in the batch needs: its gate opened, its reservation kept or given up. */
export function podMaintenance(
  input: PlannerInput,
  slotState: SlotState,
  pod: Pod,
): Maintenance | undefined {
  const { now } = input;
  const record = recordOf(pod);
  if (slotState.state === 'updating' && slotState.action === 'openGate') {
    return { verb: 'openGate', at: now };
  }
  const releasing = !input.policy.updatesPods;
  const isUpdating =
    slotState.state === 'updating' ||
    (!releasing &&
      (isRestarting(input, pod) ||
        (slotState.state === 'failed' && wasUpdatedByRollout(input, pod))));
  // With no admission policy, the node puts Ready back while it stops the old container.
  const isUndone = showsDrainedContainer(pod) && hasReadyCondition(pod);
  if (isUpdating && isUndone && isRestarting(input, pod)) return { verb: 'closeGate', at: now };
  if (isUpdating) return renewal(input, pod) ?? nudge(input, pod);
  // A drained pod that is no longer about to be updated goes back into its Services.
  if (isGateClosed(pod)) {
    const opens = releasing || (awaitsGate(pod) && !mayBeRetired(input, slotState));
    return opens ? { verb: 'openGate', at: now } : undefined;
  }
  if (conditionOf(pod, KEYS.draining)) return { verb: 'openGate', at: now };
  if (record?.settled || record?.resize) return undefined;
  const isComplete = slotState.state === 'updated' && wasUpdatedByRollout(input, pod);
  // What only this worker has seen is written to the pod, so that other workers know it too.
  const knownOnlyHere = (): boolean =>
    restartChecksOf(input, pod).some(
      ([, check]) => check.kind === 'replaced' && !check.provenByPod,
    );
  const due = record?.open || (isComplete && (input.needsMoreThanReady || knownOnlyHere()));
  return due ? { verb: 'settle', at: now } : undefined;
}

/**
 * Until a Deployment's controllers have answered a scaling, they may be about to delete the pod. A
 * stall does not wait for that, since they may never answer.
 */
function mayBeRetired({ layout, desired }: PlannerInput, { slot }: SlotState): boolean {
  return Boolean(slot.surgeReason && layout.controllerLag) && desired.mode !== 'stall';
}

/** While a pod says Ready, only its reservation tells a drain that it is down. */
function renewal({ cluster }: PlannerInput, pod: Pod): Maintenance | undefined {
  const names = recordOf(pod)?.budgets;
  if (!names || !hasReadyCondition(pod)) return undefined;
  const held = budgetsFor(cluster.budgets, pod).filter(({ metadata }) =>
    names.includes(metadata.name),
  );
  const times = held.map((budget) => reservedAt(budget, pod.metadata.name) ?? 0);
  return times.length > 0 ? { verb: 'renew', at: Math.min(...times) + RENEW_MS } : undefined;
}

/**
 * A new pod can find its old claim still terminating. The controller makes the missing claim only
 * when something about the pod changes, so this changes an annotation, at growing intervals.
 */
function nudge({ policy }: PlannerInput, pod: Pod): Maintenance | undefined {
  const getsNewClaims = Object.hasOwn(policy.claimsToDelete, pod.metadata.name);
  if (!getsNewClaims || conditionOf(pod, 'PodScheduled')?.status !== 'False') return undefined;
  const created = Date.parse(pod.metadata.creationTimestamp);
  const last = Math.max(created, parseInt(fencingTokenOf(pod)) || 0);
  return { verb: 'nudge', at: last + Math.max(FIRST_NUDGE_MS, last - created) };
}
