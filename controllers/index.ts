import type { Heartbeats } from '../activities/heartbeats.js';
import { type ClusterContext, type ControllerContext, temporalOf } from './context.js';
import { PolicyStatusWriter } from './policy-status.js';
import { sweepPrePullPods } from './pre-pull-sweeper.js';
import { renewWorkersLease, workersLeaseName } from './workers-lease.js';
import { WorkloadReconciler } from './workload/reconciler.js';
import type { RunTracker } from './workload/run-tracker.js';
import type { Settings } from './workload/settings.js';

const DEFAULT_MAX_ROLLOUTS = 20;
const DEFAULT_ORPHAN_AFTER_MS = 60_000;

export interface ControllerOptions {
  /** Whether to start runs for managed workloads and labelled pods. */
  watch: boolean;
  /** Whether to keep guards and heed RolloutPolicies. */
  guard: boolean;
  /** For the guard's probe and the workers' Lease. */
  probeNamespace?: string;
  maxRollouts?: number;
  /** In milliseconds. */
  orphanAfter?: number;
}

/** All that a worker does outside workflows and activities. */
export class Controllers {
  private readonly settings: Settings;
  private readonly reconciler: WorkloadReconciler;
  private readonly running: { stop(): void }[];

  /** The reconciler starts at once: what it does in Kubernetes' place must not wait for Temporal. */
  constructor(context: ClusterContext, runs: RunTracker, options: ControllerOptions) {
    const { kube, policy } = context.runtime;
    const namespace = options.probeNamespace ?? policy.namespaces?.[0] ?? kube.connection.namespace;
    this.settings = {
      startsRuns: options.watch,
      readsGuards: options.guard,
      probeNamespace: namespace,
      workersLease: { namespace, name: workersLeaseName(policy.guardName, context.taskQueue) },
      maxRollouts: options.maxRollouts ?? DEFAULT_MAX_ROLLOUTS,
      orphanAfterMs: options.orphanAfter ?? DEFAULT_ORPHAN_AFTER_MS,
    };
    this.reconciler = new WorkloadReconciler(context, this.settings, runs);
    const { guards } = this.reconciler.caches;
    this.running = [this.reconciler];
    if (!guards || !options.watch) return;
    context.runtime.guardWorks = (each) => guards.worksIn(each);
    this.running.push(new PolicyStatusWriter(context, guards));
  }

  connect(context: ControllerContext, heartbeats: Heartbeats): void {
    const { caches } = this.reconciler;
    this.reconciler.connect({ temporal: temporalOf(context), heartbeats });
    // A worker of `--local` serves one command, and has only its user's rights.
    if (context.runtime.policy.only) return;
    this.running.push(
      sweepPrePullPods(context),
      renewWorkersLease(context, this.settings.workersLease, () => caches.mayHaveRolloutObjects),
    );
  }

  stop(): void {
    for (const controller of this.running.splice(0).reverse()) controller.stop();
  }
}
