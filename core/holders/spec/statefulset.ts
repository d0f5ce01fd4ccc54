import { holdAnnotation } from '../../kinds/object-edit.js';
import { ON_DELETE } from '../../kinds/revisions.js';
import { type StatefulSetStrategy, ownPartition, statefulSet } from '../../kinds/statefulset.js';
import type { StatefulSet } from '../../objects/objects.js';
import type { Hold } from '../../stored/hold.js';
import type { ApiRequest } from '../api-request.js';
import type { HeldPlan, SpecAdapter } from '../holder-adapter.js';
import { parkingWrite, partitionToParkAt } from '../parking.js';

export const statefulSetBySpec: SpecAdapter<StatefulSet> = {
  layout: statefulSet.layout,
  wouldReplace: statefulSet.wouldReplace,
  lock: { field: 'updateStrategy', value: ON_DELETE },
  isHeld,
  showsHold: ({ spec: { updateStrategy: live = {} } }, own: StatefulSetStrategy) =>
    live.type === 'OnDelete' ? own.type !== 'OnDelete' : ownPartition(live) > ownPartition(own),
  ownStrategy: (workload, hold) =>
    isHeld(workload, hold) ? hold.strategy : (workload.spec.updateStrategy ?? {}),

  hold: (_cluster, { hold }) => ({
    hold: { ...hold, parkedAt: undefined },
    fields: { updateStrategy: ON_DELETE },
  }),
  beforePods: ({ cluster, hold, batch }) =>
    hold.parkedAt !== undefined && batch.length > 0
      ? setPartition(cluster.workload, hold, undefined)
      : undefined,
  park,
  beforeHandBack: ({ cluster, layout }) =>
    statefulSet.hasCountedUpdates(cluster, layout.slots)
      ? undefined
      : { wait: { kind: 'controller', of: 'StatefulSet' } },
};

function isHeld({ spec: { updateStrategy = {} } }: StatefulSet, { parkedAt }: Hold): boolean {
  return updateStrategy.type === 'OnDelete' || ownPartition(updateStrategy) === parkedAt;
}

/** While it is parked, the partition holds the controller in place of OnDelete. */
function park({ cluster, layout, hold }: HeldPlan<StatefulSet>): ApiRequest | undefined {
  const own: StatefulSetStrategy = hold.strategy;
  if (hold.parkedAt !== undefined || own.type === 'OnDelete') return undefined;
  const partition = partitionToParkAt(cluster, layout.slots);
  const mayPark = partition !== undefined && statefulSet.hasCountedUpdates(cluster, layout.slots);
  return mayPark ? setPartition(cluster.workload, hold, partition) : undefined;
}

/** With no partition, the strategy goes back to OnDelete. */
function setPartition(
  workload: StatefulSet,
  hold: Hold,
  partition: number | undefined,
): ApiRequest {
  const partitioned = { type: 'RollingUpdate', rollingUpdate: { partition } };
  return parkingWrite(workload, partition, {
    spec: { updateStrategy: partition ? partitioned : ON_DELETE },
    annotations: holdAnnotation({ ...hold, parkedAt: partition }),
  });
}
