import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { Kube } from '../../../kube/client.js';
import { Informers } from '../../../kube/informers/informers.js';
import { expect, statefulSet, test } from '../../harness/index.js';

test('a fresh list succeeds as soon as the API server is back', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { host, port } = new URL(cluster.kube.connection.server);
  const cuts = new Set<() => void>();
  let down = false;
  const line = createServer((near) => {
    const far = connect(Number(port), '127.0.0.1');
    const cut = () => void [near.destroy(), far.destroy()];
    cuts.add(cut);
    near.on('error', cut).pipe(far.on('error', cut)).pipe(near);
    if (down) cut();
  });
  await once(line.listen(0, '127.0.0.1'), 'listening');
  const kubeconfig = join(cluster.sandbox.dir, `${cluster.namespace}.kubeconfig`);
  const direct = await readFile(cluster.sandbox.kubeconfig, 'utf8');
  const address = `127.0.0.1:${(line.address() as AddressInfo).port}`;
  await writeFile(kubeconfig, direct.replace(host, address));
  // The first attempt may take an idle connection whose end the client has not noticed yet.
  const informers = new Informers(new Kube({ kubeconfig, attempts: 2 }));
  cluster.afterwards(() => {
    informers.stop();
    line.close();
    for (const cut of cuts) cut();
  });

  await informers.use(cache.target, async (informer) => {
    down = true;
    for (const cut of cuts) cut();
    await expect(informer.refresh()).rejects.toThrow('Cannot reach Kubernetes');
    const { workloads, pods, revisions, budgets } = informer;
    const watches = [workloads, pods, revisions, budgets];
    while (!watches.every(({ error }) => error)) await informer.changed(1000);
    down = false;
    await informer.refresh();
    expect(watches.map(({ live }) => live)).toEqual([true, true, true, true]);
  });
});
