import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findPrograms } from '../../../sandbox/index.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';

const next = { images: { app: 'cache:2' } };

/** Installs a chart of one StatefulSet. Returns `helm upgrade`, which takes the image's tag. */
async function installChart(cluster: Cluster, ...installFlags: string[]) {
  const { helm } = await findPrograms(['helm']);
  const home = await mkdtemp(join(tmpdir(), 'stayput-helm-'));
  cluster.afterwards(() => rm(home, { recursive: true }));
  const chart = join(home, 'cache');
  const updateStrategy = { type: 'RollingUpdate', rollingUpdate: { partition: 'PARTITION' } };
  const image = 'cache:{{ .Values.tag }}';
  const manifest = statefulSet({ replicas: 2, image, spec: { updateStrategy } });
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: cache\nversion: 1.0.0\n');
  await writeFile(
    join(chart, 'templates/cache.yaml'),
    JSON.stringify(manifest).replace('"PARTITION"', '{{ .Values.partition | default 0 }}'),
  );
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  const run = (verb: string, tag: number, flags: string[]) =>
    cluster.run(
      helm,
      [verb, 'cache', chart, '-n', cluster.namespace, `--set=tag=${tag}`, ...flags],
      { env },
    );
  expect(await run('install', 1, installFlags)).toMatchObject({ code: 0 });
  return (tag: number, ...flags: string[]) => run('upgrade', tag, flags);
}

test.concurrent('a template reverted by GitOps stalls, with no fight', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const pull = await cluster.nodes.hold('pull', 'cache:2');
  const rollout = await cache.rollout(next, { onFailure: 'Rollback' });
  await pull.reached();
  const template = { spec: { containers: [{ name: 'app', image: 'cache:1' }] } };
  const { metadata } = await cache.patch({ spec: { template } }, 'argocd-controller');
  await pull.release();
  expect((await rollout.reaches('Stalled')).message).toContain('argocd-controller');
  expect((await cache.get()).metadata.generation).toBe(metadata.generation);
  expect(cache.disruptions()).toEqual({ 'cache-2': 1 });
});

test.concurrent(
  'after a rollout Helm applies the same image unnoticed, then a new strategy and image',
  async ({ cluster }) => {
    const upgrade = await installChart(cluster);
    const cache = await cluster.workload('StatefulSet', 'cache');
    await (await cache.rollout(next, { steps: [1, '1s'] })).reaches('Succeeded');

    expect(await upgrade(2)).toMatchObject({ code: 0 });
    await cache.ready();
    await cache.keptPromises();

    expect(await upgrade(2, '--set=partition=1')).toMatchObject({ code: 0, stderr: '' });
    expect(await upgrade(3)).toMatchObject({ code: 0 });
    await cache.ready();
    expect(await cache.images()).toEqual(['cache:3', 'cache:3']);
  },
);

test.concurrent('client-side Helm with old values puts the old image back', async ({ cluster }) => {
  const upgrade = await installChart(cluster, '--server-side=false');
  const cache = await cluster.workload('StatefulSet', 'cache');
  await (await cache.rollout(next)).reaches('Succeeded');
  expect(await upgrade(1)).toMatchObject({ code: 0 });
  await cache.ready();
  expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
});
