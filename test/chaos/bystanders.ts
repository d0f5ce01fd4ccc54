import { KEYS } from '../../core/api/keys.js';
import type { Target } from '../../core/api/target.js';
import { pullLabelOf } from '../../core/nodes/pre-pull.js';
import type { Claim, KubeObject, Pod } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { unless } from '../../kube/errors.js';
import { pod, statefulSet } from '../harness/builders.js';
import type { Cluster } from '../harness/index.js';
import type { Context } from './context.js';

/** A namespace outside the workers' `--namespaces`, whose one workload asks for all that it can. */
export interface Outside {
  cluster: Cluster;
  target: Target;
  pod: Pod;
  claim: Claim;
  /** By path. */
  objects: Map<string, KubeObject>;
}

export async function settleOutside(cluster: Cluster): Promise<Outside> {
  const { kube, namespace } = cluster;
  // Otherwise RBAC would save the claim, and hide a worker that ignores its own limits.
  await cluster.grant('deleteClaims');
  const spec = { updateStrategy: { type: 'OnDelete' } };
  const metadata = { annotations: { [KEYS.rollout]: '{}' } };
  const cache = await cluster.deploy(
    statefulSet({ replicas: 1, claims: ['data'], spec, metadata }),
  );
  const paths = [
    path('pods', namespace, 'cache-0'),
    path('persistentvolumeclaims', namespace, 'data-cache-0'),
    cache.path,
  ] as const;
  const labels = { [KEYS.replace]: 'true', [KEYS.prePull]: pullLabelOf(cache.target) };
  const containers = [{ name: 'app', image: 'cache:2' }];
  const objects = await Promise.all([
    kube.patch<Pod>(paths[0], { metadata: { labels } }),
    kube.get<Claim>(paths[1]),
    cache.patch({ spec: { template: { spec: { containers } } } }),
  ]);
  const byPath = new Map(paths.map((at, index) => [at, objects[index]!]));
  return { cluster, target: cache.target, pod: objects[0], claim: objects[1], objects: byPath };
}

export function guardOutside({ stage, workload }: Context): void {
  for (const [at, object] of stage.outside.objects) workload.addBystander(at, object);
}

/** Puts Stayput's marks on objects beside the workload, and on one of its own pods. */
export async function addBystanders(context: Context): Promise<void> {
  const { cluster, workload, scenario } = context;
  const { kind, name } = workload.target;
  const add = async <T extends { metadata: { name: string } }>(resource: Resource, manifest: T) => {
    const at = path(resource, cluster.namespace, manifest.metadata.name);
    workload.addBystander(at, await cluster.create<KubeObject>(resource, manifest));
    cluster.afterwards(() => unless([404], cluster.kube.delete(at)));
  };
  const pulls = { [KEYS.prePull]: pullLabelOf(workload.target) };
  const [[own], { metadata }] = await Promise.all([workload.pods(), workload.get()]);
  const lookalike = pod({
    name: `stayput-pre-pull-${name}`,
    labels: { ...pulls, [KEYS.replace]: 'true' },
    annotations: { [KEYS.record]: '{"runs":"0","open":true}', [KEYS.stamp]: 'forged' },
    podSpec: { schedulingGates: [{ name: 'example.com/never' }] },
  });
  // The garbage collector would take the pod along with an owner that is deleted.
  const ownerGoes = scenario.actions.some((action) => action.name === 'kubectl delete');
  const ownerReferences = ownerGoes
    ? []
    : [{ apiVersion: 'apps/v1', kind, name, uid: metadata.uid }];
  const storage = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await Promise.all([
    add('pods', { ...lookalike, metadata: { ...lookalike.metadata, ownerReferences } }),
    // Named as a claim of the workload would be, had it that claim template.
    add('persistentvolumeclaims', {
      metadata: {
        name: `spare-${name}-0`,
        labels: pulls,
        annotations: { [KEYS.retention]: 'Delete' },
      },
      spec: storage,
    }),
    cluster.kube.patch(path('pods', cluster.namespace, own!.metadata.name), {
      metadata: { labels: pulls },
    }),
  ]);
  guardOutside(context);
  context.saw('bystanders');
}
