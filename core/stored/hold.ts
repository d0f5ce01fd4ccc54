import type { Progress } from '../api/progress.js';
import type { Amount } from '../api/steps.js';
import type { KubeObject, Resources, Template } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { DrainObstacle } from '../objects/drain-conditions.js';
import type { Drift } from './drift.js';

/** How the workload came to be held. Each run that supersedes another keeps it, until the hand-back. */
export interface HoldStart {
  /** The ID of the first run. */
  id: string;
  /** When that run began, by the API server's clock, which gives creation times in whole seconds. */
  since: number;
  /** UIDs of the pods that were created in that same second, but before it began. */
  olderPods: string[];
  /** UIDs of the pods that were terminating already. */
  terminating?: string[];
}

/** In `Hold.writer`: the last run ended cleanly, so none of its writes is still in flight. */
export const NO_WRITER = 'none';

/** By container: its image and resources in a new pod, after admission webhooks and LimitRanges. */
export type Admitted = Record<string, { image: string; resources: Resources }>;

/** What keeps the workload's controller from replacing pods. */
export type Holder =
  /** The admission policies, which the guard's Role switches on. The hold is stored on that Role. */
  | {
      kind: 'guard';
      /** A command writes the change and its rollback. Otherwise only the workload's owner does. */
      writesSpec: boolean;
      /** The command made the guard, and removes it at the hand-back. */
      temporary?: boolean;
    }
  /** A field that Stayput writes to the spec together with the change: OnDelete, or `paused`. */
  | { kind: 'spec' }
  /** The workload's own update strategy. Only its owner writes the spec. */
  | { kind: 'OnDelete' };

/**
 * Whether Stayput writes the workload's spec. If it does not, a rollback moves only the pods, and
 * the workload keeps the template that failed.
 */
export function writesSpec(holder: Holder): boolean {
  return holder.kind === 'guard' ? holder.writesSpec : holder.kind === 'spec';
}

/** The guard of a managed workload, which is there before a rollout and stays after it. */
export function isLastingGuard(holder: Holder | undefined): boolean {
  return holder?.kind === 'guard' && !holder.temporary;
}

/** The annotation `stayput.dev/hold`. */
export interface Hold {
  format: 2;
  holder: Holder;
  /** The first run ID of the workflow that holds the workload. */
  rollout: string;
  /** The one run that may write. It changes with continue-as-new and with a reset. */
  writer: string;
  /** The installation whose Temporal has that workflow. Absent: any worker's. */
  installation?: string;
  start: HoldStart;
  /** The workload's own strategy. */
  strategy: object;
  /** A strategy from the change, handed back instead unless the change is rolled back. */
  nextStrategy?: object;
  /** The last good template, and the revision label of its pods. */
  good: Template;
  goodRevision?: string;
  /** Other fields of the spec, as they were before the change. */
  goodFields?: Record<string, unknown>;
  /** The key of the template that the workload must have. */
  template: string;
  /** Keys of the templates that a rollback moves pods away from. */
  abandoned: string[];
  rollingBack?: boolean;
  /**
   * While a StatefulSet's rollout waits: the `rollingUpdate.partition` that holds it instead of
   * OnDelete.
   */
  parkedAt?: number;
  /** The images and resources that admission gives a pod of the template that pods are moved to. */
  admitted: Admitted;
  /** How the running pods differ from a new one. Absent if no dry run was made. */
  drift?: Drift;
  /** Labels that decide which mutating webhooks see a new pod. */
  injectorLabels: string[];
  /** Set if a dry run has shown that a pod cannot be kept out of its Services. */
  drainObstacle?: DrainObstacle;
  /** A dry run has shown that the webhook can give a new pod the last good template. */
  hasWebhook?: boolean;
  /** By `slotKey`: the only slots whose new pod keeps the new template. Absent: every slot. */
  moved?: string[];
  replicaSets?: ReplicaSetHold;
  /** Where the run is in its steps. It means nothing once `writer` is `NO_WRITER`. */
  progress?: Progress;
}

/** Which of Stayput's admission works for a workload. */
export type Installed = Pick<Hold, 'drainObstacle' | 'hasWebhook'>;

/** What a Deployment's hold adds, since its ReplicaSets do not say what a patched pod runs. */
export interface ReplicaSetHold {
  /** The ReplicaSet that ends up with every pod. Pods of the others are moved into it. */
  destination: string;
  /** The `destination` from before the first hold, to which a rollback returns. */
  goodDestination?: string;
  /** Pods are in, or move between, several ReplicaSets. */
  spansSets: boolean;
  /** The strategy that the hold has written, if it needed another maxSurge. */
  strategy?: object;
  /** The step of a guarded surge, by which a worker follows scaling even while Temporal is down. */
  step?: SurgeStep;
  /** Why pods are moved to another ReplicaSet although they could be patched. */
  why?: string;
  /**
   * By ReplicaSet: the key of the template that its pods run unless their record says otherwise.
   */
  bases: Record<string, string>;
  /**
   * By key: the templates that pods run, since a ReplicaSet's own is overwritten during the
   * rollout.
   */
  templates: Record<string, Template>;
}

export interface SurgeStep {
  /** The partitions reached or being reached. The largest counts. */
  partitions: Amount[];
  /** False at a stall or outside the windows, where added replicas get the last good template. */
  addsNewPods: boolean;
  /** No new pod starts until every old one has gone, as under the strategy Recreate. */
  stopsAllFirst?: boolean;
}

export function strategyToHandBack(hold: Hold): object {
  return (hold.rollingBack ? undefined : hold.nextStrategy) ?? hold.strategy;
}

/** Pods were rolled back, or are being, while the workload still has the template that failed. */
export function rejectsTemplate(hold: Hold | undefined): boolean {
  return hold?.rollingBack === true && hold.template !== templateKey(hold.good);
}

/** The hold was written for an earlier object of that name, as after a restore from a backup. */
export function isInherited({ start }: Hold, { metadata }: KubeObject): boolean {
  return start.since < Date.parse(metadata.creationTimestamp);
}

export function wasCreatedDuring(start: HoldStart, { metadata }: KubeObject): boolean {
  return (
    Date.parse(metadata.creationTimestamp) >= start.since && !start.olderPods.includes(metadata.uid)
  );
}

export function wasTerminatingBefore(start: HoldStart, pod: KubeObject | undefined): boolean {
  return pod !== undefined && start.terminating?.includes(pod.metadata.uid) === true;
}
