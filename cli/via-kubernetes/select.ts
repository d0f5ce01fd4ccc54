import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredSnapshot } from '../../activities/volumes/snapshot.js';
import { Unreachable } from '../../client/errors.js';
import { POLL_MS } from '../../client/follow.js';
import { KEYS } from '../../core/api/keys.js';
import { KINDS, type Target } from '../../core/api/target.js';
import { helmReleaseOf } from '../../core/change/applied-manifest.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { Workload } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';

/** Long enough for another worker to finish a replacement that a dead one has begun. */
const REPLACEMENT_MS = 120_000;

export interface Selection {
  selector?: string;
  release?: string;
}

/** The namespace's workloads that match the selector and belong to the Helm release, if those are given. */
export async function selectWorkloads(
  kube: Kube,
  namespace: string,
  { selector, release }: Selection,
): Promise<Target[]> {
  const belongs = (workload: Workload): boolean =>
    release === undefined || helmReleaseOf(workload) === release;
  const listKind = async (kind: Target['kind']): Promise<Target[]> => {
    const at = path(adapterFor(kind).resource, namespace);
    const workloads = await kube.list<Workload>(at, { labelSelector: selector });
    return workloads.filter(belongs).map(({ metadata: { name } }) => ({ kind, name, namespace }));
  };
  for (const end = Date.now() + REPLACEMENT_MS; ; await sleep(POLL_MS)) {
    const [replaced, ...lists] = await Promise.all([
      listBeingReplaced(kube, namespace),
      ...KINDS.map(listKind),
    ]);
    const targets = lists.flat();
    const isListed = ({ metadata }: Workload): boolean =>
      targets.some(({ kind, name }) => kind === 'StatefulSet' && name === metadata.name);
    const missing = replaced.find((workload) => belongs(workload) && !isListed(workload));
    if (!missing) return targets;
    if (Date.now() > end) {
      const { name } = missing.metadata;
      throw new Unreachable(
        `The replacement of the StatefulSet ${name} has not finished, so the list may lack it. See: stayput status sts/${name}`,
      );
    }
  }
}

/** Such a StatefulSet is missing from any list for a moment. */
async function listBeingReplaced(kube: Kube, namespace: string): Promise<Workload[]> {
  const at = path('controllerrevisions', namespace);
  const snapshots = await unless(
    [403],
    kube.list<StoredSnapshot>(at, { labelSelector: KEYS.snapshot }),
  );
  return (snapshots ?? []).map(({ data }) => data?.workload).filter((each) => each?.metadata);
}
