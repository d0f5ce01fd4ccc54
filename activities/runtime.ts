import type { MethodKind } from '../core/api/status.js';
import type { Target } from '../core/api/target.js';
import type { Kube } from '../kube/client.js';
import type { WorkloadInformers } from '../kube/informers/workload-informers.js';
import type { Prometheus } from './safety/prometheus.js';

/** What only the worker's operator decides, never whoever starts a workflow. */
export interface Policy {
  /** Absent: every namespace. */
  namespaces?: string[];
  allowExec: boolean;
  prometheus?: Prometheus;
}

export interface Meters {
  updated(target: Target, method: MethodKind): void;
  fellBack(target: Target): void;
  stalled(target: Target): void;
  wasDown(target: Target, seconds: number): void;
}

/** What activities share within one worker. */
export interface Runtime {
  kube: Kube;
  informers: WorkloadInformers;
  policy: Policy;
  meters: Meters;
}
