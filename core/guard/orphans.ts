import type { Target } from '../api/target.js';
import { HASH_LABEL } from '../kinds/replicasets.js';
import { isOrphan } from '../kinds/revisions.js';
import type { KubeObject, Pod } from '../objects/objects.js';
import { isLeaving } from '../objects/pod.js';

/**
 * Whether a workload that was deleted with `--cascade=orphan` has left pods that a new one of its
 * name would adopt. `objects` are the namespace's pods or, for a Deployment, its ReplicaSets.
 */
export function hasOrphans({ name }: Target, objects: KubeObject[]): boolean {
  return objects.filter(isOrphan).some((object) => {
    const { generateName, labels = {} } = object.metadata;
    if (generateName === `${name}-`) return !isLeaving(object as Pod);
    return object.metadata.name === `${name}-${labels[HASH_LABEL]}`;
  });
}
