import type { KubeObject } from './objects.js';

/**
 * Workers renew one Lease while both Kubernetes and Temporal answer them. Once it has expired,
 * nobody is keeping the Rollout objects true.
 */
export interface WorkersLease extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

/** Why a Rollout object's status may be out of date. Undefined while a worker is at work. */
export function whyStale({ spec = {} }: WorkersLease, now: number): string | undefined {
  const { renewTime = '', leaseDurationSeconds = 0 } = spec;
  const renewedAt = Date.parse(renewTime);
  if (!(now > renewedAt + leaseDurationSeconds * 1000)) return undefined;
  const since = new Date(renewedAt).toISOString().replace(/\.\d+Z$/, 'Z');
  return `No worker has been at work since ${since}: none is running, or none can reach Temporal`;
}
