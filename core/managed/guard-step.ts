import type { Kind } from '../api/target.js';
import {
  belongsTo,
  hasHold,
  installationOf,
  isInForce,
  isTemporary,
  wasLifted,
} from '../guard/role.js';
import { guardAdapterFor } from '../holders/index.js';
import { strategyOf } from '../kinds/index.js';
import type { ObservedWorkload, Role, RoleBinding } from '../objects/objects.js';
import { templateKey } from '../objects/template.js';
import { readManaged } from '../options/managed.js';
import { rejectsTemplate } from '../stored/hold.js';
import { readHoldOn } from '../stored/read-hold.js';
import { type Admission, stopsController } from './admission.js';
import { isSettled } from './behind.js';

export interface GuardState extends ObservedWorkload {
  kind: Kind;
  role?: Role;
  binding?: RoleBinding;
  installation: string;
  admission: Admission;
  /** Why a RolloutPolicy that may select the workload cannot be used now. */
  policyProblem?: string;
  /** A run that began under the guard is open, or may be. */
  hasGuardedRun?: boolean;
}

/** Why a workload is not guarded, as the reason of its `Guarded` condition. */
export type Unguarded =
  | 'NotManaged'
  | 'OnDelete'
  | 'UnknownStrategy'
  | 'NotInstalled'
  | 'Ineffective'
  | 'Unproven'
  | 'HeldByCommand'
  | 'NoReplicas'
  | 'RollingUpdate'
  | 'NameTaken';

export type GuardStep =
  /** Nothing to do. Without a reason, the guard is in force. */
  | { kind: 'none'; reason?: Unguarded }
  /** A Role never has rules before it has a binding, so rules with no binding mean a lifted guard. */
  | { kind: 'createRole' | 'createBinding' | 'enforce' | 'createRoleInForce' }
  /** The workload was deleted with `--cascade=orphan`, which left the Role or binding no owner. */
  | { kind: 'adopt' }
  /** Lift the guard through a `release` run, which lets restarts that are under way finish. */
  | { kind: 'release' }
  | { kind: 'lift'; reason: Unguarded }
  | { kind: 'remove' };

export type GuardWrite = Exclude<GuardStep, { kind: 'none' | 'release' }>;

/** The next write that makes the workload's Role and RoleBinding what they should be. */
export function nextGuardStep(state: GuardState): GuardStep {
  const { workload, role, binding, installation } = state;
  const reason = whyNotToGuard(state);
  if ([role, binding].some((each) => each && installationOf(each) !== installation)) {
    return { kind: 'none', reason: reason === 'NotManaged' ? reason : 'NameTaken' };
  }
  if (isTemporary(role) || isTemporary(binding)) {
    return { kind: 'none', reason: reason === 'NotManaged' ? reason : 'HeldByCommand' };
  }
  if ([role, binding].some((each) => each && !belongsTo(each, workload))) return { kind: 'remove' };
  if (isInForce(role)) {
    return binding
      ? whileInForce(state, role)
      : { kind: 'lift', reason: reason ?? 'RollingUpdate' };
  }
  if (reason && reason !== 'NoReplicas' && reason !== 'HeldByCommand') {
    const mayBeWanted = reason === 'Unproven';
    return (role ?? binding) && !mayBeWanted ? { kind: 'remove' } : { kind: 'none', reason };
  }
  // Deleting the binding lifts a guard. A Role that is lost by itself comes back at once.
  if (!role) return { kind: binding && !reason ? 'createRoleInForce' : 'createRole' };
  if (!binding) return { kind: 'createBinding' };
  if (reason) return { kind: 'none', reason };
  // The guard returns only after the run that lost it has ended, or that run would stay stalled.
  const isAtRest = isSettled(state.kind, workload) && !(wasLifted(role) && state.hasGuardedRun);
  return isNewlyCreated(state) || isAtRest
    ? { kind: 'enforce' }
    : { kind: 'none', reason: 'RollingUpdate' };
}

/**
 * A new workload may have adopted pods that are behind its template, as after a restore. It is
 * guarded without waiting for its controller, so that those pods go through the steps.
 */
export function isNewlyCreated({ workload, role }: GuardState): boolean {
  return workload.metadata.generation === 1 && !wasLifted(role);
}

/** Only the workload's owner ends a guard. A missing admission policy or CRD never does. */
function whileInForce(state: GuardState, role: Role): GuardStep {
  const { kind, binding, admission } = state;
  const reason = whyOwnerEndsGuard(state, role);
  if (reason) {
    const leaves = reason === 'NotManaged' || reason === 'OnDelete';
    return hasHold(role) && leaves ? { kind: 'release' } : { kind: 'lift', reason };
  }
  if ([role, binding].some((each) => !each?.metadata.ownerReferences?.length)) {
    return { kind: 'adopt' };
  }
  if (stopsController(kind, admission)) return { kind: 'none' };
  return {
    kind: 'none',
    reason: admission.kind === 'ineffective' ? 'Ineffective' : 'NotInstalled',
  };
}

function whyOwnerEndsGuard(state: GuardState, role: Role): Unguarded | undefined {
  const reason = whyUnwanted(state);
  if (reason === 'NotManaged' && state.policyProblem) return undefined;
  if (reason === 'NotManaged' || reason === 'OnDelete') {
    return keepsRolledBack(state) ? undefined : reason;
  }
  // While the Role has a hold, Stayput sizes the ReplicaSets, and a hold on the workload is a stale copy.
  return hasHold(role) && reason !== 'UnknownStrategy' ? undefined : reason;
}

/** With no guard, the controller would roll out the template that was rolled back. */
function keepsRolledBack({ workload, role }: GuardState): boolean {
  const hold = role && readHoldOn(role).value;
  return rejectsTemplate(hold) && hold?.template === templateKey(workload.spec.template);
}

/** What in the workload itself, or in its options, rules the guard out. */
function whyUnwanted(state: GuardState): Unguarded | undefined {
  const { kind, workload } = state;
  const holder = readManaged(state)?.holder;
  if (holder !== 'guard') return holder ?? 'NotManaged';
  const adapter = guardAdapterFor(kind);
  const { type = 'RollingUpdate' } = (strategyOf(kind, workload) ?? {}) as { type?: string };
  if (!adapter.strategyTypes.includes(type)) return 'UnknownStrategy';
  if (hasHold(workload)) return 'HeldByCommand';
  return adapter.wouldBeStuck?.(workload) ? 'NoReplicas' : undefined;
}

function whyNotToGuard(state: GuardState): Unguarded | undefined {
  const { kind } = state.admission;
  const reason = whyUnwanted(state);
  if (reason === 'NotManaged') return reason;
  if (kind === 'notInstalled') return 'NotInstalled';
  if (kind === 'ineffective' && reason !== 'OnDelete') return 'Ineffective';
  return reason ?? (kind === 'unproven' ? 'Unproven' : undefined);
}
