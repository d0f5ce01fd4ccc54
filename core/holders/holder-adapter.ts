import type { Options } from '../api/spec.js';
import type { LayoutTarget, RevisionHistory } from '../kinds/adapter.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { Layout, Slot } from '../kinds/layout.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { KubeObject, Node, Pod, Template, Workload } from '../objects/objects.js';
import type { WaitReason } from '../reasons/wait.js';
import type { Hold, SurgeStep } from '../stored/hold.js';
import type { Method } from '../update/method.js';
import type { ApiRequest } from './api-request.js';

/** What the planner has decided about the pods of a held workload. */
export interface HeldPlan<W extends Workload = Workload> {
  cluster: ClusterState<W>;
  hold: Hold;
  layout: Layout;
  /** The template that pods are moved to. */
  target: { key: string; template: Template };
  /** Every template that a pod may run, by key. */
  templates: Map<string, Template>;
  /** The slots that are updated next, and whether their pods are recreated for that. */
  batch: { slot: Slot; recreates: boolean; disrupts: boolean; alreadyDown: boolean }[];
  /** For working the hold out again. */
  draft: HoldDraft;
  step: SurgeStep;
  /** How many pods may be down. It is 0 if a PodDisruptionBudget needs every pod. */
  maxUnavailable: number;
  /** False for `release`. */
  changesTemplate: boolean;
  /** The run is moving pods, and nothing keeps it from starting another. */
  startsPods: boolean;
  /** No pod is left to update. */
  isHandingBack: boolean;
}

export interface DueStatus {
  status: object;
  notBefore?: number;
}

/** A write to make, or something to wait for. */
export type Prerequisite = ApiRequest | { wait: WaitReason };

/** A hold that still lacks what depends on the workload's kind. */
export interface HoldDraft {
  hold: Hold;
  options: Options;
  /** What the outdated pods would need under a given hold. */
  methodsUnder(hold: Hold): Method[];
}

export interface HoldChanges {
  hold: Hold;
  /** The fields of the spec that are written together with the change. */
  fields: Record<string, unknown>;
  /** A write that has to be made before the hold's own. */
  first?: ApiRequest;
}

/** The pods get `annotations` first. Then `revision` gets `edit`, and its controller deletes them. */
export interface PodRemoval {
  pods: Pod[];
  annotations: Record<string, string>;
  revision: KubeObject;
  edit: ObjectEdit;
}

/** How one holder holds one kind of workload, in the order of a rollout. It does no I/O. */
export interface HolderAdapter<W extends Workload = Workload> {
  /** The kind's own two, corrected for what the holder does to the workload's status. */
  layout(cluster: ClusterState<W>, target: LayoutTarget): Layout;
  wouldReplace(cluster: ClusterState<W>, slots: Slot[], strategy: object): Slot[];
  /** The workload's strategy without what the hold has written to it. */
  ownStrategy(workload: W, hold: Hold): object;
  /** What is worth knowing about a rollout that disrupts pods. */
  warnings?(hold: Hold): string[];

  hold(cluster: ClusterState<W>, draft: HoldDraft): HoldChanges;
  /** What must come before any pod is touched. */
  beforePods?(plan: HeldPlan<W>): Prerequisite | undefined;
  /** How to remove as many of these pods as one write can, where eviction would bring them back. */
  removal?(cluster: ClusterState<W>, pods: Pod[]): PodRemoval | undefined;
  /** For a run that waits: a write after which a lost pod comes back on the template that it ran. */
  park?(plan: HeldPlan<W>): ApiRequest | undefined;
  beforeHandBack?(plan: HeldPlan<W>): Prerequisite | undefined;
  /** A write that removes what the hold has left behind. */
  afterHandBack?(cluster: ClusterState<W>): ApiRequest | undefined;
}

/** Holds with a field of the workload's spec, which Helm or kubectl can write too. */
export interface SpecAdapter<W extends Workload = Workload> extends HolderAdapter<W> {
  /** The field that holds the controller, and the value that does it. */
  lock: { field: string; value: unknown };
  /** Whether the spec still keeps the controller from replacing pods, as this hold set it. */
  isHeld(workload: W, hold: Hold): boolean;
  /** Whether the spec is as a hold leaves it, for a workload whose own strategy is `own`. */
  showsHold(workload: W, own: object): boolean;
  /** Brings the workflow's copy of a hold up to date, for when its annotation has been lost. */
  withLaterWrites?(workload: W, copy: Hold): Hold;
}

/** Holds with the guard, and stands in for a controller that the guard has turned down. */
export interface GuardAdapter<W extends Workload = Workload> extends HolderAdapter<W> {
  /** The update strategies that the guard is known to suit. Another might never replace a lost pod. */
  strategyTypes: string[];
  /** It has no replicas, and the guard could keep it from ever starting a pod. */
  wouldBeStuck?(workload: W): boolean;
  /** Its controller starts new pods beside the old ones, whatever the step, and the guard lets it. */
  surgesAhead?(workload: W): boolean;
  /** Whether the guard is keeping its controller from something that a rollout has to do. */
  isBehind(cluster: ClusterState<W>): boolean;
  /** Whether its controller is replacing pods although the guard should keep it from that. */
  controllerHasTakenOver?(cluster: ClusterState<W>, hold: Hold): boolean;
  /** Its status can count a pod as updated that is not, so only the pods tell. */
  statusHidesOldPods?: boolean;
  /** The workload with the counts that its status would have, where the guard freezes that. */
  withTrueCounts?(history: RevisionHistory<W>): W;
  /** The status to write for a controller that no longer does. `refusal` is why no rollout starts. */
  statusInItsPlace?(cluster: ClusterState<W>, refusal?: string): DueStatus | undefined;
  /** False if its status shows that `surplusPods` would find none. */
  mayHaveSurplus?(workload: W): boolean;
  /** The pods that its controller has to delete for another reason than a new template. */
  surplusPods?(cluster: ClusterState<W>, nodes: Node[], allowRemoval: boolean): Pod[];
  /** False if its revisions show that `nextHealing` would find no write. */
  mayNeedHealing?(history: RevisionHistory<W>): boolean;
  /** A write that its controller would make for another reason than a new template, and may not. */
  nextHealing?(cluster: ClusterState<W>): ApiRequest | undefined;
  /** The write that puts its template into its history, where the guard keeps its controller from that. */
  missingRevision?(cluster: ClusterState<W>): ApiRequest | undefined;
  /** The writes after which its controller can go on by itself, from whatever a rollout left. */
  afterGuard?(cluster: ClusterState<W>): ApiRequest[];
}
