import { CancellationScope, workflowInfo } from '@temporalio/workflow';
import type { Caller } from '../../activities/prepare/request-context.js';
import type { Inspection, Plan } from '../../core/api/contract.js';
import type { InspectInput, ReleaseInput, ReplaceInput } from '../../core/api/requests.js';
import type { SpecInput } from '../../core/api/spec.js';
import type { Status } from '../../core/api/status.js';
import type { RunStart } from '../../core/progress/run-start.js';
import { workerStartOf } from '../../migrations/worker-start.js';
import { BRIEFLY, activity } from '../activities.js';
import {
  carriedOver,
  listedActivity,
  requestOrigin,
  runRequest,
  singleActivity,
} from '../entry.js';
import { withinGrace } from '../interrupt.js';
import { detailsOfPlan } from '../plan-details.js';
import { startReporting } from '../reporting.js';
import type { Steering } from '../steering.js';
import { listen } from './events.js';
import { endWithoutCleanup, finish, refuse } from './finish.js';
import { awaitVolumes } from './growth.js';
import { holdWorkload } from './hold.js';
import { Run, type SavedRun } from './run.js';
import { findPlace } from './start.js';
import { updatePods } from './update-pods.js';

/** Moves a workload's pods to a new template, in place where they can be. */
export function rollout(spec: SpecInput, start?: RunStart): Promise<Status> {
  return runAs('rollout', spec, start);
}

/** Recreates the named pods, within the budget. */
export function replace(request: ReplaceInput, start?: RunStart): Promise<Status> {
  return runAs('replace', request, start);
}

/** Hands a held workload back to its own controller. */
export function release(request: ReleaseInput, start?: RunStart): Promise<Status> {
  return runAs('release', request, start);
}

/** The story of a rollout. `replace` has no hold to write, and `release` no pod to update. */
async function rollOut(run: Run, steering: Steering, saved?: SavedRun): Promise<Status> {
  let firstAnswer;
  try {
    // Where is it in its steps? After a reset it goes on where the earlier run was.
    const prepared = await findPlace(run, steering, saved);
    // One write sets the new template and stops the workload's controller from acting on it.
    if (prepared) firstAnswer = await holdWorkload(run, prepared);
  } catch (error) {
    return refuse(run, steering, error);
  }
  // Step by step, as the planner decides, back again after an abort, and up to the hand-back.
  await updatePods(run, firstAnswer);
  await awaitVolumes(run);
  return finish(run);
}

function runAs(type: Run['type'], input: unknown, start?: RunStart): Promise<Status> {
  const saved = carriedOver(start as SavedRun | undefined);
  return runRequest(input, () => {
    startReporting();
    const byWorker = start?.byWorker ?? workerStartOf(workflowInfo().memo);
    const run = new Run(type, input, { ...callerOf(saved), byWorker });
    const steering = listen(run);
    // A cancellation is an abort, and a rollback must not itself be cancelled.
    return CancellationScope.nonCancellable(() =>
      withinGrace(
        () => run.steps.isStopping || run.events.holdsSupersede,
        () => rollOut(run, steering, saved),
        () => endWithoutCleanup(run, steering),
      ),
    );
  });
}

function callerOf(saved?: SavedRun): Caller {
  const { askedIn, startedAt } = requestOrigin();
  const rollout = workflowInfo().firstExecutionRunId;
  return { rollout, askedIn, startedAt: saved?.startedAt ?? startedAt };
}

/** Says what `rollout` would do, and writes nothing. */
export function plan(spec: SpecInput): Promise<Plan> {
  return listedActivity(
    spec,
    () => activity('Work out what a rollout would do', BRIEFLY).makePlan(spec, callerOf()),
    detailsOfPlan,
  );
}

export function inspect(request: InspectInput): Promise<Inspection> {
  return singleActivity(request, () =>
    activity('Read the workload and its pods', BRIEFLY).inspectWorkload(request, callerOf()),
  );
}
