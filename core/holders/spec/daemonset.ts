import { countOf } from '../../api/steps.js';
import { type DaemonSetStrategy, daemonSet } from '../../kinds/daemonset.js';
import { ON_DELETE } from '../../kinds/revisions.js';
import type { DaemonSet } from '../../objects/objects.js';
import { strategyToHandBack } from '../../stored/hold.js';
import type { SpecAdapter } from '../holder-adapter.js';

const NO_SURGE =
  "The DaemonSet's own strategy starts a node's new pod before it stops the old one (maxSurge). " +
  'Stayput does not, so each node is without a ready pod for a while. If no gap is allowed, ' +
  'update it with its own rolling update.';

export const daemonSetBySpec: SpecAdapter<DaemonSet> = {
  layout: daemonSet.layout,
  wouldReplace: daemonSet.wouldReplace,
  lock: { field: 'updateStrategy', value: ON_DELETE },
  isHeld,
  showsHold: (workload, own: DaemonSetStrategy) => isHeld(workload) && own.type !== 'OnDelete',
  ownStrategy: (workload, hold) =>
    isHeld(workload) ? hold.strategy : (workload.spec.updateStrategy ?? {}),
  warnings(hold) {
    const { rollingUpdate }: DaemonSetStrategy = strategyToHandBack(hold);
    return countOf(rollingUpdate?.maxUnavailable ?? 1, 100, Math.ceil) === 0 ? [NO_SURGE] : [];
  },

  hold: (_cluster, { hold }) => ({ hold, fields: { updateStrategy: ON_DELETE } }),
  beforeHandBack: ({ cluster, layout }) =>
    daemonSet.hasCountedUpdates(cluster, layout.slots)
      ? undefined
      : { wait: { kind: 'controller', of: 'DaemonSet' } },
};

function isHeld({ spec }: DaemonSet): boolean {
  return spec.updateStrategy?.type === 'OnDelete';
}
