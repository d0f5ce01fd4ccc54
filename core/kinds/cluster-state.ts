import type { Member } from '../api/status.js';
import type { Kind } from '../api/target.js';
import type { ServerInfo } from '../objects/features.js';
import type {
  DisruptionBudget,
  KubeObject,
  Node,
  ObservedWorkload,
  Pod,
  Service,
  Workload,
} from '../objects/objects.js';
import type { PodObservation } from '../update/pod-observation.js';

export interface NodeInfo {
  labels: Record<string, string>;
  ready: boolean;
  cordoned: boolean;
  taints?: NonNullable<Node['spec']>['taints'];
  /** The minor version of its kubelet. */
  kubelet?: number;
}

export type Lease = KubeObject & { spec?: { holderIdentity?: string } };

/** Everything that the planner reads of the cluster, at one moment. */
export interface ClusterState<W extends Workload = Workload> extends ObservedWorkload<W> {
  now: number;
  pods: Pod[];
  /** ControllerRevisions, or a Deployment's ReplicaSets. */
  revisions: KubeObject[];
  nodes: Map<string, NodeInfo>;
  budgets: DisruptionBudget[];
  traffic?: Traffic;
  server?: ServerInfo;
  /** What this worker has learned from watching the pod. */
  observationOf: (pod: Pod) => PodObservation;
  /**
   * By `patchKey`, for pods past their deadline: whether Events show that the kubelet acted on the
   * patch.
   */
  actedOnPatch: Map<string, boolean>;
  /** From the controller's Events: why it cannot create a pod. */
  creationFailure?: string;
  /** Pod name to node. Read only under Required pins. */
  pins?: Record<string, string>;
  /** The namespace's workloads. Read only for a workload in a group, or with the option `after`. */
  neighbours?: Neighbour[];
  /** What the pods have told the present activity. */
  answers?: Answers;
  /** The Lease of its group. */
  lease?: Lease;
}

export interface Traffic {
  /** The Services that select the pod. Undefined if the worker may not read them. */
  servicesOf(pod: Pod): Service[] | undefined;
  sendsToOthers(service: Service, pod: Pod): boolean;
  /** When the EndpointSlices last sent traffic to the pod: Infinity while they do, 0 if unknown. */
  servedUntil(pod: Pod): number;
}

export interface Neighbour extends ObservedWorkload {
  kind: Kind;
}

export interface Answers {
  /** When the last of them came. */
  at: number;
  /** By the pod's UID. Empty without the option `leader`. */
  members: Map<string, Member>;
  /** For the pod that is to go down next. */
  precondition?: { uid: string; failure?: string };
}

/** A node with the fields that decide which pods it takes. */
export function asNode(name: string, { labels, taints }: NodeInfo): Node {
  return { metadata: { name, labels }, spec: { taints } } as Node;
}
