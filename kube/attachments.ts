/* What other objects say about a workload. A 403 never means that there is no such object. */
import { posix } from 'node:path';
import { KEYS } from '../core/api/keys.js';
import { Refusal } from '../core/api/refusal.js';
import { type Target, nameOf } from '../core/api/target.js';
import { type GuardEvidence, mayBeGuarded } from '../core/guard/may-be-guarded.js';
import { boundPolicyNames } from '../core/guard/objects.js';
import { guardOf, guardPath } from '../core/guard/role.js';
import { pathOf } from '../core/kinds/index.js';
import type {
  KubeObject,
  ObservedWorkload,
  Role,
  RolloutPolicy,
  Workload,
} from '../core/objects/objects.js';
import { type Resource, path } from '../core/objects/paths.js';
import type { RolloutObject } from '../core/objects/rollout-object.js';
import { type PolicyReading, policiesCount } from '../core/options/policy-reading.js';
import type { Kube } from './client.js';
import { hasCode, unless } from './errors.js';
import { rolloutPath } from './rollout-object.js';

/** The server answers 403 even for a resource that it does not have, but anyone may read discovery. */
async function isServed(kube: Kube, resource: Resource): Promise<boolean> {
  const group = await kube.find<{ resources: { name: string }[] }>(posix.dirname(path(resource)));
  return group?.resources.some(({ name }) => name === resource) === true;
}

/** False if the cluster lacks Stayput's CRDs, or is too old for a guard. */
export async function mayHaveGuards(kube: Kube): Promise<boolean> {
  const needed = ['rollouts', 'validatingadmissionpolicies'] as const;
  return (await Promise.all(needed.map((each) => isServed(kube, each)))).every(Boolean);
}

/** Empty if the server has no such resource. Throws the 403 if it has, and it may not be listed. */
async function listIfServed<T>(
  kube: Kube,
  resource: Resource,
  namespace?: string,
  labelSelector?: string,
): Promise<T[]> {
  try {
    return await kube.listShared<T>(path(resource, namespace), { labelSelector });
  } catch (error) {
    if (hasCode(error, 404) || (hasCode(error, 403) && !(await isServed(kube, resource)))) {
      return [];
    }
    throw error;
  }
}

export function listPolicies(kube: Kube, namespace?: string): Promise<RolloutPolicy[]> {
  return listIfServed(kube, 'rolloutpolicies', namespace);
}

/** The namespace's policies, and whether admission checks who writes them. */
export async function readPolicies(kube: Kube, namespace: string): Promise<PolicyReading> {
  const policies = await unless([403], listPolicies(kube, namespace));
  const isChecked = policies?.length === 0 || (await unless([403], checksAuthors(kube)));
  // With no check, as on Kubernetes 1.29, not even a policy that cannot be seen would count.
  if (!policies) {
    return isChecked === false ? { kind: 'counted', policies: [] } : { kind: 'forbidden' };
  }
  if (isChecked === undefined) return { kind: 'checkForbidden', policies };
  return { kind: isChecked ? 'counted' : 'checkMissing', policies };
}

async function checksAuthors(kube: Kube): Promise<boolean> {
  const list = (resource: Resource): Promise<KubeObject[]> =>
    listIfServed(kube, resource, undefined, KEYS.guard);
  const [policies, bindings] = await Promise.all([
    list('validatingadmissionpolicies'),
    list('validatingadmissionpolicybindings'),
  ]);
  return policiesCount(boundPolicyNames(policies, bindings));
}

/** If the Role may not be read, this refuses unless the workload surely has no guard. */
export async function findGuardRole(kube: Kube, target: Target): Promise<Role | undefined> {
  try {
    return await kube.find<Role>(guardPath(target));
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    const [workload, evidence] = await Promise.all([
      kube.find<Workload>(pathOf(target)),
      readGuardEvidence(kube, target),
    ]);
    if (!workload || !mayBeGuarded(workload, evidence)) return undefined;
    throw new Refusal(
      `${nameOf(target)} may be guarded by an installation of Stayput, and to tell, the worker lacks the right to get roles in ${target.namespace}. If it is, change its template with kubectl or Helm instead.`,
    );
  }
}

async function readGuardEvidence(kube: Kube, target: Target): Promise<GuardEvidence> {
  if (!(await mayHaveGuards(kube))) return { kind: 'notInstalled' };
  const reading = Promise.all([
    listPolicies(kube, target.namespace),
    kube.find<RolloutObject>(rolloutPath(target)),
  ]);
  const read = await unless([403], reading);
  return read ? { kind: 'read', policies: read[0], object: read[1] } : { kind: 'forbidden' };
}

/** The workload as it is now, with its guard. */
export async function findWithGuard(
  kube: Kube,
  target: Target,
): Promise<ObservedWorkload | undefined> {
  const [workload, role] = await Promise.all([
    kube.find<Workload>(pathOf(target)),
    findGuardRole(kube, target),
  ]);
  return workload && { workload, guard: guardOf(workload, role) };
}
