import type { Kind } from '../api/target.js';
import { listOf } from '../api/text.js';
import { POLICY_PURPOSES, type PolicyPurpose, admissionPolicyName } from '../guard/objects.js';
import { adapterFor } from '../kinds/index.js';
import type { RolloutPolicy, Workload } from '../objects/objects.js';
import { policiesSelecting, readManaged } from '../options/managed.js';

/** Whether the guard works in this cluster, as far as one worker knows. */
export type Admission =
  | { kind: 'works' }
  /** The probe has not given an answer. */
  | { kind: 'unproven'; why?: string }
  | { kind: 'ineffective'; why: string }
  /** These admission policies, or their bindings, do not exist. */
  | { kind: 'notInstalled'; why: string; missing: PolicyPurpose[] };

/** `present` has the names of the admission policies that exist and have a binding. */
export function whatIsMissing(
  installation: string,
  present: string[],
  { isServed }: { isServed: boolean },
): Admission | undefined {
  const nameOf = (purpose: PolicyPurpose): string => admissionPolicyName(installation, purpose);
  const missing = POLICY_PURPOSES.filter((purpose) => !present.includes(nameOf(purpose)));
  if (missing.length === 0) return undefined;
  const lack =
    missing.length < POLICY_PURPOSES.length
      ? `lacks the admission policy or binding ${listOf(missing.map(nameOf))}`
      : 'is not installed';
  const why = isServed
    ? `the guard ${installation} ${lack} (see stayput install)`
    : 'the guard needs Kubernetes 1.30 or later';
  return { kind: 'notInstalled', why, missing };
}

/** Whether a Role in force keeps the controller of this kind from replacing pods. */
export function stopsController(kind: Kind, admission: Admission): boolean {
  if (admission.kind !== 'notInstalled') return admission.kind !== 'ineffective';
  return !admission.missing.includes(adapterFor(kind).podOwner ? 'replicasets' : 'pods');
}

/** A namespace's RolloutPolicies, and whether they count. */
export interface Policies {
  /** Undefined if the cluster lacks their CRD. */
  all?: RolloutPolicy[];
  count: boolean;
}

/** Why a policy that selects the workload, or may have selected it, cannot be used now. */
export function policyProblemOf(
  workload: Workload,
  { all, count }: Policies,
  installation: string,
): string | undefined {
  if (!all) {
    const isAnnotated = readManaged({ workload }) !== undefined;
    return isAnnotated ? undefined : 'The CRD of RolloutPolicies is missing (see stayput install).';
  }
  const [ignored] = count ? [] : policiesSelecting(workload, all);
  if (!ignored) return undefined;
  const check = admissionPolicyName(installation, 'authors');
  return `RolloutPolicy ${ignored.metadata.name} does not count without the admission policy ${check} and its binding (see stayput install).`;
}
