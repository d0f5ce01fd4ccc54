/* The guard that a command makes for a workload that has none, and removes at its hand-back. */
import { KEYS } from '../core/api/keys.js';
import { Refusal } from '../core/api/refusal.js';
import type { Target } from '../core/api/target.js';
import { guardBinding, guardRules, ownedBy, rulesPatch } from '../core/guard/objects.js';
import {
  GUARD_GROUP,
  guardName,
  guardOf,
  guardPath,
  hasHold,
  installationOf,
  isTemporary,
  wasLifted,
} from '../core/guard/role.js';
import { guardVerbs } from '../core/holders/hold-write.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import { conditionalPatch, holdAnnotation } from '../core/kinds/object-edit.js';
import type { Role, RoleBinding, Workload } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import type { Hold } from '../core/stored/hold.js';
import { Kube } from './client.js';
import { unless } from './errors.js';
import { deleteGuardObjects, readOwned, tidyAfterGuard, wakeController } from './guard.js';
import { hasRights } from './rights.js';

export interface GuardObjects {
  role?: Role;
  binding?: RoleBinding;
}

export async function readGuardObjects(kube: Kube, target: Target): Promise<GuardObjects> {
  const role = await kube.find<Role>(guardPath(target));
  return { role, binding: await kube.find<RoleBinding>(guardPath(target, 'rolebindings')) };
}

/** Whether the worker has the rights to make one, and nothing else has the guard's name. */
export async function mayMakeGuard(
  kube: Kube,
  target: Target,
  installation: string,
): Promise<boolean> {
  const { namespace } = target;
  const rights = ['get', 'create', 'patch', 'delete'].flatMap((verb) =>
    (['roles', 'rolebindings'] as const).map((resource) => ({ verb, resource, namespace })),
  );
  const review = { verb: 'create', resource: 'localsubjectaccessreviews', namespace } as const;
  if (!(await hasRights(kube, [...rights, review]))) return false;
  return areOwnAndTemporary(await readGuardObjects(kube, target), installation);
}

/** Creates the guard with the hold on it. If another attempt has been faster, it does nothing. */
export async function createTemporaryGuard(
  kube: Kube,
  target: Target,
  workload: Workload,
  { hold, installation }: { hold: Hold; installation: string },
): Promise<void> {
  const found = await readGuardObjects(kube, target);
  if (!areOwnAndTemporary(found, installation)) {
    throw new Refusal(`The Role or RoleBinding ${guardName(target)} belongs to someone else.`);
  }
  if (guardOf(workload, found.role)) return;
  if (found.role ?? found.binding) await removeTemporaryGuard(kube, target, found);

  const metadata = {
    name: guardName(target),
    labels: { [KEYS.guard]: installation },
    annotations: { [KEYS.temporary]: 'true' },
    ownerReferences: ownedBy(target, workload),
  };
  // Kubernetes refuses a binding to a missing Role, and rules with no binding mean a lifted guard.
  const { namespace } = target;
  const role = await unless([409], kube.create<Role>(path('roles', namespace), { metadata }));
  if (!role) return;
  const binding = { metadata, ...guardBinding(target) };
  await unless([404, 409], kube.create(path('rolebindings', namespace), binding));
  const patch = [
    ...conditionalPatch(role, { annotations: holdAnnotation(hold) }),
    { op: 'add', path: '/rules', value: guardRules(target, installation, guardVerbs(hold)) },
  ];
  await unless([404, 409], kube.patch(guardPath(target), patch, { as: 'json' }));
}

/** The API server's authorizer learns of a new Role a moment after it has been stored. */
export async function isSeenByAuthorizer(
  kube: Kube,
  target: Target,
  installation: string,
): Promise<boolean> {
  const { kind, namespace, name } = target;
  const { controller, resource } = adapterFor(kind);
  const spec = {
    user: `system:serviceaccount:kube-system:${controller}`,
    resourceAttributes: {
      verb: 'hold',
      group: GUARD_GROUP,
      resource,
      subresource: installation,
      namespace,
      name,
    },
  };
  const { status } = await kube.create<{ status: { allowed: boolean } }>(
    path('localsubjectaccessreviews', namespace),
    { metadata: { namespace }, spec },
  );
  return status.allowed;
}

/**
 * Lifts the guard, lets the controller go on, and deletes both objects. It does nothing if the Role
 * has changed since it was read. After a crash, what is left shows that it has to be called again.
 */
export async function removeTemporaryGuard(
  kube: Kube,
  target: Target,
  found: GuardObjects,
): Promise<void> {
  let { role } = found;
  // This write also keeps a command that is still making the guard from putting it in force.
  if (role && !wasLifted(role)) {
    const lifting = kube.patch<Role>(guardPath(target), rulesPatch(role, []), { as: 'json' });
    role = await unless([404, 409], lifting);
    if (!role) return;
  }
  const workload = await kube.find<Workload>(pathOf(target));
  // A hold in its own annotation has taken over, and needs the ReplicaSets as they are.
  if (workload && !hasHold(workload)) {
    const cluster = await readOwned(kube, target, { workload });
    await tidyAfterGuard(kube, target, cluster, { removeMarks: false });
    const adapter = adapterFor(target.kind);
    if (!adapter.isFullyReady(workload) || adapter.hasOutdatedPods(workload)) {
      await wakeController(kube, target, cluster);
    }
  }
  await deleteGuardObjects(kube, target, { role, binding: found.binding });
}

function areOwnAndTemporary({ role, binding }: GuardObjects, installation: string): boolean {
  return [role, binding].every(
    (each) => !each || (isTemporary(each) && installationOf(each) === installation),
  );
}
