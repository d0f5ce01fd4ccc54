import type { MethodKind } from '../api/status.js';
import type { DesiredState } from './desired-state.js';
import type { HookCall } from './hook-calls.js';
import type { StatusDelta } from './status-delta.js';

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
