import type { RolloutObject } from '../core/api/rollout-object.js';
import type { Target } from '../core/api/target.js';
import { type WorkersLease, whyStale } from '../core/api/workers-lease.js';
import { admissionPolicyName, rolloutName } from '../core/guard/objects.js';
import { path } from '../core/objects/paths.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';

const ADMISSION = ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'] as const;

export function rolloutPath(target: Target, sub?: string): string {
  return path('rollouts', target.namespace, rolloutName(target), sub);
}

/** Without the admission policy anyone could sign with any name, so no signal counts. */
export async function whyUnverified(kube: Kube, installation: string): Promise<string | undefined> {
  const name = admissionPolicyName(installation, 'signals');
  const reading = ADMISSION.map((resource) => kube.find(path(resource, undefined, name)));
  const found = await unless([403], Promise.all(reading));
  if (!found) {
    return `its sender cannot be verified, since the worker may not read the admission policy ${name}`;
  }
  return found.every(Boolean)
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
