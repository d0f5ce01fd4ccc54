import { fingerprint } from '../api/fingerprint.js';
import type { Target } from '../api/target.js';
import { adapterFor } from '../kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../kinds/object-edit.js';
import type { KubeObject, Role } from '../objects/objects.js';
import { KEYS } from '../stored/keys.js';
import { GUARD_GROUP, type GuardVerb, guardName } from './role.js';

const LONGEST_NAME = 253;

export const POLICY_PURPOSES = ['pods', 'replicasets', 'status', 'authors', 'signals'] as const;
export type PolicyPurpose = (typeof POLICY_PURPOSES)[number];

export function admissionPolicyName(installation: string, purpose: PolicyPurpose): string {
  return `${installation}.guard-${purpose}`;
}

/** The installation is the subresource, so that each one's admission policies see only its Roles. */
export function guardRules(
  { kind, name }: Target,
  installation: string,
  verbs: GuardVerb[] = ['guard'],
): Role['rules'] {
  const resources = [`${adapterFor(kind).resource}/${installation}`];
  return [{ apiGroups: [GUARD_GROUP], resources, resourceNames: [name], verbs }];
}

/** What a RoleBinding needs to give the guard's Role to the workload's controller. */
export function guardBinding(target: Target): object {
  const { controller } = adapterFor(target.kind);
  return {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: guardName(target) },
    subjects: [{ kind: 'ServiceAccount', namespace: 'kube-system', name: controller }],
  };
}

/** A JSON patch that leaves the Role with these rules and no hold. No rules lift the guard. */
export function rulesPatch(role: Role, rules: Role['rules']): object[] {
  const annotations = {
    ...holdAnnotation(undefined),
    [KEYS.lifted]: rules?.length ? null : 'true',
  };
  return [...conditionalPatch(role, { annotations }), { op: 'add', path: '/rules', value: rules }];
}

export function ownedBy({ kind, name }: Target, { metadata: { uid } }: KubeObject): object[] {
  return [{ apiVersion: adapterFor(kind).apiVersion, kind, name, uid }];
}

/** The name of the workload's Rollout object. */
export function rolloutName({ kind, name }: Target): string {
  const whole = `${kind.toLowerCase()}-${name}`;
  if (whole.length <= LONGEST_NAME) return whole;
  const suffix = fingerprint(name);
  return `${whole.slice(0, LONGEST_NAME - suffix.length)}${suffix}`;
}
