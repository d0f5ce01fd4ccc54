/*
 * A command's guard parks a StatefulSet as the spec hold does. The hold is on the Role, so the
 * StatefulSet's own strategy is kept in an annotation, which one write sets with the partition.
 */
import * as z from 'zod';
import { KEYS } from '../../api/keys.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import type { Slot } from '../../kinds/layout.js';
import { type StatefulSetStrategy, ownPartition } from '../../kinds/statefulset.js';
import type { StatefulSet } from '../../objects/objects.js';
import { readStored } from '../../stored/stored-json.js';
import type { ApiRequest } from '../api-request.js';
import { parkingWrite, partitionToParkAt } from '../parking.js';

const schema = z.object({ partition: z.int().min(1), own: z.looseObject({}) });

/** If Helm or kubectl has written the partition since, the live strategy is the own one again. */
export function strategyWithoutParking({ metadata, spec }: StatefulSet): StatefulSetStrategy {
  const live = spec.updateStrategy ?? {};
  const parked = readStored(schema, metadata.annotations?.[KEYS.parked]).value;
  return parked?.partition === ownPartition(live) ? parked.own : live;
}

/** It parks once for each wait, and so does not fight a tool that puts the strategy back. */
export function park(cluster: ClusterState<StatefulSet>, slots: Slot[]): ApiRequest | undefined {
  const { workload } = cluster;
  const own = workload.spec.updateStrategy ?? {};
  if (isParked(workload) || own.type === 'OnDelete') return undefined;
  const partition = partitionToParkAt(cluster, slots);
  if (partition === undefined || partition <= ownPartition(own)) return undefined;
  return parkingWrite(workload, partition, {
    spec: { updateStrategy: { ...own, rollingUpdate: { ...own.rollingUpdate, partition } } },
    annotations: { [KEYS.parked]: JSON.stringify({ partition, own }) },
  });
}

export function unpark(workload: StatefulSet): ApiRequest | undefined {
  if (!isParked(workload)) return undefined;
  return parkingWrite(workload, undefined, {
    spec: { updateStrategy: strategyWithoutParking(workload) },
    annotations: { [KEYS.parked]: null },
  });
}

function isParked({ metadata }: StatefulSet): boolean {
  return metadata.annotations?.[KEYS.parked] !== undefined;
}
