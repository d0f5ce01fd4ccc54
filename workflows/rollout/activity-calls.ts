import {
  ActivityCancellationType,
  ActivityFailure,
  CancellationScope,
  condition,
  patched,
  workflowInfo,
} from '@temporalio/workflow';
import { milliseconds } from '../../core/api/duration.js';
import {
  type Decision,
  NOT_DONE,
  NOT_DRIVEN,
  type PodAction,
  type ReconcileResult,
  type WorkloadAction,
} from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { type StepState, waitingStepOf } from '../../core/progress/step-state.js';
import { LONG_WAIT, activity } from '../activities.js';
import { causeOf, isPermanent } from '../ending.js';
import type { RolloutState } from './state.js';

/** The planner's answer to what comes next. */
export type Next = ReconcileResult['next'];

/** A write is tried once. If it fails, its pods are fenced and then read to see what became of it. */
const ONCE = { retry: { maximumAttempts: 1 } };
const COOLDOWN_MS = 500;
/** A write that fails this often and this long, and not for an outage, will not succeed. */
const GIVE_UP_AFTER = { failures: 3, ms: 5000 };
/** Leaves room below Temporal's suggested 4,096 for one batch's hooks. */
const EVENTS_PER_RUN = 3000;

export function isHistoryFull(slack = 0): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  return historyLength > EVENTS_PER_RUN + slack || continueAsNewSuggested;
}

/** Runs an activity that ends by planning, and returns the planner's answer. */
async function callAndPlan(
  state: RolloutState,
  digest: StatusDigest,
  call: () => Promise<ReconcileResult | undefined>,
): Promise<Next | undefined> {
  state.planRequested();
  const result = await call();
  if (!result) return undefined;
  state.planReceived(result, digest);
  return result.next;
}

/** Waits for the cluster to differ from `last`, or for a signal. With no `last`, it only looks. */
export function observe(state: RolloutState, last?: Decision): Promise<Next | undefined> {
  const digest = state.pods.digest();
  const desired = state.desired();
  const { generation } = state;
  // A look is quick, and cutting it short at every finished hook could starve the rollout.
  const isInterrupted = (): boolean =>
    last
      ? state.generation !== generation || isHistoryFull()
      : state.stepState.superseded && desired.mode !== 'stall';
  const summary = last ? `Wait for ${awaited(state.stepState, last)}` : 'See where the pods stand';
  // It only reads, so nothing needs to wait for it to stop.
  const options = {
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    ...(last && hasNoDeadline(last) && LONG_WAIT),
  };
  const read = activity(summary, options)[last ? 'wait' : 'look'];
  const inStall = desired.mode === 'stall' && {
    outline: state.pods.outline(),
    failed: state.pods.names('Failed').length,
  };
  const known = last && { kind: last.kind, why: watchedReason(last), ...inStall };
  const scope = new CancellationScope();
  return callAndPlan(state, digest, () =>
    scope.run(async () => {
      const reading = read(desired, digest, known);
      try {
        return await Promise.race([reading, condition(isInterrupted).then(() => undefined)]);
      } finally {
        scope.cancel();
      }
    }),
  );
}

/** A pause, a timer, a stall, or a wait for a window, an approval or another rollout. */
function hasNoDeadline(last: Decision): boolean {
  return last.kind !== 'wait' || last.openEnded === true;
}

/** The reason that the status shows, so that the activity returns when it has another. */
function watchedReason(last: Decision): string | undefined {
  return last.kind === 'wait' || (last.kind === 'failed' && last.external) ? last.why : undefined;
}

function awaited(stepState: StepState, last: Decision): string {
  if (last.kind === 'wait') return last.why;
  if (stepState.stall) return `the signal advance or abort: ${stepState.stall.why}`;
  if (stepState.paused) return 'the signal resume';
  const step = waitingStepOf(stepState);
  switch (step?.kind) {
    case 'timer':
      return 'the timer, or the signal advance';
    case 'pause':
    case undefined:
      return 'the signal advance';
  }
}

export function writePods(
  state: RolloutState,
  actions: PodAction[],
  summary: string,
): Promise<Next | undefined> {
  const digest = state.pods.digest(actions);
  state.podWritesStarted(actions);
  const name = activityFor(actions);
  const write = activity(summary, ONCE)[name];
  return callAndPlan(state, digest, () =>
    write(state.desired(), actions, digest).then(
      (result) => succeeded(state, name, result),
      (error: unknown) => {
        const { type, details = [] } = causeOf(error);
        if (type === NOT_DONE) return succeeded(state, name, details[0] as ReconcileResult);
        if (type !== NOT_DRIVEN) state.podWritesUnconfirmed(actions);
        return failed(state, name, error);
      },
    ),
  );
}

/** The three do the same. The name is for the reader of the history. */
function activityFor(actions: PodAction[]): 'tendPods' | 'recreate' | 'updateInPlace' {
  const updates = actions.filter(({ method }) => method);
  const onlyDrains = updates.every(({ verb }) => verb === 'closeGate');
  if (!updates[0] || (onlyDrains && patched('drain-is-no-update'))) return 'tendPods';
  return updates[0].method === 'Recreate' ? 'recreate' : 'updateInPlace';
}

export function writeWorkload(
  state: RolloutState,
  action: WorkloadAction,
): Promise<Next | undefined> {
  const digest = state.pods.digest();
  const write = activity(action.summary, ONCE)[action.name];
  return callAndPlan(state, digest, () =>
    write(state.desired(), action, digest).then(
      (result) => succeeded(state, action.name, result),
      (error: unknown) => failed(state, action.name, error),
    ),
  );
}

function succeeded(state: RolloutState, name: string, result: ReconcileResult): ReconcileResult {
  state.writeSucceeded(name);
  return result;
}

/** Delays the next write, or throws if this one keeps failing, which stalls the rollout. */
function failed(state: RolloutState, name: string, error: unknown): undefined {
  if (!(error instanceof ActivityFailure)) throw error;
  if (causeOf(error).type === NOT_DRIVEN) return undefined;
  const { count, since } = state.writeFailed(name);
  // In an outage the planner's timeout ends other writes, but fencing comes before that is checked.
  const duringOutage = name === 'fence' ? milliseconds(state.options.timeout) : Infinity;
  const patience = isPermanent(error) ? GIVE_UP_AFTER.ms : duringOutage;
  const hopeless = count >= GIVE_UP_AFTER.failures && Date.now() - since >= patience;
  if (hopeless && patched('stall-on-errors')) throw error;
  const { message, type } = causeOf(error);
  // With no type the worker was lost, and another can go on at once.
  if (type) state.delayWrites(COOLDOWN_MS, `a write to succeed (${message})`);
  return undefined;
}
