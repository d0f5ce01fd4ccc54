import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { path } from '../core/objects/paths.js';
import { type ControllerContext, temporalOf } from './context.js';

const RENEW_EVERY_MS = 10_000;
/** Long enough for one worker to replace another. */
const LEASE_SECONDS = 45;

export interface LeaseName {
  namespace: string;
  name: string;
}

/** A task queue's name need not be valid in Kubernetes. The chart computes the same hash. */
export function workersLeaseName(installation: string, taskQueue: string): string {
  const hash = createHash('sha256').update(taskQueue).digest('hex');
  return `${installation}-workers-${hash.slice(0, 8)}`;
}

/** Renews the workers' Lease for as long as `isWanted`, and Temporal answers. */
export function renewWorkersLease(
  context: ControllerContext,
  { namespace, name }: LeaseName,
  isWanted: () => boolean,
): { stop(): void } {
  let isFailing = false;
  const renew = async (): Promise<void> => {
    if (!isWanted()) return;
    await temporalOf(context).call(({ workflowService }) => workflowService.getSystemInfo({}));
    const spec = {
      holderIdentity: hostname(),
      leaseDurationSeconds: LEASE_SECONDS,
      // Kubernetes wants microseconds.
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name }, spec };
    const options = { as: 'apply', query: { force: true }, urgent: true } as const;
    await context.runtime.kube.patch(path('leases', namespace, name), lease, options);
    isFailing = false;
  };
  const tryToRenew = (): void =>
    void renew().catch(({ message }: Error) => {
      if (!isFailing) context.log.warn(`Cannot renew the Lease ${namespace}/${name}: ${message}`);
      isFailing = true;
    });
  const timer = setInterval(tryToRenew, RENEW_EVERY_MS);
  tryToRenew();
  return { stop: () => clearInterval(timer) };
}
