/* Keeps the guard in force on every managed workload that needs one, and on no other. */
import { KEYS } from '../api/keys.js';
import { listOf } from '../api/text.js';
import { hasHold, installationOf, isInForce, isTemporary, wasLifted } from '../guard/role.js';
import { adapterFor } from '../kinds/index.js';
import { conditionOf } from '../objects/rollout-object.js';
import { readManaged } from '../options/managed.js';
import { lateGuardNotes } from '../preview/late-guard.js';
import { type Action, DESCRIBE_RUN, ONCE, type Timing, versionsOf, warning } from './actions.js';
import { isSettled } from './behind.js';
import { type GuardState, type GuardStep, isNewlyCreated, nextGuardStep } from './guard-step.js';
import { BEING_TESTED, type GuardedCondition, guardedCondition } from './guarded-condition.js';
import { type Observed, openRunOf } from './observed.js';
import { removeSpentGuard } from './temporary-guard.js';

/** A policy that is being renamed, or an object that is being replaced, is missing for a moment. */
export const LEAVING: Timing = { afterMs: 2000, confirm: true };

const ONLY_ADDS: GuardStep['kind'][] = ['createRole', 'createBinding', 'enforce'];

export interface GuardDecision {
  step?: GuardStep;
  actions: Action[];
  /** For the Rollout object. Absent while the guard is being changed, or if there is to be none. */
  condition?: GuardedCondition;
}

export function decideGuard(observed: Observed): GuardDecision {
  const state = guardStateOf(observed);
  if (!state || observed.forbidden.length > 0) return { actions: warnOfRights(observed) };
  const step = nextGuardStep(state);
  const tidying = needsTidying(state, step) ? [tidy(state)] : removeSpentGuard(observed);
  if (step.kind !== 'none') return { step, actions: [...tidying, ...change(state, step, tidying)] };
  if (step.reason === 'NotManaged') return { step, actions: [...tidying, ...leave(observed)] };

  const condition = guardedCondition(observed.target, state, step.reason);
  const actions = [...tidying, ...warnings(observed, state, condition)];
  // Where the guard is not installed, the Event is all that Stayput leaves in the namespace.
  if (step.reason === 'NotInstalled' && !isInForce(state.role)) {
    return { step, actions: [...actions, ...deleteObject(observed)] };
  }
  return {
    step,
    actions,
    condition: keepsShown(observed, state, condition) ? undefined : condition,
  };
}

/** Each worker runs a probe of its own, and two must not keep overwriting each other's wording. */
function keepsShown(
  { object }: Observed,
  { admission }: GuardState,
  own: GuardedCondition,
): boolean {
  const shown = conditionOf(object, 'Guarded');
  if (own.reason !== 'Unproven' || shown?.status !== 'False') return false;
  const knowsCause = admission.kind === 'unproven' && admission.why !== undefined;
  return !knowsCause || (shown.reason === 'Unproven' && !shown.message?.includes(BEING_TESTED));
}

function warnOfRights(observed: Observed): Action[] {
  const { worker, forbidden } = observed;
  const wantsGuard = worker.startsRuns && readManaged(observed)?.holder === 'guard';
  if (!wantsGuard || forbidden.length === 0) return [];
  const message = `The worker cannot guard it, because it may not watch ${listOf(forbidden, 6)}.`;
  return [warning('NotGuarded', message)];
}

function guardStateOf(observed: Observed): GuardState | undefined {
  const { target, worker, admission, runs, mayHaveOpenRun } = observed;
  const hasGuardedRun = runs ? openRunOf(observed)?.memo.heldBy === 'guard' : mayHaveOpenRun;
  const { installation } = worker;
  return admission && { ...observed, kind: target.kind, installation, admission, hasGuardedRun };
}

function change(state: GuardState, step: GuardStep, tidying: Action[]): Action[] {
  // A `release` is a run, which the rollout's state starts.
  if (step.kind === 'release' || step.kind === 'none') return [];
  const basis = `${step.kind} ${versionsOf([state.role, state.binding])}`;
  // Actions with `confirm` run after the others, and the guard must not return before `tidy` has.
  const confirm = tidying.length > 0 || !ONLY_ADDS.includes(step.kind);
  const timing = readManaged(state) ? { confirm } : LEAVING;
  return [{ kind: 'changeGuard', step, basis, ...timing }];
}

/** The step `remove` tidies by itself, since afterwards no Role would tell that there is work left. */
function needsTidying(state: GuardState, step: GuardStep): boolean {
  const { kind, workload, role, installation } = state;
  if (!role || installationOf(role) !== installation || isInForce(role) || isTemporary(role)) {
    return false;
  }
  // A hold in the workload's own annotation belongs to a run that marks ReplicaSets for itself.
  if (step.kind === 'remove' || hasHold(workload) || isNewlyCreated(state)) return false;
  return wasLifted(role) || !isSettled(kind, workload);
}

function tidy({ role }: GuardState): Action {
  return { kind: 'tidy', basis: role?.metadata.resourceVersion, confirm: true, ...ONCE };
}

/** The Rollout object goes last: a workload with OnDelete has no Role to tell that it was managed. */
function leave(observed: Observed): Action[] {
  const { workload, runs } = observed;
  const removal = deleteObject(observed);
  const hasMarks = workload.metadata.annotations?.[KEYS.handled] && !hasHold(workload);
  // A run that is under way goes on, and needs its marks.
  if (removal.length === 0 || !hasMarks || openRunOf(observed)) return removal;
  return [runs ? { kind: 'removeMarks', needsTemporal: true, ...LEAVING } : DESCRIBE_RUN];
}

/** An object without the condition Guarded shows only a command's run, and stays. */
function deleteObject({ object, worker }: Observed): Action[] {
  const isOwn = object && installationOf(object) === worker.installation;
  return isOwn && conditionOf(object, 'Guarded') ? [{ kind: 'deleteObject', ...LEAVING }] : [];
}

function warnings(observed: Observed, state: GuardState, condition: GuardedCondition): Action[] {
  const { target, cluster } = observed;
  if (isLasting(state, condition)) return [warning('NotGuarded', condition.message)];
  const notes = cluster && condition.status === 'True' ? lateGuardNotes(target.kind, cluster) : [];
  return notes.map((note) => warning('NotGuarded', note));
}

/** Whether the workload is unguarded until someone acts, or is skipping its steps right now. */
function isLasting(state: GuardState, { reason }: GuardedCondition): boolean {
  const { kind, workload, role, admission } = state;
  switch (reason) {
    case 'NotInstalled':
    case 'Ineffective':
    case 'UnknownStrategy':
      return true;
    case 'NameTaken':
      // If the Role is another installation's, the workload is guarded.
      return !role || installationOf(role) === undefined;
    case 'Unproven':
      return admission.kind === 'unproven' && admission.why !== undefined;
    case 'RollingUpdate':
      return adapterFor(kind).hasOutdatedPods(workload);
    default:
      return false;
  }
}
