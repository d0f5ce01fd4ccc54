/*
 * What the Deployment controller would do by itself, had the guard not turned it down: keep the
 * Deployment at its replicas, whatever is done to it or to its ReplicaSets. It needs no rollout.
 */
import { same } from '../../api/fingerprint.js';
import type { RevisionHistory } from '../../kinds/adapter.js';
import type { ClusterState } from '../../kinds/cluster-state.js';
import { surgeOf } from '../../kinds/deployment-strategy.js';
import {
  HASH_LABEL,
  activeSetsOf,
  hashOf,
  podsOf,
  replicaSetsOf,
  replicasOf,
  revisionAfter,
  revisionOf,
  templateKeyOf,
  totalOf,
} from '../../kinds/replicasets.js';
import { isOrphan } from '../../kinds/revisions.js';
import type { Deployment, Pod, ReplicaSet } from '../../objects/objects.js';
import { hasReadyCondition, isLeaving } from '../../objects/pod.js';
import { imagesOf, templateKey } from '../../objects/template.js';
import { recordOf } from '../../stored/pod-record.js';
import { holdTextOf, storedHold } from '../../stored/read-hold.js';
import { type ApiRequest, editPod } from '../api-request.js';
import { createSet, makeLatest, nameFor } from '../replicasets/writes.js';
import { controllerHasTakenOver, matches } from './hidden-replicasets.js';
import { isSizedFor, keepReplicas, scale } from './replicaset-sizes.js';

type Cluster = ClusterState<Deployment>;

/** False if the sizes of its ReplicaSets show that `nextHealing` has nothing to do. */
export function mayNeedHealing(history: RevisionHistory<Deployment>): boolean {
  const { workload } = history;
  const size = replicasOf(workload);
  const active = activeSetsOf(history);
  const total = totalOf(active);
  if (!storedHold(history)?.replicaSets?.spansSets) return total !== size || active.length > 1;
  const isWithinSurge = total >= size && total <= size + surgeOf(workload, undefined);
  return !isWithinSurge || active.some((set) => !isSizedFor(set, size));
}

export function nextHealing(cluster: Cluster): ApiRequest | undefined {
  // A ReplicaSet with no owner is about to be adopted by the controller, and may have every pod.
  if (cluster.revisions.some(isOrphan)) return undefined;
  const hold = storedHold(cluster);
  if (!hold) return withNoHold(cluster);
  return controllerHasTakenOver(cluster, hold) ? undefined : keepReplicas(cluster, hold);
}

function withNoHold(cluster: Cluster): ApiRequest | undefined {
  const { workload } = cluster;
  const size = replicasOf(workload);
  const sets = replicaSetsOf(cluster);
  const active = sets
    .filter((set) => replicasOf(set) > 0)
    .sort((a, b) => replicasOf(b) - replicasOf(a));
  const [largest] = active;
  if (!largest) return size > 0 ? startAnew(workload, sets) : undefined;
  const own = active.find((set) => matches(workload, set) && isLatest(set, sets));
  const stray = active.find((set) => set !== own);
  if (own && stray && podsOf(cluster, own).filter(hasReadyCondition).length >= size) {
    return scale(workload, stray, 0);
  }
  // A new template gets no pod before its rollout, so the largest ReplicaSet makes up the
  // difference.
  const total = totalOf(active);
  const most = active.length > 1 ? size + surgeOf(workload, undefined) : size;
  const change = Math.min(Math.max(total, size), most) - total;
  if (change !== 0) return scale(workload, largest, Math.max(0, replicasOf(largest) + change));
  return own && holdTextOf(cluster) === undefined ? adoptOrphan(cluster, own) : undefined;
}

function isLatest(set: ReplicaSet, sets: ReplicaSet[]): boolean {
  return sets.every((other) => other === set || revisionOf(other) < revisionOf(set));
}

/** No pod is left to keep, so the new ones get the Deployment's template, as they would natively. */
function startAnew(workload: Deployment, sets: ReplicaSet[]): ApiRequest | undefined {
  const { template } = workload.spec;
  const present = templateKey(template);
  const maxSurge = surgeOf(workload, undefined);
  const own =
    sets.find((set) => matches(workload, set)) ??
    sets.find((set) => templateKeyOf(set) === present);
  const revision = revisionAfter(sets.filter((set) => set !== own));
  if (!own) {
    // The guard lets the controller create the first ReplicaSet itself. A paused Deployment gets
    // none.
    if (sets.length === 0 || workload.spec.paused) return undefined;
    const name = nameFor(workload, present, String(revision));
    const write = { kind: 'createReplicaSet', replicaSet: name } as const;
    return createSet(workload, { name: 'balance', write }, { name, template, revision, maxSurge });
  }
  return matches(workload, own) && isLatest(own, sets)
    ? scale(workload, own, replicasOf(workload))
    : makeLatest(workload, own, revision, maxSurge);
}

/**
 * After a ReplicaSet is deleted with `--cascade=orphan`, the controller creates it again under its
 * template's hash. Pods that were updated in place have the hash of their first template, so they
 * are given the new one, and the ReplicaSet adopts them.
 */
function adoptOrphan({ workload, pods }: Cluster, own: ReplicaSet): ApiRequest | undefined {
  const { template } = workload.spec;
  const runsTemplate = (pod: Pod): boolean => {
    const { runs } = recordOf(pod) ?? {};
    return runs ? runs === templateKey(template) : same(imagesOf(pod), imagesOf(template));
  };
  const orphan = pods.find((pod) => {
    const hash = pod.metadata.labels?.[HASH_LABEL];
    const wasOwn = pod.metadata.generateName === `${workload.metadata.name}-${hash}-`;
    return wasOwn && hash !== hashOf(own) && isOrphan(pod) && !isLeaving(pod) && runsTemplate(pod);
  });
  if (!orphan) return undefined;
  const write = { kind: 'adoptPod', pod: orphan.metadata.name } as const;
  return editPod(orphan, write, { labels: { [HASH_LABEL]: hashOf(own) } });
}
