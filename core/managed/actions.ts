import type { Run } from '../api/run.js';
import type { Memo } from '../api/status.js';
import type { MembersResource } from '../disruption/role.js';
import type { ApiRequest } from '../holders/api-request.js';
import type { PinRecords } from '../nodes/pins.js';
import type { KubeObject, Pod } from '../objects/objects.js';
import type { ObjectStatus } from '../objects/rollout-object.js';
import type { WorkerStart } from '../progress/run-start.js';
import type { DisruptionMark } from '../stored/disruption-mark.js';
import type { GuardWrite } from './guard-step.js';

/** A run that a worker starts by itself: a rollout, a repair, a `replace` or a `release`. */
export interface NewRun {
  type: 'rollout' | 'replace' | 'release';
  /** The workflow's argument, without its target. */
  request: object;
  byWorker: WorkerStart;
  memo: Memo & { trigger: string };
  /** For the log. */
  why: string;
}

export type Effect =
  | { kind: 'openGates'; pods: Pod[] }
  | { kind: 'heal'; request: ApiRequest }
  | { kind: 'markSurplus'; mark: Pod[]; unmark: Pod[] }
  | { kind: 'wakeController' }
  /** Writes the workload's own status, for a controller that the guard has turned down. */
  | { kind: 'reportStatus'; status: object }
  | { kind: 'changeGuard'; step: GuardWrite }
  | { kind: 'removeTemporaryGuard' }
  /** Lets the controller of a workload whose guard was lifted go on from where a run stopped. */
  | { kind: 'tidy' }
  /** Removes Stayput's annotations from a workload with OnDelete that is no longer managed. */
  | { kind: 'removeMarks' }
  /** Forgets that a template was rolled back, since the workload has had another. */
  | { kind: 'forgetRejection' }
  | { kind: 'warn'; reason: string; message: string }
  | { kind: 'recordPins'; records: PinRecords }
  | { kind: 'grantPinRole' }
  /** Makes the Role and RoleBinding that send the workload's evictions to the webhook. */
  | { kind: 'markMembers'; objects: Record<MembersResource, object> }
  | { kind: 'unmarkMembers' }
  | { kind: 'expireMark'; pod: Pod; change: DisruptionMark }
  | { kind: 'startDisruption' }
  | { kind: 'describeRun' }
  | { kind: 'retrySilentWait' }
  | { kind: 'startRun'; run: NewRun }
  | { kind: 'supersede'; run: Run; why: string }
  /** Has the open run read the workload's options and strategy again. */
  | { kind: 'reconfigure'; run: Run }
  | { kind: 'giveUpReplacing'; pod: Pod; why: string }
  | { kind: 'deliverSignal' }
  /** Creates the Rollout object, or makes it this workload's and this installation's. */
  | { kind: 'claimObject' }
  | { kind: 'writeStatus'; status: Partial<ObjectStatus> }
  | { kind: 'deleteObject' };

/** When an effect is carried out. Decisions keep no timers, and say with these what to wait for. */
export interface Timing {
  /** What it was decided on. On the same basis it is repeated only after a growing delay. */
  basis?: string;
  /** That delay, at first. Default: a second. */
  repeatAfterMs?: number;
  /** For how long every decision must have called for it. */
  afterMs?: number;
  notBefore?: number;
  /** It could do harm if an informer lags, so it is decided again on a fresh read. */
  confirm?: boolean;
  /** It calls Temporal or depends on Temporal's answer, so it follows a fresh one. */
  needsTemporal?: boolean;
}

export type Action = Effect & Timing;

/** On another basis it counts as another action, whose `afterMs` begins anew. */
export const ONCE: Timing = { repeatAfterMs: Infinity };
export const DESCRIBE_RUN: Action = {
  kind: 'describeRun',
  needsTemporal: true,
  repeatAfterMs: 100,
};

/** An Event and a line in the log, once for as long as the problem lasts. */
export function warning(reason: string, message: string): Action {
  return { kind: 'warn', reason, message, basis: message, ...ONCE };
}

export function versionsOf(objects: (KubeObject | undefined)[]): string {
  return objects.map((object) => object?.metadata.resourceVersion).join();
}
