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
import { type Access, authorize, ofRequest, ofTarget, ofTargetField } from './access.js';
import { watchChecks } from './checks/watch.js';
import { recordEvent } from './events/record-event.js';
import { withBoundedRetries } from './failures.js';
import { finishRun } from './reconcile/finish.js';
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
import { observe } from './reconcile/observe.js';
import { applyPodActions } from './reconcile/pod-actions.js';
import { applyWorkloadAction } from './reconcile/workload-actions.js';
import { readEarlierNotifications } from './reporting/earlier-notifications.js';
import { postNotification, queueNotification } from './reporting/notifications.js';
import { readObjectSignal } from './reporting/object-signal.js';
import { stalled } from './reporting/stalled.js';
import { workerSettings } from './reporting/worker-settings.js';
import type { Runtime } from './runtime.js';
import { prepareScale } from './scale/prepare.js';
import { awaitBatch } from './scale/wait.js';
import { setReplicas, settleClaims } from './scale/writes.js';
import { createTurns } from './turns.js';
import { replaceObject, restoreSnapshot } from './volumes/replace-statefulset.js';

/** The keys are the activities' names in Temporal. */
const ACTIVITIES = {
  // Checking a request.
  prepareRollout: asFirstCall(prepareRollout),
  prepareReplace: asFirstCall(prepareReplace),
  prepareRelease: asFirstCall(prepareRelease),
  prepareRollback,
  prepareScale,
  checkFleet,
  makePlan,
  inspectWorkload,
  readEarlierRun,

  // The hold, and the replacement of a StatefulSet object.
  holdWorkload,
  findHold,
  replaceStatefulSet: replaceObject,
  restoreSnapshot,

  // One function goes by several names, so that the Temporal UI shows what each call does.
  look: observe,
  wait: observe,
  updateInPlace: applyPodActions,
  recreate: applyPodActions,
  tendPods: applyPodActions,
  fence: applyWorkloadAction,
  park: applyWorkloadAction,
  unpark: applyWorkloadAction,
  balance: applyWorkloadAction,
  takeTurn: applyWorkloadAction,
  handBack: applyWorkloadAction,
  finishRun,

  // Pins.
  recordPins,
  pinPods,
  unpinPods,

  // Scaling.
  setReplicas,
  awaitBatch,
  settleClaims,

  // Going on after a reset.
  readEarlierFleet,
  awaitMember,
  readEarlierNotifications,

  // Hooks, checks and pre-pull.
  callHook,
  watchChecks,
  pullImages,
  clearPrePull,

  // Telling people, and hearing from them.
  workerSettings,
  recordEvent,
  stalled,
  queueNotification,
  postNotification,
  readObjectSignal,
};

type Activity = (runtime: Runtime, ...args: unknown[]) => unknown;

export type Activities = {
  [Name in keyof typeof ACTIVITIES]: (typeof ACTIVITIES)[Name] extends (
    runtime: Runtime,
    ...args: infer Args
  ) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

const LOCK_HOLDERS = ['rollout', 'replace', 'release'] as const;
const ON_DESIRED_STATE = { workflows: LOCK_HOLDERS, subject: ofTargetField };
const ON_TARGET = { workflows: LOCK_HOLDERS, subject: ofTarget };
const ON_SCALING = { workflows: ['scale'], subject: ofTargetField } as const;

/** Every activity needs an entry, and runs only once `authorize` has passed it. */
const ACCESS: { [Name in keyof Activities]: Access<Parameters<Activities[Name]>> } = {
  prepareRollout: { workflows: ['rollout'], subject: ofRequest(specRequest, 'spec') },
  prepareReplace: { workflows: ['replace'], subject: ofRequest(replaceRequest, 'request') },
  prepareRelease: { workflows: ['release'], subject: ofRequest(releaseRequest, 'request') },
  prepareScale: { workflows: ['scale'], subject: ofRequest(scaleRequest, 'scale request') },
  makePlan: { workflows: ['plan'], subject: ofRequest(specRequest, 'spec') },
  inspectWorkload: { workflows: ['inspect'], subject: ofRequest(inspectRequest, 'request') },
  pinPods: { workflows: ['pin'], subject: ofRequest(pinRequest, 'pin request') },
  unpinPods: { workflows: ['unpin'], subject: ofRequest(unpinRequest, 'unpin request') },
  checkFleet: { workflows: ['fleet'], subject: null },
  readEarlierFleet: { workflows: ['fleet'], subject: null },
  awaitMember: { workflows: ['fleet'], subject: null },
  readEarlierNotifications: { workflows: ['notify'], subject: null },
  watchChecks: {
    workflows: ['rollout'],
    subject: (_checks, _step, part) => ofTarget(part?.target),
  },
  prepareRollback: ON_DESIRED_STATE,
  holdWorkload: ON_TARGET,
  findHold: ON_TARGET,
  replaceStatefulSet: ON_TARGET,
  restoreSnapshot: ON_TARGET,
  look: ON_DESIRED_STATE,
  wait: ON_DESIRED_STATE,
  updateInPlace: ON_DESIRED_STATE,
  recreate: ON_DESIRED_STATE,
  tendPods: ON_DESIRED_STATE,
  fence: ON_DESIRED_STATE,
  park: ON_DESIRED_STATE,
  unpark: ON_DESIRED_STATE,
  balance: ON_DESIRED_STATE,
  takeTurn: ON_DESIRED_STATE,
  handBack: ON_DESIRED_STATE,
  recordPins: ON_DESIRED_STATE,
  finishRun: ON_TARGET,
  setReplicas: ON_SCALING,
  awaitBatch: ON_SCALING,
  settleClaims: ON_SCALING,
  callHook: ON_TARGET,
  pullImages: ON_DESIRED_STATE,
  clearPrePull: ON_TARGET,
  recordEvent: ON_TARGET,
  stalled: ON_TARGET,
  readObjectSignal: ON_TARGET,
  workerSettings: { workflows: [...LOCK_HOLDERS, 'scale', 'fleet'], subject: null },
  readEarlierRun: { workflows: [...LOCK_HOLDERS, 'scale', 'fleet'], subject: null },
  queueNotification: { workflows: [...LOCK_HOLDERS, 'fleet'], subject: null },
  postNotification: { workflows: ['notify'], subject: null },
};

/** These take turns, so that a worker busy with rollouts still answers a plan. */
const QUEUED = new Set<string>([
  'prepareRollout',
  'holdWorkload',
  'look',
  'recordEvent',
  'updateInPlace',
  'recreate',
  'tendPods',
  'park',
  'unpark',
  'balance',
  'handBack',
  'finishRun',
] satisfies (keyof Activities)[]);

export function createActivities(runtime: Runtime, heartbeats = new Heartbeats()): Activities {
  const inTurn = createTurns();
  const bound = Object.entries(ACTIVITIES).map(([name, activity]) => [
    name,
    (...args: unknown[]) => {
      const access = ACCESS[name as keyof Activities] as Access<unknown[]>;
      let target: Target | undefined;
      const work = async (): Promise<unknown> => {
        target = await authorize(runtime, access, args);
        // Temporal may have given the activity to another worker while it was queued here.
        Context.current().cancellationSignal.throwIfAborted();
        return (activity as Activity)(runtime, ...args);
      };
      return heartbeats.during(() =>
        run(QUEUED.has(name) ? () => inTurn(work) : work).finally(() =>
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
