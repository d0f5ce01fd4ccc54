import type { Kind } from '../../../core/api/target.js';
import type { KubeObject, Pod, Workload } from '../../../core/objects/objects.js';
import type { Entry } from '../../../sandbox/index.js';

/** One version of the workload. */
export interface Sample {
  time: number;
  /** One etcd stores pods and workloads, so their versions are on one scale. */
  resourceVersion: string;
  replicas: number;
  firstOrdinal: number;
  held: boolean;
  maxSurge?: number | string;
  /** Its controller has yet to see this version of the spec. */
  unobserved?: boolean;
  /** Argo CD or Flux would call it rolled out. */
  readsAsFinished?: boolean;
  /** The template's first container. */
  container?: string;
  image?: string;
}

/** One version of the guard's Role, or its deletion. */
export interface GuardSample {
  /** A watch does not tell the version of a deletion. */
  resourceVersion: string | undefined;
  held: boolean;
  /** A command made the Role, and must remove it. */
  temporary: boolean;
}

/** A time at which a test saw a run wait between steps. */
export interface Pause {
  /** The steps that the test asked for, up to the one that waits. */
  passedSteps: (number | string)[];
  runStart: number;
  /** The newest journal entry at which the run was known to wait. */
  until: number;
}

/** An object that nobody has asked Stayput to touch, whatever its labels and annotations say. */
export interface Bystander {
  path: string;
  before: KubeObject;
  /** Undefined if it has gone. */
  now: KubeObject | undefined;
}

/** What other people did to the workload, and what a proxy saw the workers do. Times are in ms. */
export interface Interference {
  /**
   * Writes of the template, the strategy or the hold. The controller may replace pods after each,
   * until Stayput next writes its hold.
   */
  writes: { at: number; heldAgainAt?: number }[];
  /** Times between a deletion of the workload and its creation anew. */
  absences: { from: number; to: number }[];
  /** UIDs or names of the pods that the workers evicted, deleted or scaled away. */
  removedByStayput: Set<string>;
}

/** All that the promises are judged on. None of it comes from the workflow. */
export interface Evidence {
  kind: Kind;
  /** The whole journal of the workload's pods. */
  entries: Entry[];
  /** Only what comes after this sequence number is judged. */
  since: number;
  samples: Sample[];
  guardSamples?: GuardSample[];
  /** UIDs of pods that the test itself deleted. */
  excused: Set<string>;
  /** By `pod-template-hash`: the most replicas that a ReplicaSet has ever been given. */
  mostReplicas?: Map<string, number>;
  /** A name is here once for each claim that had it. */
  deletedClaims: string[];
  bystanders?: Bystander[];
  /** The workload at the mark, and now. */
  before: Workload;
  workload: Workload;
  pods: Pod[];
}

export interface Expectations {
  /** Default: the workload's own, else 1. */
  maxUnavailable?: number | string;
  /** Default: the workload's minReadySeconds. */
  minReady?: string;
  /** The longest that a write was measured to take from the look that it was decided on, in ms. */
  lag?: () => number;
  /** Writes that may disrupt one pod. Default: 1. A rollback or a fallback makes it 2. */
  disruptions?: number;
  /**
   * A return to an older ReplicaSet may raise the Deployment's maxSurge by one. That pod is allowed
   * only after the strategy has said so.
   */
  mayRaiseSurge?: boolean;
  /** How many pods may have been updated by now. */
  partition?: number;
  /** Default: each wait that `Run.reaches` has seen. */
  pauses?: Pause[];
  /** Claims that the user agreed to lose. That does not cover a later claim of the same name. */
  deletedClaims?: string[];
  /** Pods, or a DaemonSet's nodes, that must be left alone. */
  skip?: string[];
  skipInit?: string[];
  /** Reloader's variables. A pod cannot be given one, so its container must have restarted instead. */
  reloadVariables?: string[];
  /** What admission makes of the template's images. */
  admitted?: (image: string) => string;
  /** The strategy to be handed back. Default: the one at the mark. */
  ownStrategy?: object;
  /** Without it, Stayput is blamed for every pod that the workload's controller removes. */
  interference?: Interference;
  /** Also judges what its owner's tools are told. */
  managed?: boolean;
  truth?: boolean;
  handBack?: boolean;
}
