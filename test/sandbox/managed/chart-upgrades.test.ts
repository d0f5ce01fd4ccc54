// Releases of public charts: what `helm template | stayput plan -f -` says, against what then happens.
import { describe } from 'vitest';
import type { Plan } from '../../../core/api/contract.js';
import { unless } from '../../../kube/errors.js';
import { type Cluster, expect, test } from '../../harness/index.js';
import { Published, folder } from '../cli/published.js';
import { editorIn } from '../steering/users.js';
import { releaseOf } from './helm-user.js';
import { addPolicy, guardedAs } from './managing.js';

const METHODS: Record<string, Record<string, string>> = {
  redis: { unmanaged: 'Recreate', managed: 'InPlace', suggested: 'InPlace' },
  'redis-sentinel': { unmanaged: 'Recreate', managed: 'Recreate', suggested: 'InPlace' },
  valkey: { unmanaged: 'Recreate', managed: 'Recreate' },
};

const testIfNamed = test.skipIf(!folder);

async function install(cluster: Cluster, pair: string) {
  const [before, after] = ['before', 'after'].map(
    (when) => new Published(`upgrades/${pair}.${when}.yaml`),
  );
  const manifests = before.workloads.map((each) => each.toJS());
  for (const { spec } of manifests) {
    const name = spec.template.spec.serviceAccountName ?? 'default';
    await unless([409], cluster.create('serviceaccounts', { metadata: { name } }));
  }
  const user = await editorIn(cluster);
  const release = await releaseOf(cluster, user);
  expect(await release.upgrade([before.text])).toMatchObject({ code: 0 });
  const workloads = await Promise.all(
    manifests.map(({ kind, metadata }) => cluster.workload(kind, metadata.name)),
  );
  return { user, release, workloads, after: [after.text] };
}

describe.concurrent.for(Object.keys(METHODS))('%s', (pair) => {
  testIfNamed.for(['unmanaged', 'managed', 'suggested'])('%s', async (how, { cluster }) => {
    await cluster.startWorker();
    const { user, release, workloads, after } = await install(cluster, pair);
    if (how === 'managed') await addPolicy(cluster, {});
    if (how === 'suggested') {
      const { policies } = await release.plan(after);
      // No option keeps a pod whose probes change.
      if (pair === 'valkey') return expect(policies).toEqual([]);
      const printed = await release.preview(after);
      const pasted = printed.slice(printed.indexOf('kubectl apply'));
      const applied = await cluster.run('sh', ['-c', pasted], { env: user.env });
      expect(applied, printed).toMatchObject({ code: 0 });
    }
    if (how !== 'unmanaged') await Promise.all(workloads.map((each) => guardedAs(cluster, each)));

    const result = await release.plan(after);
    const plans: Plan[] = result.plans ?? [result];
    expect(plans.map(({ refused }) => refused)).toEqual(workloads.map(() => undefined));
    const promised = Object.fromEntries(
      plans.flatMap(({ pods }) => pods.map(({ name, method }) => [name, method])),
    );
    expect(new Set(Object.values(promised))).toEqual(new Set([METHODS[pair][how]]));

    const podsNow = async () => (await Promise.all(workloads.map((each) => each.pods()))).flat();
    const before = await podsNow();
    const uids = await Promise.all(workloads.map(async (each) => (await each.get()).metadata.uid));
    const upgraded = await release.upgrade(after);
    expect(upgraded.code, upgraded.stderr).toBe(0);
    expect(await user.stayput('wait', '--release', 'app')).toMatchObject({ code: 0 });
    const now = await podsNow();
    const happened = before.map(({ metadata: { name, uid } }) => [
      name,
      now.some(({ metadata }) => metadata.uid === uid) ? 'InPlace' : 'Recreate',
    ]);
    expect(Object.fromEntries(happened)).toEqual(promised);
    for (const [index, workload] of workloads.entries()) {
      const { metadata, spec } = await workload.get();
      expect(metadata.uid).toBe(uids[index]);
      const [{ name, image }] = spec.template.spec!.containers;
      const tagged = (await workload.images(name)).map((each) => each?.split('@')[0]);
      expect(new Set(tagged)).toEqual(new Set([image]));
    }
  });
});
