import { describe } from 'vitest';
import type { Kind } from '../../../core/api/target.js';
import type { Deployment, StatefulSet } from '../../../core/objects/objects.js';
import {
  type Cluster,
  daemonSet,
  deployment,
  expect,
  statefulSet,
  test,
} from '../../harness/index.js';
import { APPLIERS, type Applier, helmIn, kubectlIn } from './appliers.js';
import { newEnv, newImage } from './changes.js';

const canary = { steps: [1, 'pause'] };

async function install(
  cluster: Cluster,
  applier: Applier,
  manifest: { kind: Kind; metadata: { name: string } },
) {
  await applier.apply(manifest);
  return cluster.workload(manifest.kind, manifest.metadata.name);
}

describe.concurrent('after rollout -f, the earlier file wins', () => {
  for (const build of [statefulSet, daemonSet, deployment]) {
    const v1 = build({ name: 'app', replicas: 1 });
    const v2 = build({
      ...{ name: 'app', replicas: 1, image: 'app:2', env: { MODE: 'new' } },
      ...{ metadata: { labels: { tier: 'gold' } }, spec: { revisionHistoryLimit: 3 } },
    });

    for (const [tool, open] of Object.entries(APPLIERS)) {
      test(`${v1.kind} of ${tool}`, async ({ cluster }) => {
        const owner = await open(cluster);
        const app = await install(cluster, owner, v1);
        const before = await app.get();
        await (await app.rollout({ manifest: v2 }, { maxUnavailable: 3 })).reaches('Succeeded');
        await owner.apply(v1);
        const after = await app.get();
        expect(after.spec).toEqual(before.spec);
        expect(after.metadata.labels).toEqual(before.metadata.labels);
      });
    }

    test(`${v1.kind} that Helm upgrades to the same, then rolls back`, async ({ cluster }) => {
      const helm = await helmIn(cluster);
      const app = await install(cluster, helm, v1);
      const before = await app.get();
      await (await app.rollout({ manifest: v2 }, { maxUnavailable: 3 })).reaches('Succeeded');
      const { spec } = await app.get();
      await helm.apply(v2);
      expect((await app.get()).spec).toEqual(spec);
      await helm.rollback(1);
      expect((await app.get()).spec).toEqual(before.spec);
    });
  }
});

describe.concurrent('the owner of the manifest', () => {
  for (const tool of ['Helm', 'kubectl apply']) {
    test(`${tool} undoes a patch and a new strategy, but no restart`, async ({ cluster }) => {
      const [owner, v1] = [await APPLIERS[tool](cluster), statefulSet({ replicas: 1 })];
      const cache = await install(cluster, owner, v1);
      await (await cache.rollout({ restart: true })).reaches('Succeeded');
      const restarted = await cache.get();
      const spec = {
        ...newEnv('new', 'cache:2').patch.spec,
        updateStrategy: { type: 'OnDelete', rollingUpdate: null },
      };
      await (await cache.rollout({ patch: { spec } })).reaches('Succeeded');
      await owner.apply(v1);
      expect((await cache.get()).spec).toEqual(restarted.spec);
    });

    test(`${tool} leaves someone else's container, whose image Stayput changed`, async ({
      cluster,
    }) => {
      const [owner, v1] = [await APPLIERS[tool](cluster), statefulSet({ replicas: 0 })];
      const cache = await install(cluster, owner, v1);
      const containers = [{ name: 'app' }, { name: 'proxy', image: 'proxy:1' }];
      await cache.patch({ spec: { template: { spec: { containers } } } });
      await (await cache.rollout({ images: { proxy: 'proxy:2' } })).reaches('Succeeded');
      const { spec } = await cache.get();
      await owner.apply(v1);
      expect((await cache.get()).spec).toEqual(spec);
    });

    test(`${tool} takes over in mid-hold with a strategy of no type`, async ({ cluster }) => {
      const owner = await APPLIERS[tool](cluster);
      const spec = { updateStrategy: { rollingUpdate: { partition: 0 } } };
      const cache = await install(cluster, owner, statefulSet({ replicas: 2, spec }));
      const pull = await cluster.nodes.hold('pull', 'cache:2');
      await cache.rollout({ images: { app: 'cache:2' } }, canary);
      await pull.reached();
      await owner.apply(statefulSet({ replicas: 2, spec, image: 'cache:3' }));
      expect((await cache.get<StatefulSet>()).spec.updateStrategy).toEqual({
        type: 'RollingUpdate',
        rollingUpdate: { partition: 0 },
      });
      await pull.release();
      await cache.ready();
      expect(await cache.images()).toEqual(['cache:3', 'cache:3']);
    });
  }

  test('meets no conflict at a pause, whose partition gives way to its own', async ({
    cluster,
  }) => {
    const helm = await helmIn(cluster);
    const spec = { updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } } };
    const cache = await install(cluster, helm, statefulSet({ replicas: 2, spec }));
    await (await cache.rollout({ images: { app: 'cache:2' } }, canary)).reaches('Waiting');
    await helm.apply(statefulSet({ replicas: 2, spec, image: 'cache:3' }));
    await cache.ready();
    expect(await cache.images()).toEqual(['cache:3', 'cache:3']);
  });

  test('leaves a hold whole if it says nothing of the strategy', async ({ cluster }) => {
    const helm = await helmIn(cluster);
    const web = await install(cluster, helm, deployment({ replicas: 2 }));
    const rollout = await web.rollout(newEnv(), canary);
    await rollout.reaches('Waiting');
    const held = await web.get<Deployment>();
    await helm.apply(deployment({ replicas: 2, env: { MODE: 'new' } }));
    expect((await web.get()).spec).toEqual(held.spec);
    await rollout.advance();
    await rollout.reaches('Succeeded');
    await web.keptPromises();
  });

  test('goes on after a rollback, a scale and a replaced object', async ({ cluster }) => {
    const helm = await helmIn(cluster);
    const version = (image: string, replicas: number, policy?: 'Parallel') =>
      statefulSet({ image, replicas, policy });
    const cache = await install(cluster, helm, version('cache:1', 2));
    const aborted = await cache.rollout({ images: { app: 'cache:2' } }, canary);
    await aborted.reaches('Waiting');
    await aborted.abort();
    await aborted.reaches('RolledBack');
    const request = { target: cache.target, replicas: 1 };
    await (
      await cluster.start('scale', `${cache.workflowId()}/scale`, request)
    ).reaches('Succeeded');
    await helm.apply(version('cache:3', 2));
    await cache.ready();

    const { uid } = (await cache.get()).metadata;
    await (
      await cache.rollout({ manifest: version('cache:4', 2, 'Parallel') })
    ).reaches('Succeeded');
    await helm.apply(version('cache:5', 2, 'Parallel'));
    expect((await cache.get()).metadata.uid).not.toBe(uid);
  });

  test('is freed by release from what a dead worker still owned', async ({ cluster }) => {
    const kubectl = kubectlIn(cluster, '--server-side');
    const v1 = statefulSet({ replicas: 1 });
    const cache = await install(cluster, kubectl, v1);
    const before = await cache.get();
    await cache.patch(newImage('cache:2'), 'stayput');
    await cache.patch(newEnv().patch, 'stayput');
    await (await cache.start('release')).reaches('Succeeded');
    await kubectl.apply(v1);
    expect((await cache.get()).spec).toEqual(before.spec);
  });
});
