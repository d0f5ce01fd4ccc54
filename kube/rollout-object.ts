import { KEYS } from '../core/api/keys.js';
import type { Target } from '../core/api/target.js';
import { admissionPolicyName, ownedBy, rolloutName } from '../core/guard/objects.js';
import { GUARD_GROUP } from '../core/guard/role.js';
import type { KubeObject } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import type { ObjectStatus, RolloutObject } from '../core/objects/rollout-object.js';
import { type WorkersLease, whyStale } from '../core/objects/workers-lease.js';
import { isPolicyBound } from './admission-policies.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';

export function rolloutPath(target: Target, sub?: string): string {
  return path('rollouts', target.namespace, rolloutName(target), sub);
}

/** Creates the object, or gives it to this workload and this installation. */
export function claimRolloutObject(
  kube: Kube,
  target: Target,
  workload: KubeObject,
  installation: string,
): Promise<RolloutObject> {
  const metadata = {
    name: rolloutName(target),
    labels: { [KEYS.guard]: installation },
    ownerReferences: ownedBy(target, workload),
  };
  const object = { apiVersion: `${GUARD_GROUP}/v1alpha1`, kind: 'Rollout', metadata };
  return kube.patch(rolloutPath(target), object, { as: 'apply', query: { force: true } });
}

/** Replaces the whole status, unless the object has changed, as when another worker was quicker. */
export async function writeRolloutStatus(
  kube: Kube,
  { metadata: { namespace, name, resourceVersion } }: RolloutObject,
  status: Partial<ObjectStatus>,
): Promise<void> {
  const patch = [
    { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
    { op: 'add', path: '/status', value: status },
  ];
  const at = path('rollouts', namespace, name, 'status');
  await unless([404, 409], kube.patch(at, patch, { as: 'json' }));
}

export async function deleteRolloutObject(kube: Kube, { metadata }: RolloutObject): Promise<void> {
  const { namespace, name, uid } = metadata;
  const deleting = kube.delete(path('rollouts', namespace, name), { preconditions: { uid } });
  await unless([404, 409], deleting);
}

/** Without the admission policy anyone could sign with any name, so no signal counts. */
export async function whyUnverified(kube: Kube, installation: string): Promise<string | undefined> {
  const name = admissionPolicyName(installation, 'signals');
  const found = await isPolicyBound(kube, name);
  if (found === undefined) {
    return `its sender cannot be verified, since the worker may not read the admission policy ${name}`;
  }
  return found
    ? undefined
    : `its sender cannot be verified without the admission policy ${name} (see stayput install)`;
}

/** Why the object's status may be out of date. Undefined also if the Lease may not be read. */
export async function readWhyStale(
  kube: Kube,
  { status }: RolloutObject,
): Promise<string | undefined> {
  if (!status?.workersLease) return undefined;
  const { namespace, name } = status.workersLease;
  const lease = await unless([403, 404], kube.get<WorkersLease>(path('leases', namespace, name)));
  return lease && whyStale(lease, await kube.serverTime());
}
