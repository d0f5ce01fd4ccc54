import { KEYS } from '../../core/api/keys.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { plural } from '../../core/api/text.js';
import { markedBy } from '../../core/disruption/role.js';
import { DEFAULT_INSTALLATION, guardOf, guardPath, guardedBy } from '../../core/guard/role.js';
import { guardAdapterFor } from '../../core/holders/index.js';
import { pathOf } from '../../core/kinds/index.js';
import type { KubeObject, Role, Workload } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { rejectsTemplate } from '../../core/stored/hold.js';
import { holdTextOf, storedHold } from '../../core/stored/read-hold.js';
import { wantedOf } from '../../core/volumes/wanted.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { readOwned, tidyAfterGuard, wakeController } from '../../kube/guard.js';
import { unmarkMembers } from '../../kube/members.js';
import { type ClusterOptions, inCluster } from './cluster.js';

export interface UninstallOptions extends ClusterOptions {
  guardName?: string;
  /** Absent: every namespace. */
  namespaces?: string[];
  force?: boolean;
  /** Removes nothing, and only says whether the uninstall would be refused. */
  dryRun?: boolean;
  /** Removes only the marks, and only if the guard's admission policies have gone already. */
  marksOnly?: boolean;
}

interface Guarded {
  target: Target;
  workload?: Workload;
  guard?: Role;
}

/** Removes one installation's guard and every mark of it. Safe to run again. Returns what it did. */
export function uninstall(options: UninstallOptions): Promise<string[]> {
  return inCluster(options, 'uninstall', (kube) => uninstallWith(kube, options));
}

async function uninstallWith(
  kube: Kube,
  { guardName = DEFAULT_INSTALLATION, namespaces, force, dryRun, marksOnly }: UninstallOptions,
): Promise<string[]> {
  const query = { labelSelector: `${KEYS.guard}=${guardName}` };
  const listIn = async <T>(resource: Resource, namespace?: string): Promise<T[]> =>
    (await unless([404], kube.list<T>(path(resource, namespace), query))) ?? [];
  const list = async <T>(resource: Resource): Promise<T[]> =>
    (
      await Promise.all((namespaces ?? [undefined]).map((each) => listIn<T>(resource, each)))
    ).flat();
  const remove = async (resource: Resource, objects: KubeObject[]): Promise<void> => {
    for (const { metadata } of objects) {
      await unless([404], kube.delete(path(resource, metadata.namespace, metadata.name)));
    }
  };

  const guarded: Guarded[] = [];
  const roles = await list<Role>('roles');
  for (const role of roles) {
    const target = guardedBy(role);
    const workload = target && (await kube.find<Workload>(pathOf(target)));
    if (target) guarded.push({ target, workload, guard: workload && guardOf(workload, role) });
  }
  const policies = await listIn<KubeObject>('validatingadmissionpolicies');
  // Piping `helm template` to kubectl also runs the chart's post-delete Job, at the install. The
  // policies exist then, and nothing may be removed.
  if (marksOnly && policies.some(({ metadata }) => !metadata.deletionTimestamp)) {
    return [`Removed nothing, since the guard ${guardName} is still installed`];
  }
  if (!force && !marksOnly) await refuseUnfinished(kube, guarded, guardName);
  if (dryRun) return [`Would remove the guard from ${plural(guarded.length, 'workload')}`];

  // The policies go first, so that a worker that is still running cannot guard a workload again.
  const bindings = await listIn<KubeObject>('validatingadmissionpolicybindings');
  await remove('validatingadmissionpolicybindings', bindings);
  await remove('validatingadmissionpolicies', policies);
  await remove('rolebindings', await list('rolebindings'));
  for (const { target, workload } of guarded) {
    if (workload) {
      const cluster = await readOwned(kube, target, { workload });
      await tidyAfterGuard(kube, target, cluster, { removeMarks: true });
      await wakeController(kube, target, cluster);
    }
    await unless([404], kube.delete(guardPath(target)));
  }
  for (const role of roles) {
    const target = markedBy(role);
    const workload = target && (await kube.find<Workload>(pathOf(target)));
    if (target) await unmarkMembers(kube, target, { roles: role }, workload && { workload });
  }
  await remove('rollouts', await list('rollouts'));
  return [
    policies.length > 0
      ? `Removed the admission policies of the guard ${guardName}`
      : `Found no admission policy of a guard named ${guardName}`,
    `Removed the guard and its marks from ${plural(guarded.length, 'workload')}`,
    'Left the CRDs, your RolloutPolicies and the webhook, if there is one',
  ];
}

async function refuseUnfinished(kube: Kube, guarded: Guarded[], guardName: string): Promise<void> {
  const obstacles: string[] = [];
  for (const { target, workload, guard } of guarded) {
    if (!workload || !guard) continue;
    const observed = { workload, guard };
    if (rejectsTemplate(storedHold(observed))) {
      obstacles.push(`${nameOf(target)} still has the template that was rolled back`);
    } else if (
      holdTextOf(observed) !== undefined ||
      wantedOf(workload) ||
      guardAdapterFor(target.kind).isBehind(await readOwned(kube, target, observed))
    ) {
      obstacles.push(`${nameOf(target)} has a rollout that is not finished`);
    }
  }
  if (obstacles.length === 0) return;
  throw new Refusal(
    `${obstacles.join('; ')}. Without the guard, Kubernetes replaces those pods with the present template. Finish or revert that first, or accept it with: stayput uninstall --force --guard-name=${guardName}`,
  );
}
