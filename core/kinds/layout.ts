import type { Pod } from '../kube/objects.js';
import type { Amount } from '../progress/steps.js';
import type { RecreationBan, SurgeReason } from '../reasons/method.js';
import type { SkipReason } from '../reasons/pod.js';
import type { WaitReason } from '../reasons/wait.js';

/** A place for one pod: an ordinal, a node or a replica. */
export interface Slot {
  id: string;
  /** Its pod's name, or a description while it has none. */
  name: string;
  ordinal?: number;
  node?: string;
  /** Absent while the slot's pod is missing or leaving. */
  pod?: Pod;
  leaving?: Pod;
  /** The key of the template that the pod runs or, with no pod, will come back on. */
  runs?: string;
  /** The pod's labels tell the controller that it runs the target. */
  labelled: boolean;
  /** Why the workload itself leaves this slot out. */
  excluded?: SkipReason;
  /** Why the pod can only be retired, with its successor made elsewhere. */
  retires?: SurgeReason;
  /** No other pod stands in for this one, so once skipped on a dead node it uses no budget. */
  alone?: boolean;
}

/** What an adapter makes of a workload. */
export interface Layout {
  /** How many pods there should be. A surge adds slots beyond it. */
  size: number;
  slots: Slot[];
  /** Pods that are going away and belong to no slot. */
  departing: Pod[];
  /** The labels that mark a pod as running the target. */
  labels: Record<string, string | null>;
  maxUnavailable: Amount;
  /** Successors are made first, so the workload's own budget may be 0. */
  surges?: boolean;
  /** How many pods a Deployment may have beyond its replicas. */
  surge?: number;
  /** The controller's own reason why it cannot create a pod. */
  creationFailure?: string;
  /** No pod is created while a lower one is down. */
  ordered?: boolean;
  /** Why no pod may be recreated. */
  recreationBan?: RecreationBan;
  /** What the controller has yet to catch up with. */
  lagging?: WaitReason;
}
