import { formatDuration } from '../api/duration.js';
import { listOf } from '../api/text.js';
import type { ResizeObstacle } from '../objects/resources.js';
import type { DrainObstacle } from '../objects/drain-conditions.js';
import { type Change, describeDifference } from './change.js';
import { describeResizeObstacle } from './resize.js';

export interface RemovedResource {
  container: string;
  resource: string;
  side: 'requests' | 'limits';
}

/** Why a pod is updated in place, recreated or left alone. */
export type MethodReason =
  | { kind: 'upToDate' }
  | { kind: 'noDifference' }
  | { kind: 'podMissing' }
  | { kind: 'changes'; changes: Change[] }
  | { kind: 'requested' }
  | { kind: 'revisionGone' }
  | { kind: 'containerMissing'; container: string }
  | { kind: 'resourcesRemoved'; removed: RemovedResource[] }
  | { kind: 'cannotResize'; changes: Change[]; obstacle: ResizeObstacle }
  /** The pod differs from its own template in these changes, and no dry run could be made. */
  | { kind: 'noDryRun'; changes: Change[] }
  | { kind: 'cutsMemory'; container: string; limit?: string }
  | { kind: 'tolerationOverlaps'; key?: string }
  | { kind: 'virtualNode'; change: Change }
  | { kind: 'noDigest'; change: Change; container: string }
  | { kind: 'restartsTwice'; container: string }
  | { kind: 'sidecarOnOldKubelet'; changes: Change[]; container: string; kubelet?: number }
  // In the next six, `inPlace` is the reason for the method that the pod would otherwise get.
  | { kind: 'surge'; inPlace: MethodReason; surge: SurgeReason }
  | { kind: 'recreateStrategy'; inPlace: MethodReason }
  | { kind: 'nodeIgnoresPatches' | 'nodeNotReady'; inPlace: MethodReason; node: string }
  | { kind: 'staysUnready'; inPlace: MethodReason; container: string }
  | { kind: 'losesRequests'; inPlace: MethodReason; risk: TrafficRisk }
  | FallbackReason;

/** Why a pod is recreated after an update in place was tried. */
export type FallbackReason =
  | { kind: 'resizeRefused'; message: string }
  | { kind: 'resizeInfeasible'; node?: string }
  | { kind: 'resizeTimedOut'; timeout: number }
  | { kind: 'imageReverted'; container: string }
  | { kind: 'patchIgnored'; node: string };

/** Why a pod is replaced by one that starts beside it. */
export type SurgeReason =
  | { kind: 'otherReplicaSet' }
  | { kind: 'othersNeedRecreation' }
  | { kind: 'noneMayBeUnavailable' }
  | { kind: 'budgetNeedsEveryPod' }
  | { kind: 'stopsAllFirst' }
  | { kind: 'daemonSetSurges' }
  /** One of the reasons above, as the text that the hold stores. */
  | { kind: 'stored'; text: string };

/** How a restart in place would lose requests. */
export type TrafficRisk =
  { kind: DrainObstacle | 'readyEarly' } | { kind: 'otherGate'; gate: string };

/** Why no pod may be recreated. */
export type RecreationBan =
  { kind: 'templateNotReverted' } | { kind: 'inPlaceOnly' } | { kind: 'podsMustNotOverlap' };

// Every pod's status is worded at every watch event, and most pods share one list of changes.
const descriptions = new WeakMap<Change[], string>();

