import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findPrograms, freePort } from '../../../sandbox/index.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';

const ALERTS = fileURLToPath(new URL('../../../examples/alerts.yaml', import.meta.url));
const patiently = { timeout: PATIENCE_MS, interval: 200 };

async function scrape(cluster: Cluster, port: number) {
  const { prometheus } = await findPrograms(['prometheus']);
  const dir = await mkdtemp(join(cluster.sandbox.dir, 'prometheus-'));
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '500ms' },
    rule_files: [ALERTS],
    scrape_configs: [{ job_name: 'stayput', static_configs: [{ targets: [`127.0.0.1:${port}`] }] }],
  };
  await writeFile(join(dir, 'config.yaml'), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const args = ['--config.file=config.yaml', `--web.listen-address=${address}`];
  await cluster.run(prometheus, args, { cwd: dir }).prints('Server is ready');
  const api = async (route: string) =>
    (await (await fetch(`http://${address}/api/v1/${route}`)).json()).data;
  const valueOf = async (query: string) =>
    Number((await api(`query?${new URLSearchParams({ query })}`)).result[0]?.value[1]);
  return { api, valueOf };
}

test('Prometheus scrapes a worker, and the example alerts fire', async ({ cluster }) => {
  await cluster.grant('createPods');
  const port = await freePort();
  const app = { resources: { requests: { cpu: '10m' } } };
  const knobs = { resizeOutcome: 'infeasible' } as const;
  const [worker, { api, valueOf }, cache, full] = await Promise.all([
    cluster.startWorker(['--health-port', `${port}`]),
    scrape(cluster, port),
    cluster.deploy(statefulSet({ replicas: 2 })),
    cluster.deploy(statefulSet({ name: 'full', replicas: 1, app, knobs })),
  ]);
  const containers = [{ name: 'app', resources: { requests: { cpu: '20m' } } }];
  const resize = { patch: { spec: { template: { spec: { containers } } } } };
  const runs = await Promise.all([
    cache.rollout({ images: { app: 'cache:2' } }, {}, { worker }),
    full.rollout(resize, {}, { worker }),
  ]);
  await Promise.all(runs.map((run) => run.reaches('Succeeded')));
  // This failure is one that only the workflow sees.
  const missing = { images: { app: 'cache:3-missing' } };
  const stalled = await cache.rollout(missing, { prePull: true }, { worker });
  await stalled.reaches('Stalled');

  const expected = {
    'stayput_pods_updated_total{name="cache",method="InPlace"}': 2,
    'stayput_pods_updated_total{name="full",method="Recreate"}': 1,
    'stayput_fallbacks_total{name="full"}': 1,
    'stayput_stalls_total{name="cache"}': 1,
    'stayput_pod_downtime_seconds_count{name="cache"}': 2,
    'stayput_pod_downtime_seconds_count{name="full"}': 1,
    'count(stayput_planned_restart)': 2,
    'stayput_planned_restart{pod="cache-1",container="app",restart="1"}': 1,
    'sum(stayput_dependency_up)': 2,
    'ALERTS{alertname="StayputStalled",alertstate="firing",name="cache"}': 1,
    'ALERTS{alertname="StayputFailed",alertstate="firing",name="cache"}': 1,
    'ALERTS{alertname="StayputFellBack",alertstate="firing",name="full"}': 1,
    'count(ALERTS)': 3,
  };
  const values = async () =>
    Object.fromEntries(
      await Promise.all(Object.keys(expected).map(async (query) => [query, await valueOf(query)])),
    );
  await expect.poll(values, patiently).toEqual(expected);

  const { rules } = (await api('rules')).groups[0];
  expect(rules.filter(({ health }: { health: string }) => health !== 'ok')).toEqual([]);
  for (const [metric] of (await readFile(ALERTS, 'utf8')).matchAll(/stayput_\w+/g)) {
    expect(await valueOf(`count(${metric})`), metric).toBeGreaterThan(0);
  }
  await stalled.terminate();
  await expect.poll(() => valueOf('ALERTS{alertname="StayputStalled"}'), patiently).toBeNaN();
});
