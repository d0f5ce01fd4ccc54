import type { ServerInfo } from '../kube/features.js';
import type { DisruptionBudget, Pod, Template } from '../kube/objects.js';
import type { Amount } from '../progress/steps.js';
import type { Hold } from '../stored/hold.js';
import type { Admitted } from '../update/method.js';
import type { PodObservation } from '../update/pod-observation.js';

export interface NodeInfo {
  labels: Record<string, string>;
  ready: boolean;
  cordoned: boolean;
  /** The minor version of its kubelet. */
  kubelet?: number;
}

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
  excluded?: string;
  /** Why the pod can only be retired, with its successor made elsewhere. */
  retires?: string;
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
  noRecreation?: string;
  /** What the controller has yet to catch up with. */
  lagging?: string;
}

/** Everything that a decision rests on, at one moment. */
export interface World extends Layout {
  now: number;
  hold?: Hold;
  /** What pods are moved to: the new template, or in a rollback the last good one. */
  target: { key: string; template: Template; admitted: Admitted };
  templates: Map<string, Template>;
  injectorLabels: string[];
  minReadySeconds: number;
  server?: ServerInfo;
  nodes: Map<string, NodeInfo>;
  budgets: DisruptionBudget[];
  seen: (pod: Pod) => PodObservation;
  /** Pod name to node. */
  pins: Record<string, string>;
  /** By `actedKey`, for overdue pods: whether Events show that the node acted on the patch. */
  acted: Map<string, boolean>;
  /** What other workloads of the group must do first, and whether they have deadlines of their own. */
  peers?: { why: string; moving: boolean };
}
