import type { Amount } from '../api/steps.js';
import type { Pod } from '../objects/objects.js';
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
  /** Absent while the slot's pod is missing, terminating or terminated. */
  pod?: Pod;
  /** The slot's pod, if it is terminating or has terminated. */
  leaving?: Pod;
  /** The key of the template that the pod runs or, with no pod, will come back on. */
  runs?: string;
  /** Whether the pod's labels tell the controller that it runs the target template. */
  labelled: boolean;
  /** Why the workload itself leaves this slot out. */
  skipReason?: SkipReason;
  /** Set if the pod cannot be patched or evicted, but only replaced by one in another ReplicaSet. */
  surgeReason?: SurgeReason;
  /** Set if the controller starts the new pod beside the old one. `pod` is absent until it has. */
  successor?: { pod?: Pod };
  /**
   * The pod serves only its own node. If that node is down and the pod is skipped, it uses no
   * budget.
   */
  perNode?: boolean;
}

/** A workload's slots and rules, in terms that are the same for every kind. */
export interface Layout {
  /** How many pods there should be. A surge adds slots beyond it. */
  size: number;
  slots: Slot[];
  /** Pods that are terminating and belong to no slot. */
  departing: Pod[];
  /** A StatefulSet's pods beyond its replicas, which are members of its system until they go. */
  surplus?: Slot[];
  /** The labels that mark a pod as running the target. */
  labels: Record<string, string | null>;
  maxUnavailable: Amount;
  /** New pods are created before old ones go, so the workload's own budget may be 0. */
  surges?: boolean;
  /** Stayput sizes each ReplicaSet itself, and so can make pods of any template. */
  scalesReplicaSets?: boolean;
  /** Its owner has paused it, so no pod is started. */
  paused?: boolean;
  /** How many pods a Deployment may have beyond its replicas. */
  surge?: number;
  /** The controller's own reason why it cannot create a pod. */
  creationFailure?: string;
  /** No pod is created while a lower one is down. */
  ordered?: boolean;
  /** Its own rolling update finishes although a pod is on a node that is not ready. */
  givesUpDeadNodes?: boolean;
  /** Why no pod may be recreated. */
  recreationBan?: RecreationBan;
  /** Set while the controller has yet to catch up with the spec. */
  controllerLag?: WaitReason;
}
