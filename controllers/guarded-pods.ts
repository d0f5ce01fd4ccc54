import { fingerprint } from '../core/api/fingerprint.js';
import { readManaged } from '../core/api/managed.js';
import type { Target } from '../core/api/target.js';
import { isSettled } from '../core/guard/next-step.js';
import { ownGuardOf } from '../core/guard/role.js';
import { guardAdapterFor, isFullyReady } from '../core/holders/index.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import type { Workload } from '../core/objects/objects.js';
import { templateKey } from '../core/objects/template.js';
import type { ClusterState } from '../core/planner/cluster-state.js';
import { holdTextOf, storedHold, writesSpec } from '../core/stored/hold.js';
import { markSurplusPods, readOwned, wakeController } from '../kube/guard.js';
import { reconcileWorkloads, sleepUnlessAborted } from './reconcile-loops.js';
import type { ClusterContext } from './start-workflow.js';
import type { Summary, WorkloadWatches } from './workloads.js';

type Context = ClusterContext & { workloads: WorkloadWatches };

/** A change of a node shows in no workload, so a DaemonSet with misplaced pods is polled. */
const POLL_MS = 15_000;
/** Every API server has to learn of a Role's change, so the controller is woken more than once. */
const WAITS_AFTER_WAKE_MS = [1000, 5000, 0];

/**
 * Lets a guarded workload's controller do what it has been turned down for and may do now: delete
 * pods that it has too many of, and report a finished rollout.
 */
export function unblockControllers(context: Context): { stop(): void } {
  const fingerprintOf = (target: Target, workload: Summary | undefined): string | undefined => {
    const guard = workload && ownGuardOf(workload, context.runtime.policy.guardName);
    if (!guard) return undefined;
    const { status, metadata } = workload;
    const surplus = guardAdapterFor(target.kind).mayHaveSurplus?.(workload);
    const allowRemoval = readManaged(workload)?.options?.allowRemoval;
    const isHeld = holdTextOf(workload) !== undefined;
    return fingerprint([metadata.generation, surplus && status, allowRemoval, isHeld]);
  };
  return reconcileWorkloads(context, fingerprintOf, (target) => new Unblocker(context, target));
}

class Unblocker {
  /** Pods may be marked as removable, which has to be undone if they are wanted again. */
  private hasMarks = false;
  private generation?: number;
  private wakes = 0;

  constructor(
    private readonly context: Context,
    private readonly target: Target,
  ) {}

  async reconcile(changed: AbortSignal): Promise<boolean> {
    const { target } = this;
    const { kube } = this.context.runtime;
    const adapter = guardAdapterFor(target.kind);
    const summary = this.context.workloads.get(target);
    if (!summary) return false;
    const isHeld = holdTextOf(summary) !== undefined;
    const mayHaveSurplus = adapter.mayHaveSurplus?.(summary) === true;
    // A second change of the template leaves a surging DaemonSet with pods that no status counts.
    const changedWhileHeld = isHeld && this.generation !== summary.metadata.generation;
    if (adapter.surplusPods && (mayHaveSurplus || this.hasMarks || changedWhileHeld)) {
      const cluster = await this.read();
      if (!cluster) return false;
      // A command that changed this template has had its own allowRemoval checked.
      const hold = storedHold(summary);
      const byCommand =
        hold &&
        writesSpec(hold.holder) &&
        hold.template === templateKey(cluster.workload.spec.template);
      const allowRemoval = byCommand || readManaged(summary)?.options?.allowRemoval === true;
      this.hasMarks = (await markSurplusPods(kube, target, cluster, allowRemoval)) > 0;
    }
    // A workload that has just been created has had no rollout to be turned down for.
    const isNew = this.generation === undefined && summary.metadata.generation === 1;
    this.generation = summary.metadata.generation;

    if (isHeld) this.wakes = 0;
    else if (isSettled(target.kind, summary) && (isNew || isFullyReady(target.kind, summary))) {
      this.wakes = Infinity;
    } else if (this.wakes < WAITS_AFTER_WAKE_MS.length) {
      const cluster = await this.read();
      if (cluster) await wakeController(kube, target, cluster);
      await sleepUnlessAborted(WAITS_AFTER_WAKE_MS[this.wakes++] ?? 0, changed);
      return true;
    }
    if (!mayHaveSurplus || !adapterFor(target.kind).followsNodes) return false;
    await sleepUnlessAborted(POLL_MS, changed);
    return true;
  }

  private async read(): Promise<ClusterState | undefined> {
    const { kube } = this.context.runtime;
    const workload = await kube.find<Workload>(pathOf(this.target));
    return workload && readOwned(kube, this.target, { workload });
  }
}
