import { expect, test } from '../../harness/index.js';
import { useEveryFeature } from '../../heavy/chart/features.js';
import { ALL_RIGHTS, Release } from '../../heavy/chart/release.js';

// Alone, since this worker would start rollouts of other tests' managed workloads.
test("every feature works under the chart's cluster-wide rights", async ({ cluster }) => {
  const release = await Release.install(cluster, { rights: ALL_RIGHTS });
  await release.startWorker();
  await useEveryFeature(cluster, release);
  expect(await release.denials()).toEqual([]);
});
