import { ActivityFailure } from '@temporalio/workflow';
import { same } from '../../core/api/fingerprint.js';
import { withSteps } from '../../core/progress/step-state.js';
import { causeOf } from '../ending.js';
import { unlessStopped } from '../interrupt.js';
import { Run } from './run.js';

/** Takes the workload's changed options and strategy into the open rollout, at its present step. */
export async function reconfigure(run: Run): Promise<void> {
  const { steps, workload, status, publisher } = run;
  workload.facts.hasNewSettings = false;
  let prepared;
  try {
    prepared = await unlessStopped(
      () => steps.isStopping,
      () => run.prepareWithNewOptions(),
    );
  } catch (error) {
    if (!(error instanceof ActivityFailure)) throw error;
    return status.note(
      `It keeps its options, since the new ones cannot be used: ${causeOf(error).message}`,
    );
  }
  if (!prepared?.held) return;

  const { options } = prepared.desired;
  const hasNewOptions = !same(options, workload.request.options);
  const hasNewChecks = !same(options.checks, workload.request.options.checks);
  workload.optionsChanged(prepared.desired);
  status.remarks.optionsFrom = prepared.optionsFrom;
  publisher.pendingMemo = { ...publisher.pendingMemo, settings: prepared.memo.settings };
  if (hasNewChecks) run.timer.stop();
  if (!steps.isAborted && !same(options.steps, steps.progress.steps)) {
    steps.update(withSteps(steps.progress, options.steps));
  }
  const { stall } = steps.progress;
  if (stall && (hasNewOptions || stall.mayPass)) {
    run.endStall(`its ${hasNewOptions ? 'options have' : 'strategy has'} changed`);
  }
  publisher.publish();
}
