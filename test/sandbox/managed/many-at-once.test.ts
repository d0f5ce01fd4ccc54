import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { expect, path, statefulSet, test } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';
import { Requests } from '../rollout/counted-requests.js';
import { annotated } from './managing.js';

/** No write can prove that a watch of these is current. See kube/shared-reads.ts and its tests. */
const SHARED_LISTS = /^list (poddisruptionbudgets|rolloutpolicies|\w+webhookconfigurations)$/;

test('12 workloads need no more lists and watches than 2', async ({ cluster }) => {
  const requests = new Requests();
  await startRelayedWorker(cluster, { onRequest: requests.count }, []);
  const listsAndWatches = () =>
    Object.entries(requests.tally).filter(
      ([request]) => /^(list|watch) /.test(request) && !SHARED_LISTS.test(request),
    );
  const objects = await cluster.watch<RolloutObject>('rollouts');
  const until = (count: number, isSo: (status: RolloutObject['status']) => unknown) =>
    cluster.until(() => objects.values().filter(({ status }) => isSo(status)).length === count);
  const rollOut = async (from: number, to: number, options: object) => {
    const names = Array.from({ length: to - from }, (_, index) => `app-${from + index}`);
    for (const name of names) {
      const manifest = statefulSet({ name, replicas: 1, ...annotated(options) });
      await cluster.create('statefulsets', manifest);
    }
    const isAtRest = ({ type, status }) => ['Guarded', 'Ready'].includes(type) && status === 'True';
    await until(names.length, (status) => status?.conditions?.filter(isAtRest).length === 2);
    const spec = { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } };
    for (const name of names) {
      const at = path('statefulsets', cluster.namespace, name);
      await cluster.kube.patch(at, { spec }, { as: 'strategic' });
    }
  };

  // These two stay at their pause, so the namespace's informers are in use throughout.
  await rollOut(0, 2, { steps: [1, 'pause'] });
  await until(2, (status) => status?.phase === 'Waiting');
  const forTwo = listsAndWatches();
  expect(forTwo).toContainEqual(['watch pods', expect.any(Number)]);

  await rollOut(2, 12, {});
  await until(10, (status) => status?.phase === 'Succeeded');
  expect(listsAndWatches()).toEqual(forTwo);
});
