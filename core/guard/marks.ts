import { KEYS } from '../api/keys.js';
import type { Kind } from '../api/target.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import type { KubeObject, Pod } from '../objects/objects.js';
import type { Resource } from '../objects/paths.js';
import { isControlledBy, isDraining } from '../objects/pod.js';
import { templateKey } from '../objects/template.js';
import { recordOf } from '../stored/pod-record.js';

export interface Marked {
  resource: Resource;
  object: KubeObject;
  annotations: string[];
}

const MARKS = [KEYS.record, KEYS.stamp, KEYS.removable, KEYS.wake, KEYS.pinnedTo, KEYS.disruption];

/** The workload's own pods. Its selector may match others too. */
export function ownPods({ workload, pods, revisions }: ClusterState): Pod[] {
  const owners = [workload, ...revisions.filter((each) => isControlledBy(each, workload))];
  return pods.filter((pod) => owners.some((owner) => isControlledBy(pod, owner)));
}

/** Stayput's annotations on what a workload owns, for when it is no longer managed. */
export function marksOf(kind: Kind, cluster: ClusterState): Marked[] {
  const { workload, revisions } = cluster;
  const { revisionResource } = adapterFor(kind);
  const present = templateKey(workload.spec.template);
  const marked = (resource: Resource, object: KubeObject, keys: string[]): Marked[] => {
    const annotations = keys.filter((key) => object.metadata.annotations?.[key] !== undefined);
    return annotations.length > 0 ? [{ resource, object, annotations }] : [];
  };
  // Only a pod's record tells that it is draining, or runs another template than its ReplicaSet's.
  const needsRecord = (pod: Pod): boolean =>
    isDraining(pod) || (recordOf(pod)?.runs ?? present) !== present;
  // Controllers copy the workload's annotations to its revisions, and an undo can copy them back.
  const copies = workload.metadata.annotations?.[KEYS.rollout] === undefined ? [KEYS.rollout] : [];
  return [
    ...ownPods(cluster).flatMap((pod) =>
      marked('pods', pod, needsRecord(pod) ? MARKS.filter((key) => key !== KEYS.record) : MARKS),
    ),
    ...revisions
      .filter((revision) => isControlledBy(revision, workload))
      .flatMap((revision) => marked(revisionResource, revision, [...MARKS, ...copies])),
  ];
}
