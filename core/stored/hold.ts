import * as z from 'zod';
import type { Attached, KubeObject, Template } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import type { Progress } from '../progress/progress.js';
import type { Amount } from '../progress/steps.js';
import type { Admitted } from '../update/method.js';
import type { Drift } from './drift.js';
import { parseHold } from './hold-annotation.js';
import { KEYS } from './keys.js';
import { type StoredValue, readStored } from './stored-json.js';

/** The runs that follow each other from a workload's first hold to its hand-back. */
export interface Lineage {
  id: string;
  /** When it began, by the API server's clock, which gives creation times in whole seconds. */
  since: number;
  /** UIDs of the pods that were created in that same second, but before it began. */
  elders: string[];
  /** UIDs of the pods that were terminating already. */
  terminating?: string[];
}

/** In `Hold.writer`: the last run ended cleanly, so none of its writes is still in flight. */
export const NO_WRITER = 'none';

/** The annotation `stayput.dev/hold`. */
export interface Hold {
  format: 1;
  /** The first run ID of the workflow that holds the workload. */
  rollout: string;
  /** The one run that may write. It changes with continue-as-new and with a reset. */
  writer: string;
  /** The installation whose Temporal has that workflow. Absent in holds of release 0.1. */
  installation?: string;
  lineage: Lineage;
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
  /** Only pods are written, never the workload's spec. */
  podsOnly?: boolean;
  /** The guard holds the controller, and the hold is stored on its Role. */
  guarded?: boolean;
  /** The images and resources that admission gives a pod of the template that pods are moved to. */
  admitted: Admitted;
  /** Absent if no dry run could be made, and in holds of releases before 0.3. */
  drift?: Drift;
  /** Labels that decide which mutating webhooks see a new pod. */
  injectorLabels: string[];
  replicaSets?: ReplicaSetHold;
  /** Where the run is in its steps. It means nothing once `writer` is `NO_WRITER`. */
  progress?: Progress;
}

/** What a Deployment's hold adds, since its ReplicaSets do not say what a patched pod runs. */
export interface ReplicaSetHold {
  /** The ReplicaSet that ends up with every pod. Pods of the others are moved into it. */
  home: string;
  /** The `home` from before the first hold, to which a rollback returns. */
  goodHome?: string;
  /** Pods are in, or move between, several ReplicaSets. */
  shifting: boolean;
  /** Absent in holds of release 0.1, which set the strategy to Recreate while `shifting`. */
  keepsRollingUpdate?: boolean;
  /** The strategy that the hold has written, if it needed another maxSurge. */
  strategy?: object;
  /** Under the guard, while `shifting`. With it a worker follows scaling while Temporal is down. */
  step?: SurgeStep;
  /** Why pods are moved to another ReplicaSet although they could be patched. */
  why?: string;
  /**
   * By ReplicaSet: the key of the template that its pods run unless their record says otherwise.
   */
  bases: Record<string, string>;
  /** By key: templates that no ReplicaSet may have any more. */
  templates: Record<string, Template>;
}

export interface SurgeStep {
  /** The partitions reached or being reached. The largest counts. */
  partitions: Amount[];
  /** False at a stall or outside the windows, where added replicas get the last good template. */
  addsNewPods: boolean;
}

const parsed = new WeakMap<KubeObject['metadata'], StoredValue<Hold>>();

/** The object whose annotation has the workload's hold: its guard's Role, or else itself. */
export function holderOf(workload: KubeObject & Attached): KubeObject {
  return workload.attached?.guard ?? workload;
}

export function holdTextOf(workload: KubeObject & Attached): string | undefined {
  return holderOf(workload).metadata.annotations?.[KEYS.hold];
}

export function readHold(workload: KubeObject & Attached): StoredValue<Hold> {
  return readHoldOn(holderOf(workload));
}

export function readHoldOn({ metadata }: KubeObject): StoredValue<Hold> {
  const known = parsed.get(metadata) ?? parseHold(metadata.annotations?.[KEYS.hold]);
  parsed.set(metadata, known);
  return known;
}

/**
 * The annotation, whether or not the workload is really held. Undefined also when it is damaged.
 */
export function storedHold(workload: KubeObject & Attached): Hold | undefined {
  return readHold(workload).value;
}

export function strategyToHandBack(hold: Hold): object {
  return (hold.rollingBack ? undefined : hold.nextStrategy) ?? hold.strategy;
}

/** Pods were rolled back, or are being, while the workload still has the template that failed. */
export function rejectsTemplate(hold: Hold | undefined): boolean {
  return hold?.rollingBack === true && hold.template !== templateKey(hold.good);
}

/** The hold was written for an earlier object of that name, as after a restore from a backup. */
export function isInherited({ lineage }: Hold, { metadata }: KubeObject): boolean {
  return lineage.since < Date.parse(metadata.creationTimestamp);
}

export function wasCreatedDuring(lineage: Lineage, { metadata }: KubeObject): boolean {
  return (
    Date.parse(metadata.creationTimestamp) >= lineage.since &&
    !lineage.elders.includes(metadata.uid)
  );
}

export function wasTerminatingBefore(lineage: Lineage, pod: KubeObject | undefined): boolean {
  return pod !== undefined && lineage.terminating?.includes(pod.metadata.uid) === true;
}

/** The annotation `stayput.dev/handled`: what became of a managed workload's latest template. */
export interface Handled {
  template: string;
  rejected?: boolean;
}

const handled = z.object({ template: z.string(), rejected: z.boolean().optional() });

/** A damaged one counts as absent: at worst its template is tried once more. */
export function handledOf(workload: KubeObject): Handled | undefined {
  return readStored(handled, workload.metadata.annotations?.[KEYS.handled]).value;
}
