import { expect, statefulSet, test } from '../../harness/index.js';

// No worse compares with Kubernetes' own update, so the observer has to allow what that does.
test('without Stayput, a second template takes a second pod of a Parallel StatefulSet down', async ({
  cluster,
}) => {
  const cache = await cluster.deploy(statefulSet({ policy: 'Parallel' }));
  const lowest = await cluster.nodes.hold('ready', 'cache:2', { pod: 'cache-0' });
  const highest = await cluster.nodes.hold('ready', 'cache:3');
  await cluster.kubectl('set', 'image', cache.ref, 'app=cache:2');
  await lowest.reached();
  await cluster.kubectl('set', 'image', cache.ref, 'app=cache:3');
  expect(await highest.reached()).toEqual(['cache-2']);
  expect(await cache.images()).toEqual(['cache:2', 'cache:2', 'cache:3']);
});
