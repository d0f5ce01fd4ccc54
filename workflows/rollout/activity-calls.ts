import {
  ActivityCancellationType,
  ActivityFailure,
  CancellationScope,
  condition,
  patched,
  workflowInfo,
} from '@temporalio/workflow';
import { milliseconds } from '../../core/api/duration.js';
import type {
  Decision,
  PodAction,
  ReconcileResult,
  WorkloadAction,
} from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { waitingStepOf } from '../../core/progress/step-state.js';
import { activity } from '../activities.js';
import { causeOf, isLasting } from '../ending.js';
import type { State } from './state.js';

export type Next = ReconcileResult['next'];

/** A write is tried once. What became of it is found out by looking, after it has been fenced. */
const ONCE = { retry: { maximumAttempts: 1 } };
const COOLDOWN_MS = 500;
/** A write that fails this often and this long, and not for an outage, will not succeed. */
const GIVE_UP_AFTER = { failures: 3, ms: 5000 };
/** Leaves room below Temporal's suggested 4,096 for a wave of hooks. */
const EVENTS_PER_RUN = 3000;

export function isFull(slack = 0): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  return historyLength > EVENTS_PER_RUN + slack || continueAsNewSuggested;
}

/** Runs one activity, and returns what it says comes next. */
async function turn(
  state: State,
  known: StatusDigest,
  call: () => Promise<ReconcileResult | undefined>,
): Promise<Next | undefined> {
  state.decidedAt = state.epoch;
  const outlook = await call();
  if (!outlook) return undefined;
  state.absorb(outlook, known);
  // After a reset to an earlier point, the hold knows of an abort that the workflow does not.
  if (
    outlook.rollingBack &&
    state.course.abort === undefined &&
    state.kept.purpose.kind === 'rollout'
  ) {
    state.steer({ abort: 'aborted before the workflow was reset', stall: undefined });
  }
  if (state.epoch === state.decidedAt) state.kept.blockedSince = outlook.blockedSince;
  return outlook.next;
}

/** Waits for the cluster, or for a signal. With no `last`, it only looks. */
export function observe(state: State, last?: Decision): Promise<Next | undefined> {
  const known = state.ledger.known();
  const { epoch, goal } = state;
  const heard = last && { kind: last.kind, why: last.kind === 'wait' ? last.why : undefined };
  // It only reads, so nothing needs to wait for it to stop.
  const options = { cancellationType: ActivityCancellationType.TRY_CANCEL };
  const scope = new CancellationScope();
  return turn(state, known, () =>
    scope.run(async () => {
      const summary = last ? `Wait for ${awaited(state, last)}` : 'See where the pods stand';
      const looking = activity(summary, options)[last ? 'wait' : 'look'](goal, known, heard);
      // A look is quick, and cutting it short at every finished hook could starve the rollout.
      const signalled = condition(() =>
        last ? state.epoch !== epoch || isFull() : state.course.superseded && goal.mode !== 'stall',
      );
      try {
        return await Promise.race([looking, signalled.then(() => undefined)]);
      } finally {
        scope.cancel();
      }
    }),
  );
}

function awaited({ course }: State, last: Decision): string {
  if (last.kind === 'wait') return last.why;
  if (course.stall) return `the signal advance or abort: ${course.stall.why}`;
  if (course.paused) return 'the signal resume';
  return waitingStepOf(course)?.kind === 'timer'
    ? 'the timer, or the signal advance'
    : 'the signal advance';
}

export function act(
  state: State,
  actions: PodAction[],
  summary: string,
): Promise<Next | undefined> {
  const { ledger, kept } = state;
  const known = ledger.known(actions);
  ledger.intend(actions);
  kept.deafNodes = [
    ...new Set([...kept.deafNodes, ...actions.flatMap(({ deafNode }) => deafNode ?? [])]),
  ];
  const method = actions.find((action) => action.method)?.method;
  const name = !method ? 'tendPods' : method === 'Recreate' ? 'recreate' : 'updateInPlace';
  const write = activity(summary, ONCE)[name];
  return turn(state, known, () =>
    write(state.goal, actions, known).then(
      (outlook) => succeeded(state, name, outlook),
      (error: unknown) => {
        kept.unconfirmed = actions.map(({ pod }) => pod);
        return coolDown(state, name, error);
      },
    ),
  );
}

export function doChore(state: State, chore: WorkloadAction): Promise<Next | undefined> {
  const known = state.ledger.known();
  const write = activity(chore.summary, ONCE)[chore.name];
  return turn(state, known, () =>
    write(state.goal, chore, known).then(
      (outlook) => succeeded(state, chore.name, outlook),
      (error: unknown) => coolDown(state, chore.name, error),
    ),
  );
}

function succeeded({ failures }: State, name: string, outlook: ReconcileResult): ReconcileResult {
  failures.delete(name);
  return outlook;
}

/** A write that keeps failing becomes a blocked wait, and so in the end a stall that names it. */
function coolDown({ kept, failures }: State, name: string, error: unknown): undefined {
  if (!(error instanceof ActivityFailure)) throw error;
  const { count = 0, since = Date.now() } = failures.get(name) ?? {};
  failures.set(name, { count: count + 1, since });
  // A fence comes before every wait, so no wait's deadline would end its tries.
  const duringOutage = name === 'fence' ? milliseconds(kept.options.timeout) : Infinity;
  const patience = isLasting(error) ? GIVE_UP_AFTER.ms : duringOutage;
  const hopeless = count + 1 >= GIVE_UP_AFTER.failures && Date.now() - since >= patience;
  if (hopeless && patched('stall-on-errors')) throw error;
  const { message, type } = causeOf(error);
  // With no type the worker was lost, and another can go on at once.
  if (type)
    kept.cooldown = { until: Date.now() + COOLDOWN_MS, why: `a write to succeed (${message})` };
  return undefined;
}
