import { type Run, isAccepted, isByWorker } from '../api/run.js';
import { hasEnded } from '../api/status.js';
import { isInForce, isTemporary, wasLifted } from '../guard/role.js';
import { templateKey } from '../objects/template.js';
import { readManaged } from '../options/managed.js';
import { holdTextOf, storedHold } from '../stored/read-hold.js';
import { describeWanted, wantedOf } from '../volumes/wanted.js';
import type { Timing } from './actions.js';
import { isBehind } from './behind.js';
import type { GuardStep } from './guard-step.js';
import { LEAVING } from './keep-guard.js';
import { nextRelease, nextReplace, nextRollout } from './next-run.js';
import { type Observed, type Runs, openRunOf } from './observed.js';
import type { ActiveHolder, RolloutState } from './states.js';

export function rolloutStateOf(observed: Observed, guardStep?: GuardStep): RolloutState {
  const { workload, worker, runs, labelledSince } = observed;
  const holder = activeHolderOf(observed, guardStep);
  const isLeaving = guardStep?.kind === 'release';
  const hasWork =
    holder && (holdTextOf(observed) !== undefined || !!wantedOf(workload) || isBehind(observed));
  const hasLabels = worker.startsRuns && labelledSince.size > 0;
  if (!runs && (observed.mayHaveOpenRun || isLeaving || hasWork || hasLabels)) {
    return { name: 'NeedsRuns' };
  }
  const open = openRunOf(observed);
  if (open) return whileOpen(observed, open, holder, guardStep);
  if (holder && hasWork === undefined) return { name: 'NeedsPods' };
  if (!runs) return { name: 'Idle' };
  const state = isLeaving
    ? nextRelease(observed, runs)
    : withNoneOpen(observed, runs, hasWork ? holder : undefined);
  return state.name === 'Due' && !observed.mayStart ? { ...state, name: 'Queued' } : state;
}

/** What keeps its controller from replacing pods, if this worker starts its rollouts. */
export function activeHolderOf(
  observed: Observed,
  guardStep: GuardStep | undefined,
): ActiveHolder | undefined {
  const { worker, guard, policyProblem } = observed;
  const holder = worker.startsRuns ? readManaged(observed)?.holder : undefined;
  if (holder === 'OnDelete') return guard ? undefined : holder;
  // Otherwise a run would fight the controller, or go on without the steps of a policy.
  const isGuarded = guard && guardStep?.kind === 'none' && !guardStep.reason;
  return isGuarded && !policyProblem ? holder : undefined;
}

/** A rollout comes first. Labelled pods are replaced once none is due. */
function withNoneOpen(observed: Observed, runs: Runs, holder?: ActiveHolder): RolloutState {
  const rollout: RolloutState = holder ? nextRollout(observed, runs, holder) : { name: 'Idle' };
  return rollout.name === 'Due' ? rollout : (nextReplace(observed, runs) ?? rollout);
}

function whileOpen(
  observed: Observed,
  run: Run,
  holder: ActiveHolder | undefined,
  guardStep: GuardStep | undefined,
): RolloutState {
  const phase = run.memo.status?.phase ?? 'Progressing';
  if (hasEnded(phase)) return { name: 'Closing', run };
  if (run.type !== 'rollout' || !observed.worker.startsRuns) return { name: 'Running', run };
  const obsolete = (why: string, timing?: Timing): RolloutState => ({
    name: 'Obsolete',
    run,
    why,
    timing,
  });
  if (guardStep?.kind === 'release') return obsolete('The workload is leaving its guard', LEAVING);
  // A run that applies immutable fields creates the workload again itself.
  if (isByWorker(run) && !run.memo.wanted && startedBefore(run, observed)) {
    return obsolete('The workload was created again');
  }
  const { role } = observed;
  if (guardStep && run.memo.heldBy === 'guard' && !isInForce(role) && !isTemporary(role)) {
    if (wasLifted(role)) return obsolete('The guard was lifted');
    // A Role that has only been deleted comes back at once, and its run can then go on.
    if (phase === 'Stalled') return obsolete('The guard is gone', LEAVING);
  }
  // A worker's run that has not been accepted may still read the new template. A command's run
  // writes its template before its hold, so only a stall shows that the change is someone else's.
  const isPastItsChange = isByWorker(run)
    ? isAccepted(run)
    : phase === 'Stalled' && storedHold(observed) !== undefined;
  if (!holder || !isPastItsChange) return { name: 'Running', run };
  if (hasNewerTemplate(observed, run)) return obsolete('The template changed again');
  const wanted = describeWanted(observed.workload);
  // A rollback has to finish, since the next run would not go on with it.
  return wanted && wanted !== run.memo.wanted && !storedHold(observed)?.rollingBack
    ? obsolete('An immutable field changed')
    : { name: 'Running', run };
}

function startedBefore({ startedAt }: Run, { workload }: Observed): boolean {
  return Date.parse(startedAt) < Date.parse(workload.metadata.creationTimestamp);
}

/** Whether the workload's template has changed since the run began. */
export function hasNewerTemplate(observed: Observed, run: Run): boolean {
  // A command's rollback changes the template, and only its hold tells. A worker's run changes
  // none, and while it pulls images the hold is still an earlier run's.
  const hold = isByWorker(run) ? undefined : storedHold(observed);
  return (hold ?? run.memo).template !== templateKey(observed.workload.spec.template);
}
