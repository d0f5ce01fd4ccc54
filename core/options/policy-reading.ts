import type { ObservedWorkload, RolloutPolicy } from '../objects/objects.js';
import { policiesSelecting } from './managed.js';
import { refusalOverOptions } from './resolve-options.js';

/** A namespace's policies. They count only while an admission policy checks who writes them. */
export type PolicyReading =
  | { kind: 'counted' | 'checkMissing' | 'checkForbidden'; policies: RolloutPolicy[] }
  | { kind: 'forbidden' };

/**
 * Whether RolloutPolicies count, given the names of the guards' admission policies that are bound.
 * Any installation's check of their authors will do, since each covers the whole cluster.
 */
export function policiesCount(admissionPolicies: string[]): boolean {
  return admissionPolicies.some((name) => name.endsWith('.guard-authors'));
}

export function countedPolicies(reading: PolicyReading): RolloutPolicy[] {
  return reading.kind === 'counted' ? reading.policies : [];
}

/**
 * Refuses if a policy may give the workload options that cannot be read or trusted. Returns notes
 * for the user.
 */
export function vetPolicies(
  { workload, guard }: ObservedWorkload,
  reading: PolicyReading,
): string[] {
  const { namespace } = workload.metadata;
  if (reading.kind === 'forbidden') {
    throw refusalOverOptions(
      `A RolloutPolicy may give it options, and the worker lacks the right to list rolloutpolicies in ${namespace}`,
    );
  }
  const [policy] = policiesSelecting(workload, reading.policies);
  if (!policy || reading.kind === 'counted') return [];
  const selects = `RolloutPolicy ${policy.metadata.name} selects it`;
  if (reading.kind === 'checkForbidden') {
    throw refusalOverOptions(
      `${selects}, and to verify who may write policies the worker lacks the right to list validatingadmissionpolicies and their bindings`,
    );
  }
  const why = `${selects}, but counts only while the guard's admission policies are installed (see stayput install).`;
  // A guarded workload shows that the admission policies were installed once, so the policy's
  // author expects it to apply. Ignoring it could skip their steps.
  if (guard) throw refusalOverOptions(why);
  return [why];
}
