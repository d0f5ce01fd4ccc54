/*
 * The API server cannot see a pod's labels in its eviction, but can ask RBAC about its name. So a
 * Role marks the StatefulSets whose evictions are sent to the webhook.
 */
import { KEYS } from '../api/keys.js';
import type { Target } from '../api/target.js';
import { guardRules, ownedBy } from '../guard/objects.js';
import { adapterFor } from '../kinds/index.js';
import type { KubeObject } from '../objects/objects.js';

/** The subject of the RoleBindings. No ServiceAccount of this name has to exist. */
export const MEMBERS_ACCOUNT = 'stayput-members';
export const EVICTION_WEBHOOK = 'evictions.stayput.dev';

const RBAC = 'rbac.authorization.k8s.io';

export const MEMBERS_RESOURCES = ['roles', 'rolebindings'] as const;
export type MembersResource = (typeof MEMBERS_RESOURCES)[number];
export type MembersObjects = Partial<Record<MembersResource, KubeObject>>;

export function membersRoleName({ name }: Pick<Target, 'name'>): string {
  return `${MEMBERS_ACCOUNT}-${name}`;
}

/** The workload that a Role or RoleBinding of this name is for. */
export function markedBy({ metadata: { name, namespace = '' } }: KubeObject): Target | undefined {
  const prefix = membersRoleName({ name: '' });
  if (!name.startsWith(prefix)) return undefined;
  return { kind: 'StatefulSet', namespace, name: name.slice(prefix.length) };
}

/**
 * A workload with OnDelete has no guard that would keep its controller from scaling in. Binding the
 * controller too, as `stopsController` does, has the guard's admission policy do that.
 */
export function membersObjects(
  target: Target,
  workload: KubeObject,
  installation: string,
  stopsController: boolean,
): Record<MembersResource, object> {
  const name = membersRoleName(target);
  const labels = { [KEYS.guard]: installation };
  const metadata = { name, labels, ownerReferences: ownedBy(target, workload) };
  const accounts = [{ namespace: target.namespace, name: MEMBERS_ACCOUNT }];
  if (stopsController) {
    accounts.push({ namespace: 'kube-system', name: adapterFor(target.kind).controller });
  }
  const common = { apiVersion: `${RBAC}/v1`, metadata };
  return {
    roles: { ...common, kind: 'Role', rules: guardRules(target, installation) },
    rolebindings: {
      ...common,
      kind: 'RoleBinding',
      roleRef: { apiGroup: RBAC, kind: 'Role', name },
      subjects: accounts.map((account) => ({ kind: 'ServiceAccount', ...account })),
    },
  };
}
