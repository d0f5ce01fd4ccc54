import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort } from '../../../sandbox/index.js';
import { WEBHOOK_CONFIGURATION } from '../../../admission/webhook-configuration.js';
import { text } from '../cli/stayput.js';
import { ask, newEnv } from '../data/changes.js';
import { lose, nodesOf, pinOf } from '../data/pin-state.js';
import { type Cluster, expect, path, pod, statefulSet, test } from '../../harness/index.js';

interface Configuration {
  metadata: { generation: number };
  webhooks: { clientConfig: { caBundle: string; service?: object } }[];
}

const at = path('mutatingwebhookconfigurations', undefined, WEBHOOK_CONFIGURATION);

async function restoreAfterwards(cluster: Cluster): Promise<void> {
  const { webhooks } = await cluster.kube.get<Configuration>(at);
  cluster.afterwards(() => cluster.kube.patch(at, { webhooks }));
}

/** Points the API server at a port of this test's own. */
async function installAnew(cluster: Cluster) {
  await restoreAfterwards(cluster);
  const [port, dir] = [await freePort(), join(cluster.sandbox.dir, `${cluster.namespace}-tls`)];
  const install = () =>
    text(cluster, `install --webhook-url https://127.0.0.1:${port} --cert-dir ${dir}`);
  await install();
  const serve = () => cluster.startWorker(['--webhook-port', `${port}`, '--webhook-cert-dir', dir]);
  return { dir, install, serve };
}

/** How often the API server has called the webhook, by its own metrics. */
async function calls(cluster: Cluster): Promise<number> {
  const metrics = await cluster.kubectl('get', '--raw', '/metrics');
  const lines = metrics.matchAll(/webhook_request_total\{.*pins\.stayput\.dev.*\} (\d+)/g);
  return [...lines].reduce((sum, [, count]) => sum + Number(count), 0);
}

test("the webhook sees only pinned workloads' pods", async ({ cluster }) => {
  const [cache, other] = await Promise.all(
    ['cache', 'other'].map((name) => cluster.deploy(statefulSet({ name, replicas: 1 }))),
  );
  await ask(cluster, 'pin', cache);
  const before = await calls(cluster);
  await cluster.create('pods', pod());
  await lose(other, 'other-0');
  expect(await calls(cluster)).toBe(before);
  expect(pinOf(await lose(cache, 'cache-0'))).toBeDefined();
  expect(await calls(cluster)).toBeGreaterThan(before);
});

test('with the webhook down pods are admitted, and Required stalls or finds them out', async ({
  cluster,
}) => {
  const [cache, { serve }] = await Promise.all([
    cluster.deploy(statefulSet({ replicas: 1 })),
    installAnew(cluster),
  ]);
  const { 'cache-0': node = '' } = await nodesOf(cache);
  const rollout = await cache.rollout(newEnv(), { pin: 'Required' });
  expect((await rollout.reaches('Stalled')).message).toContain('webhook is not answering');
  expect(cache.disruptions()).toEqual({});

  // It answers the probe, and is gone again when the new pod comes.
  const webhook = await serve();
  const stop = await cluster.nodes.hold('stop', 'cache:1');
  await rollout.advance();
  await stop.reached();
  await webhook.kill();
  const cordon = (unschedulable: boolean) =>
    cluster.kube.patch(path('nodes', undefined, node), { spec: { unschedulable } });
  cluster.afterwards(() => cordon(false));
  await cordon(true);
  await stop.release();
  const { message } = await rollout.reaches('Stalled');
  expect(message).toMatch(new RegExp(`came back on node \\w+, although it is pinned to ${node}`));
  await rollout.advance();
  await rollout.reaches('Succeeded');
  await cache.keptPromises();
});

test('install changes nothing a second time, and a new certificate is taken up', async ({
  cluster,
}) => {
  const [cache, { dir, install, serve }] = await Promise.all([
    cluster.deploy(statefulSet({ replicas: 1 })),
    installAnew(cluster),
  ]);
  const [first, worker] = await Promise.all([cluster.kube.get(at), serve()]);
  expect(await install()).toContain('Kept the certificate');
  expect(await cluster.kube.get(at)).toEqual(first);

  await rm(join(dir, 'tls.key'));
  expect(await install()).toContain('Made a certificate');
  await expect.poll(() => worker.output(), { timeout: 30_000 }).toContain('certificate reloaded');
  const { webhooks } = await cluster.kube.get<Configuration>(at);
  const certificate = await readFile(join(dir, 'tls.crt'), 'utf8');
  expect(atob(webhooks[0].clientConfig.caBundle)).toContain(certificate.trim());
  await (await cache.rollout(newEnv(), { pin: 'Required' })).reaches('Succeeded');
  expect(pinOf((await cache.pods())[0])).toBeDefined();
});

test('install keeps the certificate of workers in the cluster in a Secret', async ({ cluster }) => {
  await restoreAfterwards(cluster);
  expect(await text(cluster, 'install --service stayput', 2)).toContain('There is no Service');
  expect(await text(cluster, 'install')).toContain('Left out the webhook');
  expect(await text(cluster, 'install --webhook-url http://127.0.0.1:1', 2)).toContain('https://');
  const spec = { ports: [{ port: 443 }] };
  await cluster.create('services', { metadata: { name: 'stayput' }, spec });
  expect(await text(cluster, 'install')).toContain(
    `for stayput.${cluster.namespace}.svc in Secret`,
  );
  expect(await text(cluster, 'install')).toContain('Kept the certificate');
  const { webhooks } = await cluster.kube.get<Configuration>(at);
  expect(webhooks[0].clientConfig.service).toMatchObject({ name: 'stayput', path: '/pin' });
});
