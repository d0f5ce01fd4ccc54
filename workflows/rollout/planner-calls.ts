/* The activities of the main loop. Each ends by planning, and so answers with what comes next. */
import {
  ActivityCancellationType,
  ActivityFailure,
  CancellationScope,
  condition,
  workflowInfo,
} from '@temporalio/workflow';
import { milliseconds } from '../../core/api/duration.js';
import type { Progress } from '../../core/api/progress.js';
import {
  type Decision,
  NOT_DONE,
  NOT_DRIVEN,
  type PodAction,
  type ReconcileResult,
  type UpNext,
  type Waiting,
  type WorkloadAction,
} from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { waitingStepOf } from '../../core/progress/step-state.js';
import { LONG_WAIT, activity } from '../activities.js';
import { causeOf, isPermanent } from '../ending.js';
import { BETWEEN_ATTEMPTS, cancelledWhen } from '../interrupt.js';
import type { Run } from './run.js';

/** What the planner says to do next. It holds for as long as the run's `generation` is this. */
export interface Answer {
  next: ReconcileResult['next'];
  upNext?: UpNext;
  generation: number;
}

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

/** `known` and `generation` are as they were when the activity was called. */
export function takeAnswer(
  run: Run,
  result: ReconcileResult,
  known: StatusDigest,
  generation = run.workload.generation,
): Answer {
  run.workload.planReceived(result, known, generation !== run.workload.generation);
  // A run that was reset by hand to the middle of its history learns here how far it had come.
  run.catchUp(result.laterProgress);
  if (result.recovered && generation === run.workload.generation) {
    run.endStall('the cause of its stall has gone');
  }
  return { next: result.next, upNext: result.upNext, generation };
}

/** Waits for the cluster to differ from `last`, or for an event. With no `last`, it only looks. */
export async function observe(run: Run, last?: Decision): Promise<Answer | undefined> {
  const { steps, workload } = run;
  const { generation, pods } = workload;
  const known = pods.digest();
  const desired = workload.desired();
  // A look is quick, and cutting it short at every finished hook could starve the rollout.
  const isInterrupted = (): boolean =>
    last
      ? workload.generation !== generation || isHistoryFull()
      : steps.progress.superseded === true && desired.mode !== 'stall';
  const summary = last ? `Wait for ${awaited(steps.progress, last)}` : 'See where the pods stand';
  // It writes no pod, so nothing needs to wait for it to stop.
  const options = {
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    ...(last && hasNoDeadline(last) && LONG_WAIT),
  };
  const read = activity(summary, options)[last ? 'wait' : 'look'];
  const inStall = desired.mode === 'stall' && {
    outline: pods.outline(),
    failed: pods.names('Failed').length,
  };
  const told = last && { kind: last.kind, why: shownReason(last), ...inStall };
  const scope = new CancellationScope();
  try {
    const result = await scope.run(() =>
      Promise.race([read(desired, known, told), condition(isInterrupted).then(() => undefined)]),
    );
    return result && takeAnswer(run, result, known, generation);
  } finally {
    scope.cancel();
  }
}

/** A pause, a timer, a stall, or a wait for a window, an approval or another rollout. */
function hasNoDeadline(last: Decision): boolean {
  return last.kind !== 'wait' || last.openEnded === true;
}

/** The reason that the status shows, so that the activity returns when it has another. */
function shownReason(last: Decision): string | undefined {
  return last.kind === 'wait' || (last.kind === 'failed' && last.external) ? last.why : undefined;
}

function awaited(progress: Progress, last: Decision): string {
  if (last.kind === 'wait') return last.why;
  if (progress.stall) return `the signal advance or abort: ${progress.stall.why}`;
  if (progress.paused) return 'the signal resume';
  const isTimed = waitingStepOf(progress)?.kind === 'timer';
  return isTimed ? 'the timer, or the signal advance' : 'the signal advance';
}

/** With `waiting`, the activity is scheduled ahead: it waits for room, until an event calls it off. */
export async function writePods(
  run: Run,
  { actions, summary }: Pick<UpNext, 'actions' | 'summary'>,
  waiting?: Waiting,
): Promise<Answer | undefined> {
  const { workload } = run;
  const { generation, pods } = workload;
  const known = pods.digest(actions);
  const name = activityFor(actions);
  workload.podWritesStarted(actions);
  const row = waiting ? `${summary} (first waits for ${waiting.why})` : summary;
  const write = activity(row, { ...ONCE, ...BETWEEN_ATTEMPTS })[name];
  const isCalledOff = (): boolean => waiting !== undefined && workload.generation !== generation;
  let result: ReconcileResult;
  try {
    result = await cancelledWhen(isCalledOff, () =>
      write(workload.desired(), actions, known, waiting),
    );
  } catch (error) {
    const { type, details = [] } = causeOf(error);
    if (type !== NOT_DONE) {
      if (type !== NOT_DRIVEN) workload.podWritesUnconfirmed(actions);
      return writeFailed(run, name, error);
    }
    result = details[0] as ReconcileResult;
  }
  const updated = new Set(result.updated);
  pods.recordActions(actions.filter(({ uid }) => updated.has(uid)));
  run.failedWrites.delete(name);
  return takeAnswer(run, result, known, generation);
}

/** The three do the same. The name is for the reader of the history. */
function activityFor(actions: PodAction[]): 'tendPods' | 'recreate' | 'updateInPlace' {
  const updates = actions.filter(({ method }) => method);
  const verbs = updates.map(({ verb, followedBy }) => followedBy ?? verb);
  if (verbs.every((verb) => verb === 'closeGate' || verb === 'refresh')) return 'tendPods';
  return updates[0]?.method === 'Recreate' ? 'recreate' : 'updateInPlace';
}

export async function writeWorkload(run: Run, action: WorkloadAction): Promise<Answer | undefined> {
  const { workload } = run;
  const { generation } = workload;
  const known = workload.pods.digest();
  let result: ReconcileResult;
  try {
    result = await activity(action.summary, ONCE)[action.name](workload.desired(), action, known);
  } catch (error) {
    return writeFailed(run, action.name, error);
  }
  run.failedWrites.delete(action.name);
  return takeAnswer(run, result, known, generation);
}

/** Delays the next write, or throws if this one keeps failing, which stalls the rollout. */
function writeFailed({ workload, failedWrites }: Run, name: string, error: unknown): undefined {
  if (!(error instanceof ActivityFailure)) throw error;
  const { message, type } = causeOf(error);
  if (type === NOT_DRIVEN) return undefined;
  const { count = 0, since = Date.now() } = failedWrites.get(name) ?? {};
  failedWrites.set(name, { count: count + 1, since });
  // In an outage the planner's timeout ends other writes, but fencing comes before that is checked.
  const duringOutage = name === 'fence' ? milliseconds(workload.request.options.timeout) : Infinity;
  const patience = isPermanent(error) ? GIVE_UP_AFTER.ms : duringOutage;
  if (count + 1 >= GIVE_UP_AFTER.failures && Date.now() - since >= patience) throw error;
  // With no type the worker was lost, and another can go on at once.
  if (type) workload.delayWrites(COOLDOWN_MS, `a write to succeed (${message})`);
  return undefined;
}
