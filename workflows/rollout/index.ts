import { workflowInfo } from '@temporalio/workflow';
import type { RequestOrigin } from '../../activities/consent.js';
import type { Caller } from '../../activities/prepare/request-context.js';
import type { Inspection, Plan } from '../../core/api/contract.js';
import type { InspectInput, ReleaseInput, ReplaceInput } from '../../core/api/requests.js';
import type { SpecInput } from '../../core/api/spec.js';
import type { Status } from '../../core/api/status.js';
import type { Target } from '../../core/api/target.js';
import type { RunStart } from '../../core/progress/run-start.js';
import { BRIEFLY, activity } from '../activities.js';
import { carriedOver, guarded, requestOrigin, singleActivity } from '../entry.js';
import { startReporting } from '../reporting.js';
import type { Prepare } from './acquire-hold.js';
import { Engine } from './engine.js';
import { restoringIfMissing } from './restore-workload.js';
import type { SavedState } from './saved-state.js';
import { RolloutState } from './state.js';

function callerOf(
  startedAt: string = requestOrigin().startedAt,
  start?: RunStart,
): Caller & RequestOrigin {
  const { firstExecutionRunId: rollout, memo } = workflowInfo();
  return {
    ...requestOrigin(),
    rollout,
    startedAt,
    needsGuard: start?.byWorker?.holder === 'guard' || memo?.heldBy === 'guard' || undefined,
    byWorker: !!start?.byWorker || typeof memo?.trigger === 'string' || undefined,
    repairs: start?.byWorker?.repairs || typeof memo?.repair === 'string' || undefined,
  };
}

/** `saved` counts only if the workflow itself passed it, when it continued as new. */
function runEngine(
  check: 'prepareRollout' | 'prepareReplace' | 'prepareRelease',
  input: unknown,
  saved?: SavedState,
): Promise<Status> {
  const carried = carriedOver(saved);
  return guarded(input, () => {
    const settingsRead = startReporting();
    const state = new RolloutState(carried);
    const caller = callerOf(state.startedAt, saved as RunStart | undefined);
    const target = (input as { target?: Target } | null | undefined)?.target;
    const summary = 'Check the request against the cluster';
    const prepare: Prepare = (options, lastHold) => {
      const asking = { ...caller, lastHold, options: state.isPrepared ? state.options : undefined };
      return restoringIfMissing(target, () => activity(summary, options)[check](input, asking));
    };
    return new Engine(state, input, prepare).run(settingsRead);
  });
}

/** Moves a workload's pods to a new template, in place where they can be. */
export function rollout(spec: SpecInput, saved?: SavedState): Promise<Status> {
  return runEngine('prepareRollout', spec, saved);
}

/** Recreates the named pods, within the budget. */
export function replace(request: ReplaceInput, saved?: SavedState): Promise<Status> {
  return runEngine('prepareReplace', request, saved);
}

/** Hands a held workload back to its own controller. */
export function release(request: ReleaseInput, saved?: SavedState): Promise<Status> {
  return runEngine('prepareRelease', request, saved);
}

/** Says what `rollout` would do, and writes nothing. */
export function plan(spec: SpecInput): Promise<Plan> {
  return singleActivity(spec, () =>
    activity('Work out what a rollout would do', BRIEFLY).makePlan(spec, callerOf()),
  );
}

export function inspect(request: InspectInput): Promise<Inspection> {
  return singleActivity(request, () =>
    activity('Read the workload and its pods', BRIEFLY).inspectWorkload(request, callerOf()),
  );
}
