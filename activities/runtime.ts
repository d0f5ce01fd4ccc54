import type { MethodKind } from '../core/api/status.js';
import type { Target } from '../core/api/target.js';
import type { Pod } from '../core/objects/objects.js';
import type { Kube } from '../kube/client.js';
import type { Informers } from '../kube/informers/informers.js';
import type { InTurn } from './turns.js';

/** From the worker's own settings. None of it passes through Temporal. */
export interface Prometheus {
  url: string;
  headers?: Record<string, string>;
  /** Holds a bearer token. Read for each query, since it may be rotated. */
  tokenFile?: string;
  ignoreWarnings?: boolean;
}

/** Settings of the worker, which nobody who starts a workflow can change. */
export interface Policy {
  /** Absent: every namespace. */
  namespaces?: string[];
  /** With `--local`: the one workload that the worker serves. */
  only?: Target;
  allowExec: boolean;
  /** The installation's name, which its guard and its holds carry. */
  guardName: string;
  /** The task queues on which a RolloutPolicy's hooks may run. */
  policyQueues: string[];
  /** With `--no-guard`: no RolloutPolicy gives a run its options. */
  ignoresPolicies?: boolean;
  prometheus?: Prometheus;
  /** Where notifications are posted. It is a secret. */
  notifyUrl?: string;
  /** The address of the Temporal UI, for links. */
  uiUrl?: string;
}

export interface Meters {
  updated(target: Target, method: MethodKind): void;
  fellBack(target: Target): void;
  stalled(target: Target): void;
  wasDown(target: Target, seconds: number): void;
  /** `count` is the container's `restartCount` after that restart. Telling it again is harmless. */
  plannedRestart(pod: Pod, container: string, count: number): void;
}

/** What activities share within one worker. */
export interface Runtime {
  kube: Kube;
  informers: Informers;
  policy: Policy;
  meters: Meters;
  inTurn: InTurn;
  /** Whether the guard is installed and has passed its test. Absent if this worker keeps no guards. */
  guardWorks?: (namespace: string) => Promise<boolean>;
  /** Called when an activity learns that its workflow no longer knows it, as after a termination. */
  onAbandoned(workflowId: string, target: Target): void;
}

/** Whether the worker's `--namespaces` allow it to touch this workload. */
export function isInScope({ policy }: Runtime, { namespace }: Target): boolean {
  return policy.namespaces?.includes(namespace) ?? true;
}
