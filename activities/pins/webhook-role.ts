import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import { policyOf } from '../../core/nodes/pins.js';
import type { KubeObject } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { type ObjectName, POD_STATE, type PersistentPodState, statePath } from './state.js';

/** The subject of the RoleBindings below. No ServiceAccount of this name has to exist. */
export const PIN_ACCOUNT = 'stayput-pins';

const RBAC = 'rbac.authorization.k8s.io';

/**
 * The API server sends a new pod to the webhook only if PIN_ACCOUNT may read the PersistentPodState
 * of its StatefulSet. Granting that with a Role turns pins on for one workload, with no change to
 * its template or to the webhook's configuration. The Role exists only while a pin policy is on.
 */
export async function syncWebhookRole(
  kube: Kube,
  of: ObjectName,
  state: PersistentPodState | undefined,
): Promise<void> {
  const isOn = (each: PersistentPodState | undefined): boolean => policyOf(each) !== 'None';
  await (state && isOn(state) ? grant(kube, state) : revoke(kube, of));
  // `pin` and the end of a rollout can run at the same time, so the policy may have changed
  // meanwhile.
  const after = await kube.find<PersistentPodState>(statePath(of));
  if (isOn(after) !== isOn(state)) await syncWebhookRole(kube, of, after);
}

/** What Stayput's Role and RoleBinding for a workload grant. */
function grantsFor({ namespace, name }: ObjectName): Record<'roles' | 'rolebindings', object> {
  const rule = {
    apiGroups: ['stayput.dev'],
    resources: ['persistentpodstates'],
    resourceNames: [name],
    verbs: ['get'],
  };
  return {
    roles: { rules: [rule] },
    rolebindings: {
      roleRef: { apiGroup: RBAC, kind: 'Role', name: roleName(name) },
      subjects: [{ kind: 'ServiceAccount', name: PIN_ACCOUNT, namespace }],
    },
  };
}

/** Whether an object of Stayput's name grants something else, and so is someone else's. */
async function isForeign(
  kube: Kube,
  resource: 'roles' | 'rolebindings',
  of: ObjectName,
): Promise<boolean> {
  const at = path(resource, of.namespace, roleName(of.name));
  const found = await kube.find<KubeObject & Record<string, unknown>>(at);
  const grants = Object.entries(grantsFor(of)[resource]);
  return found !== undefined && grants.some(([field, value]) => !same(found[field], value));
}

async function grant(kube: Kube, state: PersistentPodState): Promise<void> {
  const { namespace, name, uid } = state.metadata;
  const metadata = { name: roleName(name), ownerReferences: [{ ...POD_STATE, name, uid }] };
  for (const resource of ['roles', 'rolebindings'] as const) {
    const body = { metadata, ...grantsFor(state.metadata)[resource] };
    if (await unless([409], kube.create(path(resource, namespace), body))) continue;
    if (!(await isForeign(kube, resource, state.metadata))) continue;
    throw new Refusal(
      `Pins need the name ${resource}/${metadata.name}, and someone else's object has it. Delete or rename that, or go without pins (--pin None).`,
    );
  }
}

async function revoke(kube: Kube, of: ObjectName): Promise<void> {
  for (const resource of ['rolebindings', 'roles'] as const) {
    if (await isForeign(kube, resource, of)) continue;
    await unless([404], kube.delete(path(resource, of.namespace, roleName(of.name))));
  }
}

function roleName(workload: string): string {
  return `${PIN_ACCOUNT}-${workload}`;
}
