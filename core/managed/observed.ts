import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { Run } from '../api/run.js';
import type { Origin } from '../api/status.js';
import type { Target } from '../api/target.js';
import type { MembersObjects } from '../disruption/role.js';
import { installationOf } from '../guard/role.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { PinRecords } from '../nodes/pins.js';
import type {
  KubeObject,
  ObservedWorkload,
  ReplicaSet,
  Role,
  RoleBinding,
} from '../objects/objects.js';
import type { RolloutObject } from '../objects/rollout-object.js';
import { policiesSelecting } from '../options/managed.js';
import type { Admission } from './admission.js';

/** The worker that reconciles. */
export interface Worker {
  installation: string;
  taskQueue: string;
  /** False with `--no-watch`, and until the worker has listed the guards and policies. */
  startsRuns: boolean;
  /** False with `--local`, and where the CRD of Rollout objects is not installed. */
  keepsObjects: boolean;
}

/** What Temporal has of one workload, leaving out earlier workloads of the same name. */
export interface Runs {
  latest?: Run;
  lastRollout?: Run;
  /** The latest run that is more than a command's request which has not been accepted. */
  reported?: Run;
}

/** What the informers have. `workload` is a summary, whose template has little but its key. */
export interface Cached extends ObservedWorkload {
  target: Target;
  worker: Worker;
  /** Who last wrote its template. */
  origin?: Origin;
  /** The Role and RoleBinding that have its guard's name, whoever made them. */
  role?: Role;
  binding?: RoleBinding;
  /** The Role and RoleBinding that have the name of those which send its evictions to the webhook. */
  members?: MembersObjects;
  /** Absent if this worker keeps no guards. */
  admission?: Admission;
  /** What the worker would have to watch to keep guards, and may not. */
  forbidden: string[];
  /** Why a RolloutPolicy that may select it cannot be used now. */
  policyProblem?: string;
  /** Summaries of a Deployment's ReplicaSets. */
  replicaSets: ReplicaSet[];
  /** By UID, since when pods that it selects have had the label that asks for `replace`. */
  labelledSince: Map<string, number>;
  object?: RolloutObject;
  /** Its PersistentPodState, if `stayput pin` has pinned it. */
  pins?: KubeObject & PinRecords;
}

/** All that the reconciler knows of one workload at one moment. */
export interface Observed extends Cached {
  now: number;
  /** The whole workload with its pods. Present some time after a decision has asked for it. */
  cluster?: ClusterState;
  /** Absent until Temporal has been asked, and whenever the answer may be out of date. */
  runs?: Runs;
  /** Something other than a current answer from Temporal suggests that a run is open. */
  mayHaveOpenRun: boolean;
  /** A run whose template the workload has lost since. Getting it back counts as a new change. */
  outdatedRunId?: string;
  /** The workers' limit on rollouts has room for one of this workload. */
  mayStart: boolean;
}

/** Changes whenever the workload's owner changes its spec or its options. */
export function specVersionOf({ workload, policies = [] }: ObservedWorkload): string {
  const { uid, generation, annotations } = workload.metadata;
  const versions = policiesSelecting(workload, policies)
    .map(({ metadata }) => `${metadata.uid} ${metadata.generation}`)
    .sort();
  return fingerprint([uid, generation, annotations?.[KEYS.rollout], ...versions]);
}

/** Whether the object's status tells of runs in this worker's own Temporal and task queue. */
export function isKeptBy(object: RolloutObject | undefined, worker: Worker): boolean {
  return (
    object !== undefined &&
    installationOf(object) === worker.installation &&
    object.status?.taskQueue === worker.taskQueue
  );
}

export function openRunOf({ runs }: Observed): Run | undefined {
  return runs?.latest?.state === 'Running' ? runs.latest : undefined;
}
