import type { Slot } from '../kinds/layout.js';
import type { Pod } from '../objects/objects.js';
import type { HookCall } from '../progress/hook-calls.js';
import type { Verb, WorkloadAction } from '../progress/reconcile-result.js';
import type { FailureReason } from '../reasons/failure.js';
import type { WaitReason } from '../reasons/wait.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { OutdatedSlot } from './slot-state.js';

export interface PodWrite {
  verb: Verb;
  followedBy?: Verb;
  slot: Slot;
  pod: Pod;
  /** Present if the write is part of the pod's update, and absent if it is maintenance. */
  outdated?: OutdatedSlot;
}

/**
 * What the planner decides. `result.ts` turns it into the text and payload that the workflow gets.
 */
export type PlannerDecision =
  | { kind: 'writePods'; writes: PodWrite[] }
  | { kind: 'writeWorkload'; name: WorkloadAction['name']; write: WorkloadWrite }
  | { kind: 'hooks'; calls: HookCall[] }
  | {
      kind: 'wait';
      reason: WaitReason;
      /** Nothing with a deadline of its own is under way, so the run's timeout applies. */
      blocked: boolean;
      until?: number;
      /** The new template is not the cause. */
      external?: boolean;
    }
  | { kind: 'reached' }
  /** `external`: the new template is not the cause, so no rollback starts by itself. */
  | { kind: 'failed'; reason: FailureReason; external?: boolean };
