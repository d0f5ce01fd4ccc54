import { isMember } from '../core/kinds/statefulset.js';
import type { Pod, StatefulSet } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { selectorQuery } from '../core/objects/selector.js';
import type { Kube } from './client.js';

/** A StatefulSet's pods, read afresh. */
export async function listMembers(kube: Kube, workload: StatefulSet): Promise<Pod[]> {
  const labelSelector = selectorQuery(workload.spec.selector);
  const pods = await kube.list<Pod>(path('pods', workload.metadata.namespace), { labelSelector });
  return pods.filter((pod) => isMember(pod, workload));
}
