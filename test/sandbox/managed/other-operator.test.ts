import { expect, path, statefulSet, test } from '../../harness/index.js';
import { addPolicy, startedFor } from './managing.js';

const FLAG = 'zalando-postgres-operator-rolling-update-required';

// The test does what syncStatefulSet and recreatePods of zalando/postgres-operator do.
test("no pod is started while Zalando's operator replaces them", async ({ cluster }) => {
  await addPolicy(cluster, {});
  const [worker, cache] = await Promise.all([
    cluster.startWorker(),
    cluster.deploy(statefulSet({ spec: { updateStrategy: { type: 'OnDelete' } } })),
  ]);
  const [master, ...replicas] = await cache.identities();
  for (const { name } of [master, ...replicas]) {
    const metadata = { annotations: { [FLAG]: 'true' } };
    await cluster.kube.patch(path('pods', cluster.namespace, name), { metadata });
  }
  await cache.patch({
    spec: { template: { spec: { containers: [{ name: 'app', image: 'cache:2' }] } } },
  });
  const rollout = await startedFor(cache, worker);

  for (const { name, uid } of [...replicas, master]) {
    const { message } = await rollout.reaches(
      (status) => status.inPlace > 0 || /Zalando/.test(status.message),
    );
    expect(message).toMatch(/Zalando's postgres-operator, which is replacing cache-0/);
    await cache.deletePod(name);
    await cache.until(({ pods }) =>
      pods.some(
        ({ metadata, status }) =>
          metadata.name === name && metadata.uid !== uid && status?.containerStatuses?.[0]?.ready,
      ),
    );
  }
  expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 0 });
  expect(await cache.images()).toEqual(Array(3).fill('cache:2'));
  const writes = cluster.workerRequests().filter(({ resource }) => resource.startsWith('pods'));
  expect(writes.filter(({ verb, dryRun }) => /patch|create/.test(verb) && !dryRun)).toEqual([]);
});
