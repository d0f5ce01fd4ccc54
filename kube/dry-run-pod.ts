import type { Target } from '../core/api/target.js';
import type { Pod, Template } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { Kube } from './client.js';
import { KubeError, isRejection } from './errors.js';

/** A rejection is returned. */
export async function dryRunPod(
  kube: Kube,
  target: Target,
  pod: Template,
): Promise<Pod | KubeError> {
  try {
    const dryRun = { query: { dryRun: 'All' } };
    return await kube.create<Pod>(path('pods', target.namespace), pod, dryRun);
  } catch (error) {
    if (isRejection(error)) return error;
    throw error;
  }
}
