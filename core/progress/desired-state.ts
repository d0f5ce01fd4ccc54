import type { Options, PinPolicy } from '../api/spec.js';
import type { MethodKind } from '../api/status.js';
import type { Target } from '../api/target.js';
import type { Lineage } from '../stored/hold.js';
import type { Purpose } from './purpose.js';
import type { StatusDelta } from './status-delta.js';
import type { Amount } from './steps.js';

/**
 * - `move`: update pods up to the partition.
 * - `end`: the same, then wait for every pod and hand the workload back.
 * - `rest`: let pods in flight finish, and start no other.
 * - `stall`: disrupt nothing.
 */
export type Mode = 'move' | 'end' | 'rest' | 'stall';

export type HookStage = 'beforeUpdate' | 'afterReady';
export type HookState = 'running' | 'passed' | { failed: string };

export function hookKey(stage: HookStage, uid: string): string {
  return `${stage}/${uid}`;
}

/** All that the workflow adds to what the cluster knows. */
export interface DesiredState {
  target: Target;
  purpose: Purpose;
  options: Options;
  rollout: string;
  /** The run that this one continues. */
  previousRun?: string;
  lineage: Lineage;
  /** The key of the template that the workload should have. */
  template: string;
  /** Tells a hand-back from a hold that someone has removed. Runs begun by release 0.1 lack it. */
  request?: {
    /** The key of the template that was asked for. */
    template: string;
    /** The strategies that the workload may be handed back with. */
    strategies: object[];
  };
  pin: PinPolicy;
  mode: Mode;
  rollingBack: boolean;
  /** The partitions reached or being reached. The largest counts. */
  partitions: Amount[];
  retriedAt: number;
  /** Since when nothing has been able to move. */
  blockedSince?: number;
  /** A write was turned down for now. */
  cooldown?: { until: number; why: string };
  hooks: Record<string, HookState>;
  /** Nodes that accepted a patch and never acted on it. */
  deafNodes: string[];
  /** Slots whose pod was evicted and whose successor is not ready yet. */
  vacated: string[];
  /** Pods for which an activity ended with no answer. It may still be alive somewhere. */
  unconfirmed: string[];
  /** No decision may rest on anything older than these resource versions. */
  versions: { workload?: string; pods?: string; revisions?: string };
}

export type Verb =
  'patch' | 'resize' | 'evict' | 'retire' | 'closeGate' | 'openGate' | 'renew' | 'settle' | 'nudge';

/** One write to one pod. It is void once the pod's stamp has changed. */
export interface PodAction {
  verb: Verb;
  slot: string;
  pod: string;
  uid: string;
  stamp: string;
  /** For verbs that update the pod. */
  method?: MethodKind;
  why?: string;
  /** The node that never acted, when this is the fallback. */
  deafNode?: string;
}

export interface HookCall {
  stage: HookStage;
  pod: string;
  uid: string;
  node: string;
  ip: string;
}

export type Decision =
  | { kind: 'act'; actions: PodAction[]; summary: string }
  | { kind: 'hooks'; calls: HookCall[] }
  /**
   * `blocked`: nothing is in flight. `until`: when to look again if nothing changes.
   * `foreign`: what it waits for is not the new template's doing.
   */
  | { kind: 'wait'; why: string; blocked: boolean; until?: number; foreign?: boolean }
  | { kind: 'reached' }
  /** `foreign`: the cause is someone else's change or an older fault, so no rollback starts by itself. */
  | { kind: 'failed'; why: string; foreign?: boolean };

/** A write to the workload or its ReplicaSets. It is void once the workload has changed. */
export interface WorkloadAction {
  kind: 'chore';
  name: 'fence' | 'park' | 'unpark' | 'balance' | 'handBack' | 'takeTurn';
  summary: string;
  basis: string;
}

/** What an activity tells the workflow. */
export interface ReconcileResult {
  next: Decision | WorkloadAction;
  /** These three are absent while the workload cannot be seen. */
  report?: StatusDelta;
  total?: number;
  held?: boolean;
  /** The hold says so, which a workflow that was reset to an earlier point may not know. */
  rollingBack: boolean;
  versions: DesiredState['versions'];
  blockedSince?: number;
  /** The keys of hooks whose outcome no longer matters. */
  spentHooks: string[];
  cooldown?: DesiredState['cooldown'];
  /** The goal's unconfirmed writes can no longer land. */
  confirmed?: boolean;
}
