import {
  ActivityCancellationType,
  ActivityFailure,
  CancellationScope,
  condition,
  isCancellation,
  sleep,
} from '@temporalio/workflow';

/** For an activity under `unlessStopped` that writes: the attempt under way is waited for. */
export const BETWEEN_ATTEMPTS = {
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
};

/** How long a workflow that was told to stop may take to finish its writes and clean up. */
const GRACE_MS = 15_000;

/** Cancels the activities of `work` once `stop` is true. */
export async function cancelledWhen<T>(
  stop: () => boolean,
  work: () => Promise<T>,
  scope = new CancellationScope(),
): Promise<T> {
  let settled = false;
  void condition(() => settled || stop()).then(
    () => !settled && scope.cancel(),
    () => undefined,
  );
  try {
    return await scope.run(work);
  } finally {
    settled = true;
  }
}

/** Runs activities that wait out an outage. Undefined if `stop` came true before they succeeded. */
export async function unlessStopped<T>(
  stop: () => boolean,
  work: () => Promise<T>,
): Promise<T | undefined> {
  const scope = new CancellationScope();
  try {
    return await cancelledWhen(stop, work, scope);
  } catch (error) {
    // An attempt that fails after it was cancelled is reported with its own failure.
    const ended = isCancellation(error) || error instanceof ActivityFailure;
    if (scope.consideredCancelled && ended) return undefined;
    throw error;
  }
}

/**
 * Runs `work`, but once `stop` is true gives it only so long, and then ends with `cutShort`. That
 * leaves the cluster as a termination would, and the next workflow goes on from there.
 */
export function withinGrace<T>(
  stop: () => boolean,
  work: () => Promise<T>,
  cutShort: () => T,
): Promise<T> {
  const overdue = async (): Promise<T> => {
    await condition(stop);
    await sleep(GRACE_MS, { summary: 'Time to stop in good order' });
    return cutShort();
  };
  return Promise.race([work(), overdue()]);
}
