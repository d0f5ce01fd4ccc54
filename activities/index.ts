import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import {
  inspectRequest,
  pinRequest,
  releaseRequest,
  replaceRequest,
  scaleRequest,
  unpinRequest,
} from '../core/api/requests.js';
import { specRequest } from '../core/api/spec.js';
import type { Target } from '../core/api/target.js';
import { authorize, callableBy, ofTarget, ofTargetField, onRequest } from './access.js';
import { watchChecks } from './checks/watch.js';
import { nextDisruptionStep } from './disruption/next-step.js';
import { recordEvent } from './events/record-event.js';
import { withBoundedRetries } from './failures.js';
import { checkFleet } from './fleet/check.js';
import { readEarlierFleet } from './fleet/earlier-fleet.js';
import { awaitMember } from './fleet/member-rollout.js';
import { Heartbeats } from './heartbeats.js';
import { readEarlierRun } from './history/earlier-run.js';
import { callHook } from './hooks/call.js';
import { pinPods, unpinPods } from './pins/commands.js';
import { recordPins } from './pins/rollout.js';
import { clearPrePull } from './pre-pull/clean-up.js';
import { pullImages } from './pre-pull/pull.js';
import { asFirstCall } from './prepare/first-call.js';
import { findHold, holdWorkload } from './prepare/hold.js';
import { inspectWorkload } from './prepare/inspect.js';
import { makePlan } from './prepare/plan.js';
import { prepareRelease } from './prepare/release.js';
import { prepareReplace } from './prepare/replace.js';
import { prepareRollback } from './prepare/rollback.js';
import { prepareRollout } from './prepare/rollout.js';
import { finishRun } from './reconcile/finish.js';
import { observe } from './reconcile/observe.js';
import { applyPodActions } from './reconcile/pod-actions.js';
import { applyWorkloadAction } from './reconcile/workload-actions.js';
import { readEarlierNotifications } from './reporting/earlier-notifications.js';
import { nextStatus } from './reporting/follow.js';
import { ignored } from './reporting/ignored.js';
import { postNotification, queueNotification } from './reporting/notifications.js';
import { readObjectSignal } from './reporting/object-signal.js';
import { stalled } from './reporting/stalled.js';
import { workerSettings } from './reporting/worker-settings.js';
import type { Runtime } from './runtime.js';
import { prepareScale } from './scale/prepare.js';
import { awaitBatch } from './scale/wait.js';
import { setReplicas, settleClaims } from './scale/writes.js';
import { awaitGrowth } from './volumes/growth.js';
import { replaceObject } from './volumes/replace-statefulset.js';

const LOCK_HOLDERS = ['rollout', 'replace', 'release'] as const;
const WITH_STATUS = [...LOCK_HOLDERS, 'scale', 'fleet'] as const;

const onTarget = callableBy(LOCK_HOLDERS, ofTarget);
const onDesiredState = callableBy(LOCK_HOLDERS, ofTargetField);
const onScaling = callableBy(['scale'], ofTargetField);

