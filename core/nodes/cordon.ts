import type { ClusterState } from '../kinds/cluster-state.js';
import type { Pod } from '../objects/objects.js';

/** cluster-autoscaler and Karpenter taint a node before they evict its pods, and do not cordon it. */
const TAINTS = ['ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted'];

/** Whether the pod's node is cordoned, or has an autoscaler's taint that means the same. */
export function isOnCordonedNode({ nodes }: ClusterState, { spec }: Pod): boolean {
  const { cordoned = false, taints = [] } = nodes.get(spec.nodeName ?? '') ?? {};
  return cordoned || taints.some(({ key }) => TAINTS.includes(key));
}
