import type { Kind } from '../api/target.js';
import type { ObservedWorkload, Pod, PodSpec, Template, Workload } from '../objects/objects.js';
import type { Resource } from '../objects/paths.js';
import type { Hold } from '../stored/hold.js';
import type { ClusterState } from './cluster-state.js';
import type { Layout, Slot } from './layout.js';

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

/** What an adapter has to know of the run in order to list the workload's slots. */
export interface LayoutTarget {
  /** The key of the template that pods are updated to. */
  key: string;
  hold?: Hold;
  /** The IDs of slots whose pod was evicted, and whose new pod is not ready yet. */
  vacated: string[];
}

/** How Kubernetes names and treats a workload kind. */
export interface KindFacts {
  apiVersion: string;
  kind: Kind;
  resource: Resource;
  revisionResource: Resource;
  /** The kind of its revisions, if they own its pods. Stayput then writes those revisions too. */
  podOwner?: { apiVersion: string; kind: string };
  /** The service account of its controller, in kube-system. */
  controller: string;
  /** Annotations that its controller writes on the workload. */
  controllerAnnotations?: string[];
  strategyField: 'updateStrategy' | 'strategy';
  /** Fields of the spec that the API server lets nobody change. */
  immutable: string[];
  /** The immutable fields that Stayput changes by replacing the object, with their defaults. */
  replaceableFields?: Record<string, unknown>;
  /** Fields of the spec that a person or an autoscaler sets, and a rollout leaves as they are. */
  operatorFields?: string[];
  /** Its pods keep their names and claims, as a StatefulSet's do. Pins and fresh volumes need this. */
  stableNames?: boolean;
  /** It has a number of replicas. */
  scales?: boolean;
  /** Its controller removes pods from nodes that the template no longer fits, even while held. */
  followsNodes?: boolean;
}

/** How to read a workload of one kind. The writes that hold it are in `core/holders`. */
export interface Adapter<W extends Workload = Workload> extends KindFacts {
  revisions(history: RevisionHistory<W>): TemplateRevision[];
  layout(cluster: ClusterState<W>, target: LayoutTarget): Layout;
  /** The slots whose pods the controller would replace under this strategy. */
  wouldReplace(cluster: ClusterState<W>, slots: Slot[], strategy: object): Slot[];
  /** The owner and labels that the controller gives a new pod. */
  podMetadata(cluster: ClusterState<W>): Pick<Pod['metadata'], 'labels' | 'ownerReferences'>;
  /** The spec of a pod made from the template, with whatever the controller must add. */
  podSpec(workload: W, template: Template): PodSpec | undefined;
  /** Whether its status shows every pod ready, for its latest spec. */
  isFullyReady(workload: W): boolean;
  /** Whether its status counts a pod that does not have its latest template. */
  hasOutdatedPods(workload: W): boolean;
  /** Whether its controller has seen every update. Until then it might delete an updated pod. */
  hasCountedUpdates(cluster: ClusterState<W>, slots: Slot[]): boolean;
  /** Its own strategy lets no pod be down, so it goes in place only with a `maxUnavailable`. */
  surgesByDefault?(observed: ObservedWorkload<W>): boolean;
  /** The ordinal of its first pod, if its pods have ordinals. */
  firstOrdinal?(workload: W): number;
}
