import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import { KINDS, type Target } from '../api/target.js';
import { adapterFor } from '../kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../kinds/object-edit.js';
import type { KubeObject, Role } from '../objects/objects.js';
import { GUARD_GROUP, type GuardVerb, guardName } from './role.js';

const LONGEST_NAME = 253;

export const POLICY_PURPOSES = ['pods', 'replicasets', 'status', 'authors', 'signals'] as const;
export type PolicyPurpose = (typeof POLICY_PURPOSES)[number];

export function admissionPolicyName(installation: string, purpose: PolicyPurpose): string {
  return `${installation}.guard-${purpose}`;
}

/** The admission policy that checks who writes `stayput.dev/wanted`. A guard works without it. */
export function wantedPolicyName(installation: string): string {
  return `${installation}.wanted`;
}

/** The names of the admission policies that have a binding, without which a policy does nothing. */
export function boundPolicyNames(policies: KubeObject[], bindings: KubeObject[]): string[] {
  const bound = new Set(bindings.map(({ metadata }) => metadata.name));
  return policies.map(({ metadata }) => metadata.name).filter((name) => bound.has(name));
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

/** A JSON patch that leaves the Role with these rules and no hold. An empty list lifts the guard. */
export function rulesPatch(role: Role, rules: Role['rules']): object[] {
  const annotations = {
    ...holdAnnotation(undefined),
    // Kubernetes may update the pods while the guard is lifted.
    ...(!rules?.length && { [KEYS.previous]: null }),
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

/** The workload that a Rollout object is named for. Only a name that was cut needs the owner's. */
export function workloadOfRollout({ metadata }: KubeObject): Target | undefined {
  const { name, namespace = '', ownerReferences } = metadata;
  const kind = KINDS.find((each) => name.startsWith(`${each.toLowerCase()}-`));
  if (!kind) return undefined;
  const owner = { kind, namespace, name: ownerReferences?.[0]?.name ?? '' };
  return rolloutName(owner) === name
    ? owner
    : { kind, namespace, name: name.slice(kind.length + 1) };
}
