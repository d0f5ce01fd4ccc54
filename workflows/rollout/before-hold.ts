/* What a rollout may have to do before its hold: pull images, and replace the StatefulSet object. */
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import { describeImmutableFields } from '../../core/progress/describe-immutable-fields.js';
import { activity } from '../activities.js';
import { causeOf } from '../ending.js';
import { unlessStopped } from '../interrupt.js';
import { prePull } from './pre-pull.js';
import type { Run } from './run.js';

/** Comes before the hold, so that not even a lost pod comes back on an image that cannot be pulled. */
export async function pullImages(
  run: Run,
  { template, images }: NonNullable<Prepared['prePull']>,
): Promise<void> {
  const { steps, workload, status, publisher } = run;
  run.accept();
  for (;;) {
    if (steps.progress.stall) await run.untilRetried();
    if (steps.isCalledOff) return;
    status.doing(`pulling ${images.join(', ')} on the pods' nodes`);
    publisher.publish();
    const why = await unlessStopped(
      () => steps.isCalledOff,
      () => prePull(workload.request, template, images),
    );
    if (why === undefined || steps.isCalledOff) return;
    if (workload.request.options.onFailure === 'Rollback') run.rollBackAfterFailure(why);
    else run.stall(why);
  }
}

/** No signal interrupts this, since the StatefulSet is missing for a moment. */
export async function replaceObject(run: Run, replacement: ObjectReplacement): Promise<void> {
  const { steps, workload, status, publisher } = run;
  const { replaceStatefulSet } = activity(replacement.summary);
  run.accept();
  workload.facts.isBeingReplaced = true;
  const { sizes } = replacement.shape;
  if (Object.keys(sizes).length > 0 && !replacement.cannotGrow) {
    steps.update({ grows: { ...steps.progress.grows, ...sizes } });
  }
  for (;;) {
    status.doing(replacement.summary);
    publisher.publish();
    try {
      await replaceStatefulSet(workload.request.target, replacement);
      workload.facts.isBeingReplaced = false;
      workload.facts.replacedFields = describeImmutableFields(replacement.shape);
      return;
    } catch (error) {
      const { message, type } = causeOf(error);
      // A refusal comes before the first write. After any other error the object may be gone.
      if (type !== 'Unexpected') throw error;
      if (steps.isCalledOff) return;
      run.stall(`the StatefulSet object could not be replaced: ${message}`);
      await run.untilRetried();
      if (steps.isStopping) return;
    }
  }
}
