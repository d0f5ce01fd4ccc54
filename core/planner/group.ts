import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { readWatched } from '../api/watched.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { hasObserved } from '../kinds/revisions.js';
import type { DaemonSet, KubeObject, StatefulSet } from '../kube/objects.js';
import { path } from '../kube/paths.js';
import type { DesiredState } from '../progress/desired-state.js';
import { NO_WRITER, storedHold } from '../stored/hold.js';
import type { World } from './cluster-state.js';

type Peer = StatefulSet | DaemonSet;
type Lease = KubeObject & { spec?: { holderIdentity?: string } };

const OUR_TURN = 'its turn in the group';

function groupOf({ purpose }: DesiredState): string | undefined {
  return purpose.kind === 'rollout' ? purpose.group : undefined;
}

function leaseName(group: string): string {
  return `stayput-group-${group}`;
}

function isFullyReady(peer: Peer): boolean {
  const daemons = (peer as DaemonSet).status;
  const set = peer as StatefulSet;
  const wanted = daemons?.desiredNumberScheduled ?? set.spec.replicas ?? 1;
  return hasObserved(peer) && (daemons?.numberReady ?? set.status?.readyReplicas ?? 0) >= wanted;
}

/** A lease names the rollout whose turn it is. It lapses when that rollout lets go of its workload. */
export function peersOf(informer: WorkloadInformer, desired: DesiredState): World['peers'] {
  const group = groupOf(desired);
  if (!group) return undefined;
  const self = informer.cluster()?.workload.metadata.uid;
  const others = [
    ...informer.also<Peer>('statefulsets'),
    ...informer.also<Peer>('daemonsets'),
  ].filter((peer) => peer.metadata.uid !== self && readWatched(peer)?.options?.group === group);
  const holder = informer.also<Lease>('leases', leaseName(group))[0]?.spec?.holderIdentity;
  const moving = others.find((peer) => {
    const hold = storedHold(peer);
    return hold !== undefined && hold.rollout === holder && hold.writer !== NO_WRITER;
  });
  if (moving)
    return {
      why: `the rollout of ${moving.metadata.name}, of group ${group}, to end`,
      moving: true,
    };
  const unready = others.find((peer) => !isFullyReady(peer));
  if (unready)
    return { why: `${unready.metadata.name}, of group ${group}, to be fully ready`, moving: false };
  return holder === desired.rollout ? undefined : { why: OUR_TURN, moving: false };
}

export function takeTurn(
  informer: WorkloadInformer,
  desired: DesiredState,
  obstacle: string | undefined,
): ApiRequest | undefined {
  const group = groupOf(desired);
  if (!group || obstacle !== OUR_TURN) return undefined;
  const name = leaseName(group);
  const [lease] = informer.also<Lease>('leases', name);
  return {
    name: 'takeTurn',
    summary: `Take the turn in group ${group}`,
    method: lease ? 'PATCH' : 'POST',
    path: path('leases', desired.target.namespace, lease && name),
    body: {
      metadata: { name, resourceVersion: lease?.metadata.resourceVersion },
      spec: { holderIdentity: desired.rollout },
    },
  };
}
