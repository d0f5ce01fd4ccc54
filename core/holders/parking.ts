/*
 * A StatefulSet's lost pod comes back on the new template, unless its ordinal is below the
 * StatefulSet's own `partition`. So a run that waits sets that partition above the outdated pods.
 */
import type { ClusterState } from '../kinds/cluster-state.js';
import type { Slot } from '../kinds/layout.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import { REVISION_LABEL } from '../kinds/revisions.js';
import { firstOrdinal, isOnOldRevision, statefulSet } from '../kinds/statefulset.js';
import type { StatefulSet } from '../objects/objects.js';
import { type ApiRequest, type RequestLabel, editObject } from './api-request.js';

/** Undefined if no partition would bring each outdated pod back on the template that it runs. */
export function partitionToParkAt(
  cluster: ClusterState<StatefulSet>,
  slots: Slot[],
): number | undefined {
  const { workload } = cluster;
  const outdated = slots.filter(({ pod }) => pod && isOnOldRevision(pod, workload));
  // Below the partition a pod is created from currentRevision, whatever its neighbours run.
  const { currentRevision } = workload.status ?? {};
  const current = statefulSet.revisions(cluster).find(({ label }) => label === currentRevision);
  const allOnCurrent = outdated.every(
    ({ pod, runs }) =>
      pod?.metadata.labels?.[REVISION_LABEL] === currentRevision ||
      (current && runs === current.key),
  );
  const highest = outdated.at(-1)?.ordinal;
  return highest !== undefined && allOnCurrent ? highest - firstOrdinal(workload) + 1 : undefined;
}

/** Writes the strategy that has this partition or, with none, the strategy that ends the parking. */
export function parkingWrite(
  workload: StatefulSet,
  partition: number | undefined,
  edit: ObjectEdit,
): ApiRequest {
  const label: RequestLabel =
    partition === undefined
      ? { name: 'unpark', write: { kind: 'clearPartition' } }
      : { name: 'park', write: { kind: 'setPartition', partition } };
  return editObject('statefulsets', workload, label, edit);
}
