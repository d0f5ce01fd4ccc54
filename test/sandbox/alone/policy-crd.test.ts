import { expect, test } from '../../harness/index.js';
import {
  addPolicy,
  guardedAs,
  isHeld,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from '../managed/managing.js';

test('deleting the CRD of policies, and so every policy, lifts no guard', async ({ cluster }) => {
  const worker = await cluster.startWorker();
  await addPolicy(cluster, { steps: [1, 'pause'] });
  const cache = await cluster.deploy(manifestOf('StatefulSet'));
  await guardedAs(cluster, cache);
  await setImage(cluster, cache, 'app:2');
  await (await startedFor(cache, worker)).reaches('Waiting');

  cluster.afterwards(() =>
    cluster.kubectl('apply', '--server-side', '-f', 'chart/crds/rolloutpolicies.yaml'),
  );
  await cluster.kubectl('delete', 'crd', 'rolloutpolicies.stayput.dev');
  const { status } = await guardedAs(cluster, cache, 'InvalidOptions', 'CRD');
  expect([status, await isHeld(cluster, cache)]).toEqual(['True', true]);
  expect(await sortedImages(cache)).toEqual(['app:1', 'app:1', 'app:2']);
});
