import { nextOpening } from '../api/windows.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import type { Layout } from '../kinds/layout.js';
import type { DesiredState } from '../progress/desired-state.js';
import { purposePolicyOf } from '../progress/purpose.js';
import type { StartWait } from '../reasons/wait.js';
import { predecessorWaitOf } from './predecessors.js';

/** What keeps a rollout from starting pods: its owner's pause, its windows, or another workload. */
export function startWaitOf(
  cluster: ClusterState,
  desired: DesiredState,
  layout: Layout,
): StartWait | undefined {
  if (desired.rollingBack || !purposePolicyOf(desired.purpose).changesTemplate) return undefined;
  if (layout.paused) return { kind: 'paused' };
  const opening = nextOpening(desired.options.windows, cluster.now);
  return opening ? { kind: 'window', opening } : predecessorWaitOf(cluster, desired);
}
