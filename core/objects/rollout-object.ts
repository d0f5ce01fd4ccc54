import type { Advance, SignalName } from '../api/contract.js';
import type { Origin, Phase, PodStatus, SignalRecord, StatusSummary } from '../api/status.js';
import type { Target } from '../api/target.js';
import type { Condition, KubeObject } from './objects.js';

/** `supersede` is left out, since it is of use only to someone who can start the next run. */
export const OBJECT_SIGNALS = ['pause', 'resume', 'advance', 'abort'] satisfies SignalName[];

/** `spec.signal`. Admission lets only the user `by` write it. */
export interface ObjectSignal extends Advance {
  name: SignalName;
  by: string;
  id: string;
  /** The `status.run` that it is meant for. */
  run: string;
}

export interface LostRun {
  run: string;
  phase: ObjectStatus['phase'];
  byWorker?: boolean;
}

export interface ObjectStatus extends Omit<StatusSummary, 'phase' | 'signals'> {
  /**
   * Terminated and Failed are endings that the workflow had no chance to report itself. A Queued
   * workload has no run yet, since the workers are at their limit of rollouts.
   */
  phase: Phase | 'Terminated' | 'Failed' | 'Queued';
  target: Target;
  /** `updated` of `total`, for kubectl's table. */
  progress: string;
  /** The first run ID, which stays when the workflow continues as new. */
  run?: string;
  /** The rest of the run's description. Absent, as `run` is, if there has been none. */
  workflow?: {
    id: string;
    runId: string;
    type: string;
    state: 'Running' | 'Completed' | 'Failed' | 'Cancelled' | 'Terminated' | 'TimedOut';
    startedAt: string;
    closedAt?: string;
    /** A worker started it, and no command. */
    byWorker?: boolean;
    /** How long its history was when it had this status. */
    historyLength?: number;
  };
  /** The run that was open when Temporal lost its data, until the next one starts. */
  lost?: LostRun;
  /** How the run ended, where the workload has changed since and this describes it as it is now. */
  endedAs?: Exclude<ObjectStatus['phase'], 'Queued'>;
  change?: string;
  reason?: string;
  startedBy?: string;
  origin?: Origin;
  link?: string;
  /** When a worker last wrote this status. */
  reportedAt?: string;
  /** The Lease that those workers renew for as long as they keep this status true. */
  workersLease?: { namespace: string; name: string };
  /** The task queue whose workers keep this status. */
  taskQueue: string;
  signals: (SignalRecord & { run?: string })[];
  conditions: Condition[];
  observedGeneration: number;
  /** The generation of the workload that this status has caught up with. */
  workloadGeneration?: number;
  /** Generations start anew when the workload is replaced. */
  workloadUid?: string;
  /** As the run's memo has them. */
  pods?: PodStatus[];
}

export interface RolloutObject extends KubeObject {
  spec?: { signal?: ObjectSignal };
  status?: Partial<ObjectStatus>;
}

/** Admission checks only a signal that changes, so one that the object was created with is none. */
export function signalOf(object: RolloutObject | undefined): ObjectSignal | undefined {
  return object?.metadata.generation === 1 ? undefined : object?.spec?.signal;
}

export function conditionOf(
  object: RolloutObject | undefined,
  type: string,
): Condition | undefined {
  return object?.status?.conditions?.find((each) => each.type === type);
}

/** For a workload of which Temporal has no run: the one that its object last showed as open. */
export function lostRunOf(object: RolloutObject | undefined): LostRun | undefined {
  const { run, phase, workflow, lost } = object?.status ?? {};
  return run && phase && workflow?.state === 'Running'
    ? { run, phase, byWorker: workflow.byWorker }
    : lost;
}