export function describeMethodReason(reason: MethodReason): string {
  switch (reason.kind) {
    case 'upToDate':
      return 'it already runs this template';
    case 'noDifference':
      return 'it lacks nothing';
    case 'podMissing':
      return 'it is missing, and will come back on its old template';
    case 'changes':
      return describeChanges(reason.changes);
    case 'requested':
      return 'asked for';
    case 'revisionGone':
      return 'its revision is gone, so what it lacks cannot be told';
    case 'containerMissing':
      return `the pod has no container ${reason.container}`;
    case 'resourcesRemoved':
      return distinctList(reason.removed.map(describeRemoval));
    case 'cannotResize':
      return `${listOf(reason.changes.map(describeDifference))}: ${describeResizeObstacle(reason.obstacle)}`;
    case 'noDryRun':
      return `${distinctList(reason.changes.map(describeDifference))}: the pod differs from its template there, and no dry run tells what a new pod would get`;
    case 'cutsMemory':
      return `the memory limit of ${reason.container} would be cut from ${reason.limit}, which its template did not give it`;
    case 'tolerationOverlaps':
      return `an added toleration, beside which the pod would keep its time limit for ${reason.key ?? 'every taint'}`;
    case 'virtualNode':
      return `${describeDifference(reason.change)}, on a virtual node`;
    case 'noDigest':
      return `${describeDifference(reason.change)}; the node names no digest by which to restart ${reason.container}`;
    case 'restartsTwice':
      return `a resize and a new image would restart ${reason.container} twice`;
    case 'sidecarOnOldKubelet':
      return distinctList([
        ...reason.changes.map(describeDifference),
        `kubelet 1.${reason.kubelet} does not restart the native sidecar ${reason.container} for a new image`,
      ]);
    case 'surge':
      return `${describeMethodReason(reason.inPlace)}; ${describeSurgeReason(reason.surge)}`;
    case 'recreateStrategy':
      return `${describeMethodReason(reason.inPlace)}; the strategy is Recreate`;
    case 'nodeIgnoresPatches':
      return `${describeMethodReason(reason.inPlace)}; node ${reason.node} does not act on patches`;
    case 'nodeNotReady':
      return `${describeMethodReason(reason.inPlace)}; node ${reason.node} is not ready`;
    case 'staysUnready':
      return `${describeMethodReason(reason.inPlace)}; ${reason.container} is not ready, and in place it would not restart`;
    case 'losesRequests':
      return `${describeMethodReason(reason.inPlace)}; in place it would lose requests, since ${describeTrafficRisk(reason.risk)} (to go in place all the same, use InPlaceOnly)`;
    case 'resizeRefused':
      return `the resize was refused: ${reason.message}`;
    case 'resizeInfeasible':
      return `the resize is infeasible on ${reason.node}`;
    case 'resizeTimedOut':
      return `the resize took over ${formatDuration(reason.timeout)}`;
    case 'imageReverted':
      return `the new image of ${reason.container} was undone`;
    case 'patchIgnored':
      return `node ${reason.node} never acted on the patch`;
  }
}

export function describeTrafficRisk(risk: TrafficRisk): string {
  switch (risk.kind) {
    case 'noPolicy':
      return 'the admission policy of stayput install is missing';
    case 'noRight':
      return 'the worker may not patch pods/status';
    case 'otherGate':
      return `the readiness gate ${risk.gate} stays True through a restart, and minReady is not set`;
    case 'readyEarly':
      return 'a container with only a startupProbe reads as ready too soon after a restart';
  }
}

export function describeSurgeReason(reason: SurgeReason): string {
  switch (reason.kind) {
    case 'otherReplicaSet':
      return 'it is in another ReplicaSet';
    case 'othersNeedRecreation':
      return 'other pods need recreation';
    case 'noneMayBeUnavailable':
      return "surged, since the Deployment's own maxUnavailable comes to 0 (to go in place, give maxUnavailable or InPlaceOnly)";
    case 'budgetNeedsEveryPod':
      return 'surged, since a PodDisruptionBudget needs every pod (to go in place, use InPlaceOnly)';
    case 'stopsAllFirst':
      return "all stop first, since the Deployment's own strategy is Recreate (to go in place, with two versions side by side, use InPlaceOnly)";
    case 'daemonSetSurges':
      return "surged, since the DaemonSet's own strategy has maxSurge";
    case 'stored':
      return reason.text;
  }
}

export function describeRecreationBan(ban: RecreationBan): string {
  switch (ban.kind) {
    case 'templateNotReverted':
      return 'a new pod would come back on the bad template, so revert the template at its source';
    case 'inPlaceOnly':
      return 'the strategy is InPlaceOnly';
    case 'podsMustNotOverlap':
      return (
        "the Deployment's own strategy is Recreate, and Stayput cannot keep a new pod from starting " +
        'while an old one terminates (if that is safe, use the strategy Recreate)'
      );
  }
}

function describeChanges(changes: Change[]): string {
  let text = descriptions.get(changes);
  if (text === undefined) {
    text = distinctList(changes.map(describeDifference));
    descriptions.set(changes, text);
  }
  return text;
}

function describeRemoval({ container, resource, side }: RemovedResource): string {
  return `the ${resource} ${side === 'limits' ? 'limit' : 'request'} of ${container} would be removed`;
}

function distinctList(items: string[]): string {
  return listOf([...new Set(items)], 8, '; ');
}
