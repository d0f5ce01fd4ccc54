import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { vi } from 'vitest';
import { freePort } from '../../../sandbox/index.js';
import { without } from '../../../local/processes/processes.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect, path } from '../../harness/index.js';
import type { Release } from './release.js';

/** Does a kubelet's part for the chart's Temporal. Only the ports and folders are not the chart's. */
export async function temporalPodOf(cluster: Cluster, release: Release) {
  const { kube, namespace, sandbox } = cluster;
  const name = `${release.name}-temporal`;
  const { spec } = (await kube.get(path('statefulsets', namespace, name))).spec.template;
  const service = await kube.get(path('services', namespace, name));
  const [server, proxy] = spec.containers;
  const ports = { 7233: await freePort(), 7234: await freePort(), 8233: await freePort() };
  const root = await release.mount(spec, proxy);
  const newVolume = () => mkdtemp(join(sandbox.dir, 'volume-'));
  let volume = await newVolume();
  const here = (word: string) =>
    word
      .replace(/\b(7233|7234|8233)$/, (port) => ports[port])
      .replace(`=${server.volumeMounts[0].mountPath}/`, `=${volume}/`)
      .replace('=/etc/stayput', `=${root}/etc/stayput`);
  // Nothing can be written there, as on a read-only root.
  const env = { ...without('TEMPORAL_'), HOME: '/proc/nowhere', TMPDIR: '/proc/nowhere' };
  const temporal = (args: string[]) =>
    cluster.run(sandbox.programs.temporal, args.map(here), { env });
  const probe = async ({ exec }) =>
    expect(await temporal(exec.command.slice(1))).toMatchObject({ code: 0 });
  let running;

  await cluster.stayput(proxy.args.map(here), { namespace: false }).prints('proxy ready');
  return {
    /** As kubectl port-forward would give it. */
    address: `127.0.0.1:${ports[7233]}`,
    proxyPort: ports[7234],
    uiUrl: `http://127.0.0.1:${ports[8233]}`,
    /** Leads where the Service would. */
    resolve(address: string) {
      const [{ port, targetPort }] = service.spec.ports;
      expect(address).toBe(`${name}.${namespace}.svc:${port}`);
      const target = proxy.ports.find((each) => each.name === targetPort);
      return `127.0.0.1:${ports[target.containerPort]}`;
    },
    async start() {
      running = temporal(server.args);
      await vi.waitFor(() => probe(server.startupProbe), { timeout: PATIENCE_MS, interval: 500 });
      await probe(server.livenessProbe);
    },
    async kill({ losingVolume = false } = {}) {
      running.kill('SIGKILL');
      await running;
      if (losingVolume) volume = await newVolume();
    },
  };
}
