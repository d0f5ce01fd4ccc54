import type {
  FleetInput,
  InspectInput,
  PinInput,
  ReleaseInput,
  ReplaceInput,
  ScaleInput,
  UnpinInput,
} from './requests.js';
import type { SpecInput } from './spec.js';
import type {
  FleetStatus,
  HookStage,
  Member,
  OptionSources,
  PodStatus,
  SignalName,
  Status,
} from './status.js';
import type { Amount } from './steps.js';
import type { Target } from './target.js';
import { fitted } from './temporal-names.js';

/**
 * The workflows, as any Temporal client sees them. One that does not complete fails with an
 * ApplicationFailure whose type is the phase, or is cancelled; either way its first detail is the
 * status.
 */
export interface Workflows {
  rollout(spec: SpecInput): Promise<Status>;
  replace(request: ReplaceInput): Promise<Status>;
  release(request: ReleaseInput): Promise<Status>;
  scale(request: ScaleInput): Promise<Status>;
  fleet(request: FleetInput): Promise<FleetStatus>;
  /** Ends as the rollout of the workload's present template does. */
  follow(request: InspectInput): Promise<Status>;
  plan(spec: SpecInput): Promise<Plan>;
  inspect(request: InspectInput): Promise<Inspection>;
  pin(request: PinInput): Promise<Pins>;
  unpin(request: UnpinInput): Promise<Pins>;
}

export { SIGNALS, type SignalName } from './status.js';
/** The type of the failure of an Update that had no effect. Its first detail is the SignalRecord. */
export const IGNORED = 'Ignored';
/** An Update that completes once the run has been accepted, or has ended. */
export const ACCEPTED_UPDATE = 'accepted';
/** An Update that makes a run read `spec.signal` from its workload's Rollout object. */
export const ROLLOUT_OBJECT_UPDATE = 'readRolloutObject';
export const STATUS_QUERY = 'status';
export const IGNORED_SIGNALS_QUERY = 'ignoredSignals';

/** For each signal that has had no effect: how often, and the latest note on why. */
export type IgnoredSignals = Partial<Record<SignalName, { count: number; note: string }>>;

/** What any signal may carry. */
export interface Signature {
  by?: string;
  reason?: string;
  /** Signals with the same ID count as one, so a sender may retry. */
  id?: string;
}

export interface Advance extends Signature {
  /** Applies only at this step, so that sending it twice is safe. */
  step?: number;
  /** Moves forward to this partition and waits there. */
  to?: Amount;
}

export function fleetId(taskQueue: string, name: string): string {
  return fitted(`${taskQueue}/fleet/${name}`);
}

export interface Difference {
  /** From the workload's root, as `spec.template.spec.containers[app].image`. */
  path: string;
  from?: unknown;
  to?: unknown;
}

export interface PlannedStep {
  /** As written: `1`, `25%`, `pause`, `10m`. */
  step: string;
  pods: string[];
}

export interface Plan {
  target: Target;
  /** One line on what would happen. */
  message: string;
  diff: Difference[];
  steps: PlannedStep[];
  pods: PodStatus[];
  /** The pods that change, first to last. */
  order?: string[];
  /** What runs at each stage, in a few words each. */
  hooks?: Partial<Record<HookStage | 'precondition', string[]>> & {
    beforeUpdate: string[];
    afterReady: string[];
  };
  /** With the option `leader`: what each pod says that it is now. */
  roles?: ({ pod: string } & Member)[];
  /** The workloads that must be up to date first. */
  after?: string[];
  optionsFrom?: OptionSources;
  /** The options that would keep recreated pods in place, each with its drawback. */
  hints: string[];
  warnings: string[];
  maxUnavailable: number;
  /** How many pods a Deployment gets beyond its replicas, if its pods are replaced that way. */
  surge?: number;
  /** Why `rollout` would refuse this, although it can be planned. */
  refused?: string;
  /** Present if this is the rollout that a worker would start, with the options of `source`. */
  watched?: { refused?: string; source?: string };
  /** Present if Stayput would have no part in it when Helm or kubectl applies the change. */
  native?: NativePlan;
  /** How to give the workload the options that would keep its pods in place. */
  suggestion?: Suggestion;
  /** With `--via kubernetes`: what the user's rights did not show, and what was assumed instead. */
  unseen?: string[];
}

/** What Kubernetes itself does with a change. `refused` is its rejection. */
export interface NativePlan extends Pick<
  Plan,
  'message' | 'diff' | 'pods' | 'warnings' | 'refused'
> {
  /** The Helm release that the workload belongs to. */
  release?: string;
}

/** The options that keep pods in place, each at a price. */
export interface StayOptions {
  restartAnnotations?: string[];
  skipInit?: string[];
  keepEmptyDirs?: string[];
  restartInPlace?: boolean;
  maxUnavailable?: Amount;
}

export interface SuggestedPolicy {
  apiVersion: string;
  kind: 'RolloutPolicy';
  metadata: { name: string; namespace: string };
  spec: {
    selector: { matchLabels: Record<string, string> };
    priority: number;
    rollout: StayOptions;
  };
}

/** It has `annotation` in place of `policy` if no policy could select the workload, or override it. */
export interface Suggestion {
  target: Target;
  /** What the workload lacks. Empty if it only needs to be managed. */
  options: StayOptions;
  policy?: SuggestedPolicy;
  /** The whole new value of `stayput.dev/rollout`. */
  annotation?: string;
}

/** A plan among several, or why its workload has none. */
export type PlanOrRefusal = Plan | { target: Target; refused: string; missing?: true };

export interface FleetPlan {
  name: string;
  waves: {
    name?: string;
    maxConcurrent: number;
    /** `pause`, or how long the next wave waits. */
    then?: string;
    members: (PlanOrRefusal & { taskQueue: string })[];
  }[];
}

export interface Revision {
  revision: number;
  createdAt: string;
  images: Record<string, string>;
  /** Its template's key, as in the memo. */
  template: string;
  current: boolean;
}

/** A workload's present state, for commands that cannot ask Kubernetes themselves. */
export interface Inspection {
  target: Target;
  /** The key of its present template. */
  template: string;
  held: boolean;
  /** Every pod that its own strategy would update runs the present template, and is ready. */
  upToDate: boolean;
  /** It is managed, by the annotation `stayput.dev/rollout` or a policy, so a worker starts its rollouts. */
  watched: boolean;
  /** Why no rollout of a managed workload will start: a bad annotation or a rejected template. */
  problem?: string;
  /** Why its rollout has yet to start, if the workers are at their limit of rollouts. */
  queued?: string;
  /** What evictions and scale-ins of its members wait for. */
  waits?: string[];
  /** The pods that have been given the present template, ready or not. */
  onTemplate?: string[];
  /** Its pods against the present template. */
  status: Status;
  revisions: Revision[];
}

export interface Pins {
  message: string;
  policy: 'Preferred' | 'Required' | 'None';
  /** Pod name to node. */
  pods: Record<string, string>;
}
