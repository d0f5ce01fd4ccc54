import type { Deployment, ReplicaSet } from '../../objects/objects.js';
import { templateKey } from '../../objects/template.js';
import type { RevisionHistory } from '../../kinds/adapter.js';
import { replicaSetsOf, templateKeyOf } from '../../kinds/replicasets.js';

/**
 * A controller that the guard turns down stops before it writes the status. The statuses of the
 * ReplicaSets stay true, so the counts are taken from those.
 */
export function withTrueCounts(history: RevisionHistory<Deployment>): Deployment {
  const { workload } = history;
  const sets = replicaSetsOf(history);
  const present = templateKey(workload.spec.template);
  const count = (field: 'replicas' | 'readyReplicas', among: ReplicaSet[] = sets): number =>
    among.reduce((sum, { status }) => sum + (status?.[field] ?? 0), 0);
  const updated = sets.filter((set) => templateKeyOf(set) === present);
  const counts = {
    replicas: count('replicas'),
    readyReplicas: count('readyReplicas'),
    updatedReplicas: count('replicas', updated),
  };
  return { ...workload, status: { ...workload.status, ...counts } };
}
