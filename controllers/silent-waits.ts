/*
 * A run that waits heartbeats only every few minutes, so Temporal is slow to find that its worker
 * has died. Every worker therefore has Temporal retry a wait that has given no sign of life since
 * the workload changed, or since this worker started. A retry adds nothing to the history.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ActivityNotFoundError,
  ApplicationFailure,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import type { Heartbeats } from '../activities/heartbeats.js';
import type { Activities } from '../activities/index.js';
import { findRuns, quoted } from '../client/runs.js';
import { type Target, lockId } from '../core/api/target.js';
import { HEARTBEAT_TIMEOUT_MS } from '../core/progress/heartbeats.js';
import { holdTextOf } from '../core/stored/hold.js';
import { ReconcileLoops } from './reconcile-loops.js';
import { type ControllerContext, temporalOf } from './start-workflow.js';
import type { WorkloadWatches } from './workloads.js';

const WAITS: string[] = ['wait', 'watchChecks'] satisfies (keyof Activities)[];

export function retrySilentWaits(
  context: ControllerContext & { workloads: WorkloadWatches },
  heartbeats: Heartbeats,
): { stop(): void } {
  const { workloads, taskQueue, log } = context;
  const loops = new ReconcileLoops(log);
  /** By workflow ID: the workloads that are held, or whose run was open at the last look. */
  const known = new Map<string, { target: Target; version?: string; isHeld?: boolean }>();

  const check = (id: string): void =>
    loops.changed(id, async (changed) => {
      const since = Date.now();
      do await sleep(HEARTBEAT_TIMEOUT_MS, undefined, { ref: false });
      while (heartbeats.isBusy(id));
      const isOpen = await retryIfSilent(context, heartbeats, id, since);
      if (!isOpen && !changed.aborted && !known.get(id)?.isHeld) known.delete(id);
      return false;
    });

  workloads.subscribe((target, workload) => {
    const id = lockId(taskQueue, target);
    const before = known.get(id);
    const isHeld = workload !== undefined && holdTextOf(workload) !== undefined;
    const version = [workload, workload && workload.guard]
      .map((each) => each?.metadata.resourceVersion)
      .join();
    if ((!before && !isHeld) || before?.version === version) return;
    known.set(id, { target, version, isHeld });
    check(id);
    if (isHeld || !before?.isHeld) return;
    // Others of the namespace may have been waiting for their turn.
    for (const [other, each] of known) if (each.target.namespace === target.namespace) check(other);
  });

  // A `replace` has no hold, and neither has a run whose hold someone has removed.
  loops.changed('open runs', async () => {
    const filter = `TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus = 'Running'`;
    for (const { id, subject } of await findRuns(temporalOf(context), filter, 5000, () => true)) {
      if (!subject || 'fleet' in subject || id !== lockId(taskQueue, subject)) continue;
      if (known.has(id)) continue;
      known.set(id, { target: subject });
      check(id);
    }
    return false;
  });
  return { stop: () => loops.stop() };
}

/** Returns whether the run is open. */
async function retryIfSilent(
  context: ControllerContext,
  heartbeats: Heartbeats,
  workflowId: string,
  since: number,
): Promise<boolean> {
  const temporal = temporalOf(context);
  try {
    const { runId, status, raw } = await temporal.call(({ workflow }) =>
      workflow.getHandle(workflowId).describe(),
    );
    if (status.name !== 'RUNNING') return false;
    for (const pending of raw.pendingActivities ?? []) {
      const activityId = pending.activityId ?? '';
      const startedAt = optionalTsToMs(pending.lastStartedTime);
      if (!startedAt || !WAITS.includes(pending.activityType?.name ?? '')) continue;
      if (Math.max(startedAt, optionalTsToMs(pending.lastHeartbeatTime) ?? 0) > since) continue;
      if (heartbeats.isRunning(workflowId, runId, activityId, pending.attempt ?? 1)) continue;
      const failure = ApplicationFailure.create({
        message: 'Another worker could not tell whether this wait still had a worker.',
        type: 'Silent',
        category: 'BENIGN',
      });
      await temporal.call(({ activity }) =>
        activity.fail({ workflowId, runId, activityId }, failure),
      );
    }
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    if (error instanceof ActivityNotFoundError) return true;
    throw error;
  }
}
