import { endPins } from '../../../activities/pins/rollout.js';
import { statePath } from '../../../activities/pins/state.js';
import { Kube } from '../../../kube/client.js';
import { Informers } from '../../../kube/informers/informers.js';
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
    override async find<T>(...args: Parameters<Kube['find']>) {
      if (args[0].includes('/pods/')) await this.delete(at);
      return super.find<T>(...args);
    }
  }
  const kube = new DeletingKube({ kubeconfig: cluster.sandbox.kubeconfig });
  const informers = new Informers(kube);
  cluster.afterwards(() => informers.stop());
  cluster.afterwards(() => kube.close());
  expect(await kube.find(at)).toBeDefined();
  await endPins({ kube, informers }, cache.target);
  expect(await kube.find(at)).toBeUndefined();
});
