import type { Options } from '../api/spec.js';
import type { Kind } from '../api/target.js';
import type {
  KubeObject,
  Node,
  ObservedWorkload,
  Pod,
  PodSpec,
  Template,
  Workload,
} from '../objects/objects.js';
import type { Resource } from '../objects/paths.js';
import type { ClusterState } from '../planner/cluster-state.js';
import type { PlannerOutput } from '../planner/plan-pods.js';
import type { PlannerInput } from '../planner/planner-input.js';
import type { WorkloadAction } from '../progress/reconcile-result.js';
import type { WaitReason } from '../reasons/wait.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { Hold } from '../stored/hold.js';
import type { Method } from '../update/method.js';
import type { Layout, Slot } from './layout.js';
import type { ObjectEdit } from './object-edit.js';

/** A template in the workload's history. */
export interface TemplateRevision {
  key: string;
  template: Template;
  number: number;
  /** The value of its pods' revision label. */
  label: string;
  createdAt: string;
}

export type RevisionHistory<W extends Workload> = Pick<
  ClusterState<W>,
  'workload' | 'guard' | 'revisions'
>;

/** One conditional write to the workload or to what it owns. */
export interface ApiRequest {
  /** The activity that makes it. */
  name: WorkloadAction['name'];
  write: WorkloadWrite;
  method: 'POST' | 'PATCH' | 'DELETE';
  path: string;
  /** An array is a JSON patch, and any other patch a merge patch. */
  body: object;
  /** The watch that will show the write, unless it is to the workload or a revision. */
  changes?: 'guard' | 'pods';
}

/** What an adapter has to know of the run in order to list the workload's slots. */
export interface LayoutTarget {
  /** The key of the template that pods are updated to. */
  key: string;
  hold?: Hold;
  /** The IDs of slots whose pod was evicted, and whose new pod is not ready yet. */
  vacated: string[];
}

/**
 * The pods get `annotations` first. Then `revision` gets `edit`, which makes its controller delete
 * them.
 */
export interface PodRemoval {
  pods: Pod[];
  annotations: Record<string, string>;
  revision: KubeObject;
  edit: ObjectEdit;
}

export interface HoldChanges {
  hold: Hold;
  /** The fields of the spec that keep the controller from replacing pods. */
  fields: Record<string, unknown>;
  /** A write that has to be made before the hold's own. */
  first?: ApiRequest;
}

/** Everything that differs between workload kinds. Adapters read and decide; they do no I/O. */
export interface Adapter<W extends Workload = Workload> {
  apiVersion: string;
  kind: Kind;
  resource: Resource;
  revisionResource: Resource;
  /** Stayput creates, patches and deletes its revisions, and they own its pods. */
  writesRevisions?: boolean;
  /** The service account of its controller, in kube-system. */
  controller: string;
  strategyField: 'updateStrategy' | 'strategy';
  /** Fields of the spec that the API server lets nobody change. */
  immutable: string[];
  /**
   * The immutable fields that Stayput changes by replacing the object around its pods, with their
   * defaults.
   */
  replaceableFields?: Record<string, unknown>;
  /**
   * Fields of the spec that belong to whoever operates the workload. A rollout never takes them
   * from a change.
   */
  operatorFields?: string[];
  /** Annotations that its controller writes on the workload. */
  controllerAnnotations?: string[];
  /** The kind of its revisions, where they and not the workload are the controller of its pods. */
  podOwner?: { apiVersion: string; kind: string };
  /**
   * Its pods keep their names, and it has a StatefulSet's `ordinals` and `volumeClaimTemplates`.
   * Pins and fresh volumes need this.
   */
  stableNames?: boolean;
  /** It has a number of replicas. */
  scales?: boolean;

  /** Its own strategy lets no pod be down, so it goes in place only with a `maxUnavailable`. */
  surgesByDefault?(observed: ObservedWorkload<W>): boolean;
  /** The ordinal of its first pod, if its pods have ordinals. */
  firstOrdinal?(workload: W): number;
  revisions(cluster: RevisionHistory<W>): TemplateRevision[];
  layout(cluster: ClusterState<W>, aim: LayoutTarget): Layout;
  /** The owner and labels that the controller gives a new pod. */
  podMetadata(cluster: ClusterState<W>): Pick<Pod['metadata'], 'labels' | 'ownerReferences'>;
  /** Its controller removes pods from nodes that the template no longer fits, even while held. */
  followsNodes?: boolean;
  /** What is worth knowing about a rollout that disrupts pods of this kind. */
  warnings?(hold: Hold): string[];
  /** The spec of a pod made from the template, with whatever the controller must add. */
  podSpec(workload: W, template: Template): PodSpec | undefined;

