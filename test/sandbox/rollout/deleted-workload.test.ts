import { expect, statefulSet, test } from '../../harness/index.js';

test.concurrent.for([
  ['Stalled', 'cache:2-missing'],
  ['Waiting', 'cache:2'],
])('a run that is %s ends when its workload is deleted', async ([phase, image], { cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const rollout = await cache.rollout({ images: { app: image } }, { steps: [1, 'pause'] });
  await rollout.reaches(phase);
  await cluster.kube.delete(cache.path);
  expect(await rollout.reaches('Superseded')).toMatchObject({
    held: false,
    message: 'superseded; the workload has been deleted',
  });
});
