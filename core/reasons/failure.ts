import { formatDuration } from '../api/duration.js';
import { KEYS } from '../api/keys.js';
import { type Target, nameOf } from '../api/target.js';
import { listOf } from '../api/text.js';
import type { Verb } from '../progress/reconcile-result.js';
import { type PodFailure, describePodFailure } from './pod.js';
import {
  type PredecessorState,
  type WaitReason,
  describePredecessor,
  describeWait,
} from './wait.js';
import { type WorkloadWrite, describeWorkloadWrite } from './workload-write.js';

/** What someone else did to a held workload. */
export type Tampering =
  | { kind: 'holdDamaged'; damage: string }
  | { kind: 'holdRemoved' }
  | { kind: 'holdLifted' }
  | { kind: 'guardLifted' }
  | { kind: 'holdReplaced' }
  | { kind: 'templateChanged' };

/** Why a run cannot go on. */
export type FailureReason =
  | { kind: 'pods'; failed: { pod: string; failure: PodFailure }[] }
  | { kind: 'timedOut'; timeout: number; wait: WaitReason }
  /** `manager` is the field manager that did it, if that is known. */
  | { kind: 'tampering'; target: Target; tampering: Tampering; manager?: string }
  | { kind: 'predecessor'; workload: string; state: PredecessorState }
  | { kind: 'workflowReset' }
  | { kind: 'podWriteRejected'; verb: Verb; pod: string; message: string }
  | { kind: 'workloadWriteRejected'; write: WorkloadWrite; message: string }
  /** A check of pins or claims refused an eviction. */
  | { kind: 'refused'; message: string };

export function describeFailure(reason: FailureReason): string {
  switch (reason.kind) {
    case 'pods': {
      const each = reason.failed.map(({ pod, failure }) => `${pod} ${describePodFailure(failure)}`);
      return listOf(each, 2, '; ');
    }
    case 'timedOut':
      return `waited ${formatDuration(reason.timeout)} for ${describeWait(reason.wait)}`;
    case 'tampering':
      return `${reason.manager ?? 'Someone'} ${describeTampering(reason.tampering)} of ${nameOf(reason.target)}, and Stayput does not fight over it`;
    case 'predecessor':
      return `it comes after ${describePredecessor(reason.workload, reason.state)}`;
    case 'workflowReset':
      return 'the workflow was reset, and the hold now goes the other way';
    case 'podWriteRejected':
      return `the API server refused to ${reason.verb} ${reason.pod}: ${reason.message}`;
    case 'workloadWriteRejected':
      return `the API server refused this: ${describeWorkloadWrite(reason.write)}: ${reason.message}`;
    case 'refused':
      return reason.message;
  }
}

function describeTampering(tampering: Tampering): string {
  switch (tampering.kind) {
    case 'holdDamaged':
      return `damaged the annotation ${KEYS.hold} (${tampering.damage})`;
    case 'holdRemoved':
      return `removed the annotation ${KEYS.hold}`;
    case 'holdLifted':
      return 'lifted the hold';
    case 'guardLifted':
      return 'lifted the guard';
    case 'holdReplaced':
      return 'replaced the hold';
    case 'templateChanged':
      return 'changed the template';
  }
}
