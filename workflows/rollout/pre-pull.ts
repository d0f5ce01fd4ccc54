import {
  ActivityCancellationType,
  CancellationScope,
  isCancellation,
  rootCause,
} from '@temporalio/workflow';
import { milliseconds } from '../../core/api/duration.js';
import { LIMITS } from '../../core/api/limits.js';
import { listOf, shorten } from '../../core/api/text.js';
import type { Template } from '../../core/objects/objects.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { BEST_EFFORT, activity } from '../activities.js';

/** Pulls images on the nodes of the workload's pods. Returns why that failed, if it did. */
export async function prePull(
  { target, options }: Pick<DesiredState, 'target' | 'options'>,
  template: Template,
  images: string[],
): Promise<string | undefined> {
  const { pullImages } = activity(shorten(`Pre-pull ${listOf(images)}`, 150), {
    // Each node has its own deadline, and their number is not known here.
    startToCloseTimeout: LIMITS.durationMs,
    // A cancelled attempt that was not waited for could create a pod after the cleanup below.
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
  const timeoutMs = milliseconds(options.timeout);
  let failure: string | undefined;
  try {
    const { skip } = options;
    failure = await pullImages({ target, template, images, skip, timeoutMs });
  } catch (error) {
    if (isCancellation(error)) throw error;
    failure = rootCause(error) ?? 'no reason was given';
  } finally {
    // If this fails, the workers' periodic sweep deletes the pods.
    await CancellationScope.nonCancellable(() =>
      activity('Remove the pods that pulled', BEST_EFFORT).clearPrePull(target),
    ).catch(() => undefined);
  }
  return failure ? `pre-pull failed: ${failure}` : undefined;
}
