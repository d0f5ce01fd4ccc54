import type { Progress } from '../api/progress.js';
import type { MethodKind } from '../api/status.js';
import type { DesiredState } from './desired-state.js';
import type { HookCall } from './hook-calls.js';
import type { StatusDelta } from './status-delta.js';

/**
 * The writes to a pod. The first four update it: `retire` removes a Deployment's pod through its
 * ReplicaSet. The others look after its config files, readiness gate, record and reservations.
 */
export type Verb =
  | 'patch'
  | 'resize'
  | 'evict'
  | 'retire'
  | 'refresh'
  | 'closeGate'
  | 'openGate'
  | 'renew'
  | 'settle'
  | 'nudge';

/** One write to one pod. */
export interface PodAction {
  verb: Verb;
  slot: string;
  pod: string;
  uid: string;
  /** For a drain that takes no time: the same activity makes this write too. */
  followedBy?: Verb;
  /** The pod's fencing token. The write is skipped once the pod has another. */
  stamp: string;
  /** For verbs that update the pod. */
  method?: MethodKind;
  why?: string;
  /** Set when the pod is recreated because this node ignored its patch. */
  unresponsiveNode?: string;
}

/** What to do next about the pods. */
export type Decision =
  | { kind: 'writePods'; actions: PodAction[]; summary: string }
  | { kind: 'hooks'; calls: HookCall[] }
  /**
   * `blocked`: no pod is being updated. `until`: when to look again if nothing changes.
   * `external`: the new template is not the cause of the wait. `opensAt`: it waits for a window.
   */
  | {
      kind: 'wait';
      why: string;
      blocked: boolean;
      until?: number;
      external?: boolean;
      opensAt?: number;
      /** It waits before the first hand-over. */
      needsAdvance?: boolean;
      /** It may last for days, and no pod is being updated meanwhile. */
      openEnded?: boolean;
    }
  /** Every pod up to the partition is updated. */
  | { kind: 'reached' }
  | { kind: 'workloadDeleted' }
  /** `external`: the cause is someone else's change or an older fault, so no rollback starts by itself. */
  | { kind: 'failed'; why: string; external?: boolean; mayPass?: boolean };

/** What the workflow shows while an activity waits for room. That ends soon after either changes. */
export interface Waiting {
  why: string;
  /** A digest of the pods' states. */
  news: number;
}

/** The writes that will follow a wait for pods. */
export interface UpNext {
  actions: PodAction[];
  summary: string;
  news: number;
}

/** A write to the workload or its ReplicaSets. */
export interface WorkloadAction {
  kind: 'writeWorkload';
  /** The activity that makes the write. */
  name: 'fence' | 'park' | 'unpark' | 'balance' | 'handBack' | 'takeTurn';
  summary: string;
  /** Identifies the workload as the planner saw it. The write is skipped once that has changed. */
  basis: string;
  /** Tells this write from any other. */
  id: string;
}

/** What an activity tells the workflow after it has read or written the cluster. */
export interface ReconcileResult {
  next: Decision | WorkloadAction;
  upNext?: UpNext;
  /** The UIDs of the pods whose update this activity has begun or carried on. */
  updated?: string[];
  /** These three are absent while the workload cannot be seen. */
  report?: StatusDelta;
  total?: number;
  held?: boolean;
  /** The hold's copy of the run's progress, if that is later than the workflow's own. */
  laterProgress?: Progress;
  /** The cause of a stall that may pass has gone. */
  recovered?: boolean;
  versions: DesiredState['versions'];
  blockedSince?: number;
  /** The keys of hooks whose outcome no longer matters. */
  spentHooks: string[];
  cooldown?: DesiredState['cooldown'];
  /** The writes in `DesiredState.unconfirmed` can no longer take effect. */
  confirmed?: boolean;
}

/** The type of a pod activity's failure when it wrote nothing. Its detail is the usual result. */
export const NOT_DONE = 'NotDone';

/** The type of an activity's failure when a `--local` command such as `status` ended before it began. */
export const NOT_DRIVEN = 'NotDriven';
