import type { Target } from '../../core/api/target.js';
import { rolloutName } from '../../core/guard/objects.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { KubeObject, Workload } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import type { RolloutObject } from '../../core/objects/rollout-object.js';
import type { Kube } from '../../kube/client.js';
import { Watch } from '../../kube/watch.js';

/** Calls `pick` at each change of a workload or its Rollout object, until it returns something. */
export async function watchObject<T>(
  kube: Kube,
  target: Target,
  signal: AbortSignal | undefined,
  pick: (object: RolloutObject | undefined, workload: Workload | undefined) => T | undefined,
): Promise<T> {
  signal?.throwIfAborted();
  const watches: Watch<KubeObject>[] = [];
  try {
    return await new Promise<T>((resolve, reject) => {
      let isListed = false;
      const look = (): void => {
        const [object, workload] = watches.map((watch) => watch.values().at(-1));
        try {
          const picked = isListed ? pick(object, workload as Workload | undefined) : undefined;
          if (picked !== undefined) resolve(picked);
        } catch (error) {
          reject(error);
        }
      };
      const watch = (resource: Resource, name: string): Watch<KubeObject> => {
        const query = { fieldSelector: `metadata.name=${name}` };
        return new Watch(kube, path(resource, target.namespace), { query, onChange: look });
      };
      watches.push(
        watch('rollouts', rolloutName(target)),
        watch(adapterFor(target.kind).resource, target.name),
      );
      Promise.all(watches.map(({ ready }) => ready)).then(() => {
        isListed = true;
        look();
      }, reject);
      signal?.addEventListener('abort', () => reject(signal.reason));
    });
  } finally {
    for (const watch of watches) watch.stop();
  }
}
