/* A workload as a user can see it. The roles `view` and `edit` show neither Roles nor nodes. */
import { KEYS } from '../core/api/keys.js';
import type { Target } from '../core/api/target.js';
import { guardRules } from '../core/guard/objects.js';
import {
  DEFAULT_INSTALLATION,
  guardName,
  guardOf,
  guardPath,
  installationOf,
} from '../core/guard/role.js';
import type { ClusterState, NodeInfo } from '../core/kinds/cluster-state.js';
import { nodeOf } from '../core/kinds/daemonset.js';
import type { Pod, Role } from '../core/objects/objects.js';
import { type RolloutObject, conditionOf } from '../core/objects/rollout-object.js';
import { listPolicies } from './attachments.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';
import { Informers } from './informers/informers.js';
import { rolloutPath } from './rollout-object.js';
import { NoSuchWorkload } from './workloads.js';

export interface UserView {
  cluster: ClusterState;
  installation: string;
  /** What could not be read, each with what is assumed instead. */
  unseen: string[];
}

export async function readUserView(kube: Kube, target: Target): Promise<UserView> {
  const informers = new Informers(kube, { only: target, mayLackNodes: true });
  const [watched, role, object, policies] = await Promise.all([
    informers.use(target, async (informer) => informer.cluster()).finally(() => informers.stop()),
    unless(
      [403],
      kube.find<Role>(guardPath(target)).then((found) => ({ found })),
    ),
    unless([403, 404], kube.get<RolloutObject>(rolloutPath(target))),
    unless([403], listPolicies(kube, target.namespace)),
  ]);
  if (!watched) throw new NoSuchWorkload(target);
  const owner = role?.found ?? object;
  const installation = (owner && installationOf(owner)) ?? DEFAULT_INSTALLATION;
  const guard = role
    ? guardOf(watched.workload, role.found)
    : guardShownBy(object, target, installation);
  const seesNodes = watched.nodes.size > 0;
  const unseen = [
    !seesNodes && 'the nodes. Each is taken to be ready, with a kubelet as new as the API server.',
    !policies && 'the RolloutPolicies. None is taken to select it.',
    !role &&
      guard &&
      object?.status?.held &&
      'the hold of its unfinished rollout, which may have reached pods that this plan lists.',
    !role && guard && 'the template before its last rollout. Going back to that takes no steps.',
  ];
  return {
    cluster: {
      ...watched,
      guard,
      policies: policies ?? [],
      nodes: seesNodes ? watched.nodes : nodesOf(watched.pods),
    },
    installation,
    unseen: unseen.filter((each) => typeof each === 'string'),
  };
}

/** Stands in for the guard's Role, without its hold. */
function guardShownBy(
  object: RolloutObject | undefined,
  target: Target,
  installation: string,
): Role | undefined {
  if (!object || conditionOf(object, 'Guarded')?.status !== 'True') return undefined;
  const { uid, resourceVersion, creationTimestamp } = object.metadata;
  const labels = { [KEYS.guard]: installation };
  const metadata = {
    name: guardName(target),
    namespace: target.namespace,
    uid,
    resourceVersion,
    creationTimestamp,
    labels,
  };
  return { metadata, rules: guardRules(target, installation) };
}

function nodesOf(pods: Pod[]): Map<string, NodeInfo> {
  const names = pods.map(nodeOf).filter(Boolean);
  return new Map(names.map((name) => [name, { labels: {}, ready: true, cordoned: false }]));
}
