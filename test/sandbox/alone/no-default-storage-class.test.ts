import { expect, test } from '../../harness/index.js';
import { Release } from '../../heavy/chart/release.js';

test('with no default StorageClass, helm install fails at once unless the claim can be bound', async ({
  cluster,
}) => {
  const values = { namespaces: [cluster.namespace], replicas: 0, temporal: { address: '' } };
  const earlier = await Release.install(cluster, values);
  await cluster.workload('StatefulSet', `${earlier.name}-temporal`);
  const setDefault = (is: boolean) =>
    cluster.kubectl(
      ...'annotate storageclass standard --overwrite'.split(' '),
      `storageclass.kubernetes.io/is-default-class=${is}`,
    );
  cluster.afterwards(() => setDefault(true));
  await setDefault(false);
  await earlier.upgrade({ ...values, logLevel: 'debug' });

  const release = await Release.named(cluster, `stayput-2-${cluster.namespace}`);
  await expect(release.upgrade(values)).rejects.toThrow(
    /no default StorageClass.*temporal\.server\.storageClass.*standard/,
  );
  await release.upgrade({
    ...values,
    temporal: { address: '', server: { storageClass: 'standard' } },
  });
  await cluster.workload('StatefulSet', `${release.name}-temporal`);
});
