import type { Target } from '../../core/api/target.js';
import { rolloutName } from '../../core/guard/objects.js';
import { path } from '../../core/objects/paths.js';
import type { RolloutObject } from '../../core/objects/rollout-object.js';
import type { Kube } from '../../kube/client.js';
import { Watch } from '../../kube/watch.js';

/** Calls `pick` with each version of a workload's Rollout object, until it returns something. */
export async function watchObject<T>(
  kube: Kube,
  target: Target,
  signal: AbortSignal | undefined,
  pick: (object: RolloutObject | undefined) => T | undefined,
): Promise<T> {
  signal?.throwIfAborted();
  let watch: Watch<RolloutObject> | undefined;
  try {
    return await new Promise<T>((resolve, reject) => {
      const look = (object: RolloutObject | undefined): void => {
        try {
          const picked = pick(object);
          if (picked !== undefined) resolve(picked);
        } catch (error) {
          reject(error);
        }
      };
      const query = { fieldSelector: `metadata.name=${rolloutName(target)}` };
      watch = new Watch(kube, path('rollouts', target.namespace), { query, onChange: look });
      watch.ready.then(() => watch?.items.size === 0 && look(undefined), reject);
      signal?.addEventListener('abort', () => reject(signal.reason));
    });
  } finally {
    watch?.stop();
  }
}
