import { ActivityNotFoundError, ApplicationFailure } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import type { Heartbeats } from '../../activities/heartbeats.js';
import type { Activities } from '../../activities/index.js';
import type { Temporal } from '../../client/temporal.js';
import { type Target, lockId } from '../../core/api/target.js';
import { HEARTBEAT_TIMEOUT_MS } from '../../core/progress/heartbeats.js';
import { unlessGone } from './start-run.js';

const WAITS: string[] = ['wait', 'watchChecks'] satisfies (keyof Activities)[];

/**
 * A run that waits heartbeats only every few minutes, so Temporal is slow to find that its worker
 * has died. This has Temporal retry a wait that has given no sign of life for some seconds, unless
 * this worker runs it. A retry adds nothing to the history.
 */
export async function retrySilentWait(
  temporal: Temporal,
  heartbeats: Heartbeats,
  target: Target,
): Promise<void> {
  const workflowId = lockId(temporal.taskQueue, target);
  const since = Date.now() - HEARTBEAT_TIMEOUT_MS;
  const run = await temporal
    .call(({ workflow }) => workflow.getHandle(workflowId).describe())
    .catch(unlessGone);
  if (run?.status.name !== 'RUNNING') return;
  const { runId } = run;
  for (const pending of run.raw.pendingActivities ?? []) {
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
    await temporal
      .call(({ activity }) => activity.fail({ workflowId, runId, activityId }, failure))
      .catch((error: unknown) => {
        if (!(error instanceof ActivityNotFoundError)) unlessGone(error);
      });
  }
}
