/*
 * A run that waits heartbeats only every few minutes, so Temporal is slow to find that its worker
 * has died. Every worker therefore has Temporal retry a wait that has given no sign of life since
 * the workload changed, or since this worker started. A retry adds nothing to the history.
 */
import {
  ActivityNotFoundError,
  ApplicationFailure,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import type { Heartbeats } from '../activities/heartbeats.js';
import type { Activities } from '../activities/index.js';
import { findRuns, quoted } from '../client/runs.js';
import { readManaged } from '../core/api/managed.js';
import { type Target, lockId } from '../core/api/target.js';
import { versionsOf } from '../core/managed/actions.js';
import type { Cached } from '../core/managed/observed.js';
import { HEARTBEAT_TIMEOUT_MS } from '../core/progress/heartbeats.js';
import { holdTextOf, storedHold, writesSpec } from '../core/stored/hold.js';
import { type ControllerContext, temporalOf } from './context.js';
import { WorkQueue } from './work-queue.js';
import type { Caches } from './workload/caches.js';

const WAITS: string[] = ['wait', 'watchChecks'] satisfies (keyof Activities)[];
const CONCURRENT_CHECKS = 8;

/** A workload that is held, or whose run was open at the last check. */
interface Followed {
  target: Target;
  version?: string;
  isHeld?: boolean;
  mayWaitForOthers?: boolean;
  /** The first and the latest change that no check has covered yet. */
  changed?: { first: number; latest: number };
}

export function retrySilentWaits(
  context: ControllerContext,
  caches: Caches,
  heartbeats: Heartbeats,
): { stop(): void } {
  const { taskQueue, log } = context;
  const followed = new Map<string, Followed>();

  const check = async (id: string): Promise<number | undefined> => {
    const entry = followed.get(id);
    if (!entry?.changed) return undefined;
    if (heartbeats.isBusy(id)) return HEARTBEAT_TIMEOUT_MS;
    const since = entry.changed.first;
    const isOpen = await retryIfSilent(context, heartbeats, id, since);
    const { latest } = entry.changed;
    entry.changed = latest > since ? { first: latest, latest } : undefined;
    if (entry.changed) return HEARTBEAT_TIMEOUT_MS;
    if (!isOpen && !entry.isHeld) followed.delete(id);
    return undefined;
  };
  const checks = new WorkQueue({
    keyOf: String,
    reconcile: check,
    concurrency: CONCURRENT_CHECKS,
    log,
  });

  const noteChange = (id: string, entry: Followed): void => {
    const now = Date.now();
    if (!entry.changed) checks.add(id, HEARTBEAT_TIMEOUT_MS);
    entry.changed = { first: entry.changed?.first ?? now, latest: now };
    followed.set(id, entry);
  };

  caches.listen((target) => {
    const id = lockId(taskQueue, target);
    const cached = caches.read(target);
    const entry = followed.get(id) ?? { target };
    const isHeld = cached !== undefined && holdTextOf(cached) !== undefined;
    const version = versionsOf([cached?.workload, cached?.guard]);
    if ((!followed.has(id) && !isHeld) || entry.version === version) return;
    const wasHeld = entry.isHeld;
    noteChange(
      id,
      Object.assign(entry, { version, isHeld, mayWaitForOthers: mayWaitForOthers(cached) }),
    );
    if (isHeld || !wasHeld) return;
    for (const [other, each] of followed) {
      const isNeighbour = each.target.namespace === target.namespace;
      if (isNeighbour && each.mayWaitForOthers !== false) noteChange(other, each);
    }
  });

  // A `replace` has no hold, and neither has a run whose hold someone has removed.
  const followOpenRuns = async (): Promise<undefined> => {
    const filter = `TaskQueue = ${quoted(taskQueue)} AND ExecutionStatus = 'Running'`;
    for (const { id, subject } of await findRuns(temporalOf(context), filter, 5000, () => true)) {
      const isOfWorkload = subject && 'kind' in subject && id === lockId(taskQueue, subject);
      if (isOfWorkload && !followed.has(id)) noteChange(id, { target: subject });
    }
  };
  const atStart = new WorkQueue({ keyOf: String, reconcile: followOpenRuns, concurrency: 1, log });
  atStart.add('open runs');
  return { stop: () => [checks, atStart].forEach((queue) => queue.stop()) };
}

/** With `group` or `after`, a run waits for other workloads. A command's options cannot be seen here. */
function mayWaitForOthers(cached: Cached | undefined): boolean {
  const options = cached && readManaged(cached)?.options;
  const hold = cached && storedHold(cached);
  if (!options || (hold && writesSpec(hold.holder))) return true;
  return options.group !== undefined || Boolean(options.after?.length);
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
