import { formatDuration } from '../api/duration.js';
import { KEYS } from '../api/keys.js';
import type { HookStage } from '../api/status.js';
import { type Target, commandLineName } from '../api/target.js';
import type { StartProblem } from '../objects/pod.js';
import {
  type MethodReason,
  type RecreationBan,
  describeMethodReason,
  describeRecreationBan,
} from './method.js';

/** Why a pod is down. */
export type PodProblem =
  | StartProblem
  | { kind: 'pinned'; problem: StartProblem; node: string; target: Target; pod: string }
  | { kind: 'nodeNotReady'; node: string }
  | { kind: 'terminating' }
  | { kind: 'terminatingBeforeRollout' }
  | { kind: 'missing'; creationFailure?: string }
  | { kind: 'minReady'; minReady: number }
  | { kind: 'restarting' }
  | { kind: 'notReady' };

export interface Downgrade {
  container: string;
  from: string;
  to: string;
  /** The version that changed the format of the data. */
  below: string;
}

/** What one pod is waited for. */
export type PodWait =
  | { kind: 'ready'; problem?: PodProblem }
  | { kind: 'minReady'; minReady: number }
  | { kind: 'restartUnconfirmed' }
  | { kind: 'resize' }
  | { kind: 'hooks'; stage: HookStage }
  | { kind: 'freshFiles' }
  | { kind: 'leaveServices' }
  | { kind: 'drain'; duration: string }
  | { kind: 'terminatingBeforeRollout' }
  | { kind: 'creation'; creationFailure: string };

/** Why a pod's update has failed. */
export type PodFailure =
  | { kind: 'goesBack' }
  | ({ kind: 'downgrade' } & Downgrade)
  | { kind: 'cannotPull'; container: string; image?: string; reason: string }
  | { kind: 'crashing'; container: string; image?: string; exitCode?: number }
  | { kind: 'notRestarted' | 'notReady'; timeout: number; problem?: PodProblem }
  | { kind: 'stillTerminating'; node?: string; timeout: number }
  | { kind: 'wrongNode'; node: string; pinnedTo: string }
  | { kind: 'hook'; message: string }
  | { kind: 'successor'; failure: PodFailure }
  | { kind: 'damagedRecord'; damage: string }
  | { kind: 'recreationBanned'; reason: MethodReason; ban: RecreationBan };

/** Why a run leaves a pod alone. */
export type SkipReason =
  | { kind: 'listedInSkip' }
  | { kind: 'belowPartition' }
  | { kind: 'nodeNotReady' }
  | { kind: 'nodeDoesNotFit' }
  | { kind: 'notRequested' }
  | { kind: 'otherTemplate' }
  | { kind: 'releasing' }
  | { kind: 'terminatingBeforeRollout' };

/** Follows the pod's name. */
export function describePodProblem(problem: PodProblem): string {
  switch (problem.kind) {
    case 'unschedulable':
      return `cannot be scheduled: ${problem.message}`;
    case 'containerWaiting':
      return `has ${problem.container} in ${problem.reason}`;
    case 'pinned': {
      const unpin = `stayput unpin ${commandLineName(problem.target)} ${problem.pod}`;
      return `is pinned to node ${problem.node} and ${describePodProblem(problem.problem)} Make room there, or: ${unpin}`;
    }
    case 'nodeNotReady':
      return `is on node ${problem.node}, which is not ready`;
    case 'terminating':
      return 'is terminating';
    case 'terminatingBeforeRollout':
      return 'has been terminating since before the rollout';
    case 'missing':
      return problem.creationFailure
        ? `cannot be created: ${problem.creationFailure}`
        : 'is missing';
    case 'minReady':
      return `has not been ready for ${formatDuration(problem.minReady)} yet`;
    case 'restarting':
      return 'is restarting';
    case 'notReady':
      return 'is not ready';
  }
}

/** Follows "waiting for" and the pod's name. */
export function describePodWait(wait: PodWait): string {
  switch (wait.kind) {
    case 'ready':
      return withProblem('to be ready', wait.problem);
    case 'minReady':
      return `to stay ready for ${formatDuration(wait.minReady)}`;
    case 'restartUnconfirmed':
      return 'to keep running, since its digest cannot show that it is the new container';
    case 'resize':
      return 'to be resized';
    case 'hooks':
      return `to pass its ${wait.stage} hooks`;
    case 'freshFiles':
      return 'to get its new config files';
    case 'leaveServices':
      return 'to leave its Services';
    case 'drain':
      return `to drain for ${wait.duration}`;
    case 'terminatingBeforeRollout':
      return 'to go, as it was terminating before the rollout began';
    case 'creation':
      return `to be created; its controller says: ${wait.creationFailure}`;
  }
}

/** Follows the pod's name. */
export function describePodFailure(failure: PodFailure): string {
  switch (failure.kind) {
    case 'goesBack':
      return 'would go back to an earlier template, and rollback is Never';
    case 'downgrade':
      return `would go from ${failure.from} down to ${failure.to}, and nothing below ${failure.below} can read its data (if it has none, set noDowngradeBelow: {})`;
    case 'cannotPull':
      return `cannot pull ${failure.image} for ${failure.container} (${failure.reason})`;
    case 'crashing':
      return `has ${failure.container} crashing on ${failure.image} (exit code ${failure.exitCode ?? 'unknown'})`;
    case 'notRestarted':
      return withProblem(
        `has not restarted after ${formatDuration(failure.timeout)}`,
        failure.problem,
      );
    case 'notReady':
      return withProblem(`is not ready after ${formatDuration(failure.timeout)}`, failure.problem);
    case 'stillTerminating':
      return `is still terminating on node ${failure.node}, ${formatDuration(failure.timeout)} late`;
    case 'wrongNode':
      return `came back on node ${failure.node}, although it is pinned to ${failure.pinnedTo}`;
    case 'hook':
      return failure.message;
    case 'successor':
      return `has a successor that ${describePodFailure(failure.failure)}`;
    case 'damagedRecord':
      return `has a damaged annotation ${KEYS.record} (${failure.damage}), so its last update cannot be checked`;
    case 'recreationBanned':
      return `needs recreation (${describeMethodReason(failure.reason)}), but ${describeRecreationBan(failure.ban)}`;
  }
}

export function describeSkipReason(reason: SkipReason): string {
  switch (reason.kind) {
    case 'listedInSkip':
      return 'listed in skip';
    case 'belowPartition':
      return "below the workload's own partition";
    case 'nodeNotReady':
      return 'its node is not ready, and is updated when it returns';
    case 'nodeDoesNotFit':
      return 'the last good template does not run on its node';
    case 'notRequested':
      return 'not asked for';
    case 'otherTemplate':
      return 'runs neither template';
    case 'releasing':
      return 'left as it is';
    case 'terminatingBeforeRollout':
      return 'it was terminating before the rollout began, and still is';
  }
}

function withProblem(text: string, problem: PodProblem | undefined): string {
  return problem ? `${text}; it ${describePodProblem(problem)}` : text;
}