/** The keys are the activities' names in Temporal. Each runs only once `authorize` has passed it. */
const ACTIVITIES = {
  // Checking a request.
  prepareRollout: onRequest('rollout', specRequest, 'spec')(asFirstCall(prepareRollout)),
  prepareReplace: onRequest('replace', replaceRequest)(asFirstCall(prepareReplace)),
  prepareRelease: onRequest('release', releaseRequest)(asFirstCall(prepareRelease)),
  prepareRollback: onDesiredState(prepareRollback),
  prepareScale: onRequest('scale', scaleRequest, 'scale request')(prepareScale),
  checkFleet: callableBy(['fleet'])(checkFleet),
  makePlan: onRequest('plan', specRequest, 'spec')(makePlan),
  inspectWorkload: onRequest('inspect', inspectRequest)(inspectWorkload),

  // The hold, and the replacement of a StatefulSet object.
  holdWorkload: onTarget(holdWorkload),
  findHold: onTarget(findHold),
  replaceStatefulSet: onTarget(replaceObject),
  awaitGrowth: onTarget(awaitGrowth),

  // One function goes by several names, so that the Temporal UI shows what each call does.
  look: onDesiredState(observe),
  wait: onDesiredState(observe),
  updateInPlace: onDesiredState(applyPodActions),
  recreate: onDesiredState(applyPodActions),
  tendPods: onDesiredState(applyPodActions),
  fence: onDesiredState(applyWorkloadAction),
  park: onDesiredState(applyWorkloadAction),
  unpark: onDesiredState(applyWorkloadAction),
  balance: onDesiredState(applyWorkloadAction),
  takeTurn: onDesiredState(applyWorkloadAction),
  handBack: onDesiredState(applyWorkloadAction),
  finishRun: onTarget(finishRun),

  // Pins.
  recordPins: onDesiredState(recordPins),
  pinPods: onRequest('pin', pinRequest, 'pin request')(pinPods),
  unpinPods: onRequest('unpin', unpinRequest, 'unpin request')(unpinPods),

  // Scaling.
  setReplicas: onScaling(setReplicas),
  awaitBatch: onScaling(awaitBatch),
  settleClaims: onScaling(settleClaims),

  // Drains and scale-ins of a StatefulSet with members.
  nextDisruptionStep: callableBy(['disruption'], ofTargetField)(nextDisruptionStep),

  // Going on after a reset.
  readEarlierRun: callableBy(WITH_STATUS)(readEarlierRun),
  readEarlierFleet: callableBy(['fleet'])(readEarlierFleet),
  awaitMember: callableBy(['fleet'])(awaitMember),
  readEarlierNotifications: callableBy(['notify'])(readEarlierNotifications),

  // Hooks, checks and pre-pull.
  callHook: callableBy([...LOCK_HOLDERS, 'disruption'], ofTarget)(callHook),
  watchChecks: onTarget(watchChecks),
  pullImages: onDesiredState(pullImages),
  clearPrePull: onTarget(clearPrePull),

  // Telling people, and hearing from them.
  workerSettings: callableBy([...WITH_STATUS, 'plan', 'pin', 'unpin', 'disruption'])(
    workerSettings,
  ),
  recordEvent: onTarget(recordEvent),
  stalled: onTarget(stalled),
  ignored: callableBy(WITH_STATUS)(ignored),
  queueNotification: callableBy([...LOCK_HOLDERS, 'fleet', 'disruption'])(queueNotification),
  postNotification: callableBy(['notify'])(postNotification),
  readObjectSignal: onTarget(readObjectSignal),
  nextStatus: onRequest('follow', inspectRequest)(nextStatus),
};

export type Activities = {
  [Name in keyof typeof ACTIVITIES]: (typeof ACTIVITIES)[Name]['activity'] extends (
    runtime: Runtime,
    ...args: infer Args
  ) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/**
 * These take turns, so that a worker busy with rollouts still answers a plan. Those that write
 * pods may wait first, and so take a turn for each round of writes.
 */
const QUEUED = new Set<string>([
  'prepareRollout',
  'holdWorkload',
  'look',
  'recordEvent',
  'park',
  'unpark',
  'balance',
  'handBack',
  'finishRun',
] satisfies (keyof Activities)[]);

export function createActivities(runtime: Runtime, heartbeats = new Heartbeats()): Activities {
  const bound = Object.entries(ACTIVITIES).map(([name, { access, activity }]) => [
    name,
    (...args: unknown[]) => {
      let target: Target | undefined;
      const work = async (): Promise<unknown> => {
        target = await authorize(runtime, access, args[0]);
        // Temporal may have given the activity to another worker while it was queued here.
        Context.current().cancellationSignal.throwIfAborted();
        return (activity as (...all: unknown[]) => unknown)(runtime, ...args);
      };
      return heartbeats.during(() =>
        run(QUEUED.has(name) ? () => runtime.inTurn(work) : work).finally(() =>
          tellIfAbandoned(runtime, target),
        ),
      );
    },
  ]);
  return Object.fromEntries(bound) as Activities;
}

function run(work: () => Promise<unknown>): Promise<unknown> {
  // Each request under way listens for the cancellation, and Node warns of more than ten.
  setMaxListeners(0, Context.current().cancellationSignal);
  return withBoundedRetries(work);
}

function tellIfAbandoned(runtime: Runtime, target: Target | undefined): void {
  const { info, cancellationDetails } = Context.current();
  const { workflowId } = info.workflowExecution ?? {};
  if (workflowId && target && cancellationDetails?.notFound) {
    runtime.onAbandoned(workflowId, target);
  }
}