  /** Whether its status shows every pod ready, for its latest spec. */
  isFullyReady(workload: W): boolean;
  /** Whether its status counts a pod that does not have its latest template. */
  hasOutdatedPods(workload: W): boolean;
  /** Whether the spec still keeps the controller from replacing pods, as this hold set it. */
  isHeld(workload: W, hold: Hold): boolean;
  /** Whether the spec is as a hold leaves it, for a workload whose own strategy is `own`. */
  showsHold(workload: W, own: object): boolean;
  /** The path, within the spec, of the field that holds the controller. */
  holdField: string[];
  /** Whether its controller is replacing pods although the hold should keep it from that. */
  controllerHasTakenOver?(cluster: ClusterState<W>, hold: Hold): boolean;
  /** The live strategy without the hold's writes, where the owner can change it during a hold. */
  userStrategy?(workload: W, hold: Hold): object;
  /** Brings the workflow's copy of a hold up to date, for when its annotation has been lost. */
  withLaterWrites?(workload: W, copy: Hold): Hold;
  /**
   * What to write in order to hold the workload. `methods` tells what the pods would need under a
   * given hold.
   */
  hold(
    cluster: ClusterState<W>,
    hold: Hold,
    options: Options,
    methods: (hold: Hold) => Method[],
  ): HoldChanges;
  /** A write or a wait that must come before any pod is touched. */
  beforePods?(plan: PlannerOutput<W>, hold: Hold): ApiRequest | { wait: WaitReason } | undefined;
  /** How to remove as many of these pods as one write can, where eviction would bring them back. */
  removal?(input: PlannerInput<W>, pods: Pod[]): PodRemoval | undefined;
  /**
   * For a run that waits: a write after which a deleted pod comes back on the template that it ran.
   */
  park?(plan: PlannerOutput<W>, hold: Hold): ApiRequest | undefined;
  /** The slots whose pods the workload's own strategy would replace. */
  wouldReplace(cluster: ClusterState<W>, slots: Slot[], strategy: object): Slot[];
  /** What must be written, or waited for, before the hold can be lifted. */
  beforeHandBack(plan: PlannerOutput<W>, hold: Hold): ApiRequest | { wait: WaitReason } | undefined;
  /** The fields of the spec that lift the hold. */
  lift(strategy: object): Record<string, unknown>;
  /** A write that removes what a hold has left behind. */
  cleanUp?(cluster: ClusterState<W>): ApiRequest | undefined;
}

/** How a kind is held when the guard keeps its controller from replacing pods. */
export interface GuardedAdapter<W extends Workload = Workload> extends Adapter<W> {
  /** The update strategies that the guard is known to suit. Another might never replace a lost pod. */
  strategyTypes: string[];
  /** It has no replicas, and the guard could keep it from ever starting a pod. */
  wouldBeStuck?(workload: W): boolean;
  /** Whether the guard is keeping its controller from something that a rollout has to do. */
  isBehind(cluster: ClusterState<W>): boolean;
  /** Its status can count a pod as updated that is not, so only the pods tell. */
  statusHidesOldPods?: boolean;
  /** Whether its status leaves open that `surplusPods` finds any. */
  mayHaveSurplus?(workload: W): boolean;
  /** The pods that its controller has to delete for another reason than a new template. */
  surplusPods?(cluster: ClusterState<W>, nodes: Node[], allowRemoval: boolean): Pod[];
  /** The workload with the counts that its status would have, where the guard freezes that. */
  withTrueCounts?(history: RevisionHistory<W>): W;
  /** Whether its revisions leave open that `nextHealing` finds a write. */
  mayNeedHealing?(history: RevisionHistory<W>): boolean;
  /** A write that its controller would make for another reason than a new template, and may not. */
  nextHealing?(cluster: ClusterState<W>): ApiRequest | undefined;
  /** The writes after which its controller can go on by itself, from whatever a rollout left. */
  afterGuard?(cluster: ClusterState<W>): ApiRequest[];
}
