import { Context } from '@temporalio/activity';
import {
  inspectRequest,
  pinRequest,
  releaseRequest,
  replaceRequest,
  scaleRequest,
  unpinRequest,
} from '../core/api/requests.js';
import { spec } from '../core/api/spec.js';
import { type Access, authorize, ofField, ofLock, ofRequest, ofTarget } from './access.js';
import { createConcurrencyLimiter } from './concurrency-limiter.js';
import { withBoundedRetries } from './failures.js';
import { fleetActivities } from './fleet/index.js';
import { pinActivities } from './pins/index.js';
import { endPins, recordPins } from './pins/rollout.js';
import { findHold, holdWorkload } from './prepare/hold.js';
import { inspectWorkload, makePlan } from './prepare/plan.js';
import { prepareRelease } from './prepare/release.js';
import { prepareReplace } from './prepare/replace.js';
import { prepareRollback } from './prepare/rollback.js';
import { prepareRollout } from './prepare/rollout.js';
import { observe } from './reconcile/observe.js';
import { applyPodActions } from './reconcile/pod-actions.js';
import { applyWorkloadAction } from './reconcile/workload-actions.js';
import type { Runtime } from './runtime.js';
import { safetyActivities } from './safety/index.js';
import { scaleActivities } from './scale/index.js';
import { reshape, restoreSnapshot } from './volumes/replace-statefulset.js';

const HEARTBEAT_MS = 500;

// An activity's name is the first thing that the Temporal UI shows, so some go by several.
const all = {
  ...{ prepareRollout, prepareRollback, prepareReplace, prepareRelease, makePlan, inspectWorkload },
  ...{ holdWorkload, findHold, reshape, restoreSnapshot, recordPins, endPins },
  ...{
    look: observe,
    wait: observe,
    updateInPlace: applyPodActions,
    recreate: applyPodActions,
    tendPods: applyPodActions,
  },
  ...{
    fence: applyWorkloadAction,
    park: applyWorkloadAction,
    unpark: applyWorkloadAction,
    balance: applyWorkloadAction,
    takeTurn: applyWorkloadAction,
    handBack: applyWorkloadAction,
  },
  ...pinActivities,
  ...scaleActivities,
  ...safetyActivities,
  ...fleetActivities,
};

type Activity = (runtime: Runtime, ...args: unknown[]) => unknown;

export type Activities = {
  [Name in keyof typeof all]: (typeof all)[Name] extends (
    runtime: Runtime,
    ...args: infer Args
  ) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

const ENGINE = ['rollout', 'replace', 'release'] as const;
const onGoal = { workflows: ENGINE, subject: ofField };
const onTarget = { workflows: ENGINE, subject: ofTarget };
const onScaling = { workflows: ['scale'], subject: ofField } as const;

/** Every activity needs an entry, and runs only once `authorize` has passed it. */
const ACCESS: { [Name in keyof Activities]: Access<Parameters<Activities[Name]>> } = {
  prepareRollout: { workflows: ['rollout'], subject: ofRequest(spec, 'spec') },
  prepareReplace: { workflows: ['replace'], subject: ofRequest(replaceRequest, 'request') },
  prepareRelease: { workflows: ['release'], subject: ofRequest(releaseRequest, 'request') },
  prepareScale: { workflows: ['scale'], subject: ofRequest(scaleRequest, 'scale request') },
  makePlan: { workflows: ['plan'], subject: ofRequest(spec, 'spec') },
  inspectWorkload: { workflows: ['inspect'], subject: ofRequest(inspectRequest, 'request') },
  pinPods: { workflows: ['pin'], subject: ofRequest(pinRequest, 'pin request') },
  unpinPods: { workflows: ['unpin'], subject: ofRequest(unpinRequest, 'unpin request') },
  checkFleet: { workflows: ['fleet'], subject: null },
  watchChecks: { workflows: ['rollout'], subject: ofLock },
  ...{ look: onGoal, wait: onGoal, updateInPlace: onGoal, recreate: onGoal, tendPods: onGoal },
  ...{ fence: onGoal, park: onGoal, unpark: onGoal, balance: onGoal, takeTurn: onGoal },
  ...{ handBack: onGoal, prepareRollback: onGoal, recordPins: onGoal, pullImages: onGoal },
  ...{ holdWorkload: onTarget, findHold: onTarget, reshape: onTarget, restoreSnapshot: onTarget },
  ...{ endPins: onTarget, callHook: onTarget, clearPrePull: onTarget, recordEvent: onTarget },
  ...{ setReplicas: onScaling, awaitBatch: onScaling, settleClaims: onScaling },
};

/** A rollout's own steps, which take turns so that a busy worker still answers a plan. */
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
] satisfies (keyof Activities)[]);

export function createActivities(runtime: Runtime): Activities {
  const limiter = createConcurrencyLimiter();
  const bound = Object.entries(all).map(([name, activity]) => [
    name,
    (...args: unknown[]) => {
      const work = async (): Promise<unknown> => {
        await authorize(runtime, ACCESS[name as keyof Activities] as Access<unknown[]>, args);
        return (activity as Activity)(runtime, ...args);
      };
      return run(QUEUED.has(name) ? () => limiter(work) : work);
    },
  ]);
  return Object.fromEntries(bound) as Activities;
}

async function run(work: () => Promise<unknown>): Promise<unknown> {
  const context = Context.current();
  const beat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  try {
    return await withBoundedRetries(work);
  } finally {
    clearInterval(beat);
  }
}
