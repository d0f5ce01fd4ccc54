import { endPins } from '../../../activities/pins/rollout.js';
import { statePath } from '../../../activities/pins/state.js';
import { Kube } from '../../../kube/client.js';
import { expect, statefulSet, test } from '../../harness/index.js';

test("ending a run's pins does not bring back a state that was deleted meanwhile", async ({
  cluster,
}) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  await (
    await cache.rollout({ images: { app: 'cache:2' } }, { pin: 'Preferred' })
  ).reaches('Succeeded');
  const at = statePath(cache.target);
  class DeletingKube extends Kube {
    override async list<T>(...args: Parameters<Kube['list']>) {
      await this.delete(at);
      return super.list<T>(...args);
    }
  }
  const kube = new DeletingKube({ kubeconfig: cluster.sandbox.kubeconfig });
  cluster.afterwards(() => kube.close());
  expect(await kube.find(at)).toBeDefined();
  await endPins({ kube }, cache.target);
  expect(await kube.find(at)).toBeUndefined();
});
