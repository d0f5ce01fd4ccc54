import type { Target } from '../api/target.js';
import { guardName } from '../guard/role.js';
import type { Condition } from '../objects/objects.js';
import { readManaged } from '../options/managed.js';
import type { GuardState, Unguarded } from './guard-step.js';

export type GuardedCondition = Omit<Condition, 'lastTransitionTime'>;

export const BEING_TESTED = 'the guard is still being tested';
const UPDATES_ITSELF = 'Its own controller updates its pods';

/** The Rollout object's `Guarded` condition. With no reason, the guard is in force. */
export function guardedCondition(
  target: Target,
  state: GuardState,
  reason: Unguarded | undefined,
): GuardedCondition {
  if (reason) {
    return { type: 'Guarded', status: 'False', reason, message: why(target, state, reason) };
  }
  const managed = readManaged(state);
  const problem = state.policyProblem ?? managed?.problem;
  const inForce = (reason: string, message: string): GuardedCondition => ({
    type: 'Guarded',
    status: 'True',
    reason,
    message,
  });
  const lift = `To lift the guard: kubectl delete rolebinding ${guardName(target)} -n ${target.namespace}`;
  if (problem) {
    return inForce(
      'InvalidOptions',
      `A change of its template waits until this is corrected: ${problem}`,
    );
  }
  if (managed?.holder !== 'guard') {
    const stays =
      'It stays guarded until its template changes, since that template was rolled back.';
    return inForce('RolledBack', `${stays} ${lift}`);
  }
  const { admission } = state;
  const missing =
    admission.kind === 'notInstalled' ? ` No other is guarded anew, because ${admission.why}.` : '';
  return inForce(
    'InForce',
    `Stayput updates its pods, with the options of the ${managed.source}.${missing} ${lift}`,
  );
}

function why(target: Target, { admission }: GuardState, reason: Unguarded): string {
  const cause = admission.kind === 'works' ? undefined : admission.why;
  switch (reason) {
    case 'NotManaged':
      return 'No annotation or RolloutPolicy asks Stayput to manage it.';
    case 'OnDelete':
      return 'It needs no guard, since its update strategy is OnDelete. Stayput updates its pods.';
    case 'UnknownStrategy':
      return `${UPDATES_ITSELF}, because Stayput does not know its update strategy.`;
    case 'NotInstalled':
    case 'Ineffective':
    case 'Unproven':
      return `${UPDATES_ITSELF}, because ${cause ?? BEING_TESTED}.`;
    case 'HeldByCommand':
      return 'A rollout from before it was managed holds it. It is guarded once that has ended.';
    case 'NoReplicas':
      return 'It has no replicas. It is guarded again once it has been scaled up.';
    case 'RollingUpdate':
      return `${UPDATES_ITSELF} now, with none of its steps, hooks or checks. It is guarded once that update has finished.`;
    case 'NameTaken':
      return `The Role or RoleBinding ${guardName(target)} belongs to someone else, such as another installation of Stayput.`;
  }
}
