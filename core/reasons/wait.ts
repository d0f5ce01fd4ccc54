import type { Kind } from '../api/target.js';
import { listOf } from '../api/text.js';
import { type Opening, describeOpening } from '../api/windows.js';
import { type MemberWait, describeMemberWait } from './members.js';
import { type PodProblem, type PodWait, describePodProblem, describePodWait } from './pod.js';
import { type QuotaShortfall, describeQuotaShortfall } from './quota.js';

export interface DownPod {
  pod: string;
  problem: PodProblem;
}

/** What a workload waits for among the other workloads of its group. */
export type GroupWait =
  | { kind: 'groupRollout' | 'groupNotReady'; group: string; workload: string }
  | { kind: 'groupLease' };

/** Another operator has marked these pods, with that annotation, as ones that it will delete. */
export interface OperatorWait {
  kind: 'otherOperator';
  operator: string;
  annotation: string;
  pods: string[];
}

/** Why a rollout starts no pod yet. `workload` is as the option `after` names it. */
export type StartWait =
  | { kind: 'paused' }
  | { kind: 'window'; opening: Opening }
  | { kind: 'settling'; until: number }
  | { kind: 'predecessor'; workload: string; state: PredecessorState };

export type PredecessorState = 'rollingOut' | 'notUpToDate' | 'missing' | 'rolledBack';

const PREDECESSOR_STATES: Record<PredecessorState, string> = {
  rollingOut: 'is being rolled out',
  notUpToDate: 'is not up to date and ready',
  missing: 'does not exist',
  rolledBack: 'was rolled back',
};

export function describePredecessor(workload: string, state: PredecessorState): string {
  return `${workload}, which must be updated first and ${PREDECESSOR_STATES[state]}`;
}

/** What a run waits for. */
export type WaitReason =
  | { kind: 'pods'; pods: string[]; wait: PodWait }
  | { kind: 'podDown'; pod: string; problem: PodProblem }
  | { kind: 'podTerminating'; pod: string }
  | { kind: 'podMissing'; pod: string; creationFailure?: string }
  | { kind: 'nodeNotReady'; pod: string; node: string }
  | { kind: 'controller'; of: Kind }
  /** `down` has the first few of the pods that use up the budget. */
  | { kind: 'maxUnavailable'; max: number; down: DownPod[] }
  | { kind: 'surgePod' }
  | { kind: 'webhook' }
  | { kind: 'otherZone'; pod: string; label: string }
  | { kind: 'earlierInOrder'; pod: string }
  | { kind: 'orderedReady'; pod: string }
  | { kind: 'disruptionBudget'; name: string }
  | GroupWait
  | StartWait
  | OperatorWait
  | { kind: 'members'; wait: MemberWait }
  | { kind: 'quota'; shortfall: QuotaShortfall }
  | { kind: 'evictionRefused'; pod: string; message: string }
  /** One of the two above, as the workflow hands it back in `DesiredState.cooldown`. */
  | { kind: 'cooldown'; text: string }
  | { kind: 'apiServer'; message: string };

/** Follows "waiting for". */
export function describeWait(reason: WaitReason): string {
  switch (reason.kind) {
    case 'pods':
      return `${listOf(reason.pods)} ${describePodWait(reason.wait)}`;
    case 'podDown':
      return `${reason.pod}, which ${describePodProblem(reason.problem)}`;
    case 'podTerminating':
      return `${reason.pod} to terminate`;
    case 'podMissing':
      return reason.creationFailure
        ? `${reason.pod} to come back; its controller says: ${reason.creationFailure}`
        : `${reason.pod} to come back`;
    case 'nodeNotReady':
      return `node ${reason.node} of ${reason.pod}, which is not ready (to go on without it, list it in skip)`;
    case 'controller':
      return `the ${reason.of} controller to catch up`;
    case 'maxUnavailable':
      return `room in the budget of ${reason.max} (${describeDownPods(reason.down)})`;
    case 'surgePod':
      return 'an extra pod to be ready';
    case 'webhook':
      return 'the webhook, without which a new pod would start on the bad template (or revert that at its source)';
    case 'otherZone':
      return `${reason.pod}, which is down and may be in another ${reason.label}`;
    case 'earlierInOrder':
      return `${reason.pod}, which comes first in the order`;
    case 'orderedReady':
      return `${reason.pod}, since OrderedReady creates no pod while a lower one is down`;
    case 'disruptionBudget':
      return `PodDisruptionBudget ${reason.name}, which allows no disruption`;
    case 'groupRollout':
      return `the rollout of ${reason.workload}, of group ${reason.group}, to end`;
    case 'groupNotReady':
      return `${reason.workload}, of group ${reason.group}, to be fully ready`;
    case 'groupLease':
      return 'its turn in the group';
    case 'paused':
      return 'kubectl rollout resume, since the Deployment is paused';
    case 'window':
      return `its next window, which opens on ${describeOpening(reason.opening)}`;
    case 'settling':
      return 'the other workloads of the release to be written';
    case 'predecessor':
      return describePredecessor(reason.workload, reason.state);
    case 'otherOperator':
      return `${reason.operator}, which is replacing ${listOf(reason.pods)} itself (if it has been removed, remove the pods' annotation ${reason.annotation})`;
    case 'members':
      return describeMemberWait(reason.wait);
    case 'quota':
      return `room for a new pod (${describeQuotaShortfall(reason.shortfall)})`;
    case 'evictionRefused':
      return `permission to evict ${reason.pod} (${reason.message})`;
    case 'cooldown':
      return reason.text;
    case 'apiServer':
      return `Kubernetes to answer (${reason.message})`;
  }
}

export function describeDownPods(down: DownPod[]): string {
  const causes = down.map(({ pod, problem }) => `${pod} ${describePodProblem(problem)}`);
  return listOf(causes, 3, '; ');
}
