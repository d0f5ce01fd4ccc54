import { isMember } from '../kinds/statefulset.js';
import { hasSameRecords, withRecords } from '../nodes/pins.js';
import type { StatefulSet } from '../objects/objects.js';
import { type Action, ONCE } from './actions.js';
import type { Observed } from './observed.js';

/** Records the node of each pod, for a workload that `stayput pin` has pinned. */
export function keepPins({ pins, cluster }: Observed): Action[] {
  if (!pins || !cluster) return [];
  const { uid, resourceVersion } = pins.metadata;
  const workload = cluster.workload as StatefulSet;
  const members = cluster.pods.filter((pod) => isMember(pod, workload));
  const records = withRecords(pins, workload, members);
  // A state that was created with kubectl lacks the Role that sends its pods to the webhook.
  const role: Action = { kind: 'grantPinRole', basis: uid, ...ONCE };
  if (hasSameRecords(pins, records)) return [role];
  return [{ kind: 'recordPins', records, basis: resourceVersion }, role];
}
