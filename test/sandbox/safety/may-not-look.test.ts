import { readFileSync } from 'node:fs';
import { vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { file, text } from '../cli/stayput.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { newEnv } from '../kinds/changes.js';
import { addPolicy } from '../managed/managing.js';

const APPS = 'statefulsets,daemonsets,deployments,replicasets,controllerrevisions';

/** An account that may do anything to these resources of the namespace, and read nodes. */
async function accountWith(cluster: Cluster, resources: string) {
  const { namespace } = cluster;
  const account = `--serviceaccount=${namespace}:limited`;
  const create = (line: string) => cluster.kubectl('create', ...line.split(' '));
  await create('serviceaccount limited');
  await create(`clusterrole ${namespace} --verb=get,list,watch --resource=nodes`);
  await create(`clusterrolebinding ${namespace} --clusterrole=${namespace} ${account}`);
  await create(`role limited --verb=* --resource=${resources}`);
  await create(`rolebinding limited --role=limited ${account}`);
  const config = parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'));
  config.users[0].user = { token: (await create('token limited')).trim() };
  const env = { KUBECONFIG: file(cluster, 'kubeconfig', stringify(config)) };
  const listing = ['get', resources.split(',')[0]!, '-n', namespace];
  await vi.waitFor(
    async () => expect((await cluster.run('kubectl', listing, { env })).code).toBe(0),
    PATIENCE_MS,
  );
  return env;
}

test.concurrent(
  'a worker refuses what depends on objects that it may not read',
  async ({ cluster, expect }) => {
    const resources = `${APPS},pods,pods/eviction,poddisruptionbudgets,events,roles,persistentpodstates`;
    const [cache, env] = await Promise.all([
      cluster.deploy(statefulSet({ replicas: 1 })),
      accountWith(cluster, resources),
    ]);
    const worker = await cluster.startWorker(['--no-watch'], env);
    const outcome = async (...[change, options]: Parameters<typeof cache.rollout>) =>
      (await (await cache.rollout(change, options, { worker })).result()).message;
    const ignoring = { ignoreWorkloadOptions: true };
    const image = (tag: number) => ({ images: { app: `cache:${tag}` } });

    expect.soft(await outcome(image(2))).toContain('list rolloutpolicies');
    expect.soft(await outcome(newEnv(), ignoring)).toContain('resourcequotas');
    await text(cluster, 'pin sts/cache --policy Required');
    expect.soft(await outcome(image(3), ignoring)).toContain('create rolebindings');
    expect(cache.restartedPods()).toEqual([]);
  },
);

test.concurrent(
  'survey does not call a workload unmanaged for want of a right',
  async ({ cluster }) => {
    const [env] = await Promise.all([
      accountWith(cluster, APPS),
      cluster.deploy(statefulSet({ replicas: 1 })),
      addPolicy(cluster, {}),
    ]);
    expect(await text(cluster, 'survey', 0, { env })).toMatch(/sts\/cache +unknown/);
  },
);

test.concurrent('wait does not take the last rollout for the present one', async ({ cluster }) => {
  const [cache, env] = await Promise.all([
    cluster.deploy(statefulSet({ replicas: 1 })),
    accountWith(cluster, 'rollouts'),
  ]);
  await (await cache.rollout({ images: { app: 'cache:2' } })).reaches('Succeeded');
  expect(await text(cluster, 'wait sts/cache --via kubernetes', 2, { env })).toContain(
    'cannot list resource "statefulsets"',
  );
});
