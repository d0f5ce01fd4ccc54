import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { findPrograms, freePort } from '../../../sandbox/index.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, expect } from '../../harness/index.js';
import { CHART } from '../../heavy/chart/chart-path.js';

/** Someone with one of Kubernetes' own roles in this namespace, and no way to Temporal. */
export async function userWith(cluster: Cluster, name: string, role: string[]) {
  const { namespace, sandbox } = cluster;
  await cluster.kubectl('create', 'serviceaccount', name);
  await cluster.kubectl(
    'create',
    'rolebinding',
    name,
    ...role,
    `--serviceaccount=${namespace}:${name}`,
  );
  const config = parse(await readFile(sandbox.kubeconfig, 'utf8'));
  config.users[0].user = { token: (await cluster.kubectl('create', 'token', name)).trim() };
  config.contexts[0].context.namespace = namespace;
  const kubeconfig = join(sandbox.dir, `${namespace}-${name}.kubeconfig`);
  await writeFile(kubeconfig, stringify(config));
  const env = {
    KUBECONFIG: kubeconfig,
    STAYPUT_VIA: 'kubernetes',
    TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}`,
  };
  const kubectl = (args: string[], stdin?: string) => cluster.run('kubectl', args, { env, stdin });
  return {
    name: `system:serviceaccount:${namespace}:${name}`,
    kubeconfig,
    env,
    kubectl,
    stayput: (...args: string[]) =>
      cluster.stayput([...args, '--worker-timeout=60s'], { env, namespace: false }),
    /** The roles are aggregated, and then reach the API server's cache, a moment later. */
    comesToMay: (...request: string[]) =>
      vi.waitFor(async () => expect((await kubectl(['auth', 'can-i', ...request])).code).toBe(0), {
        timeout: PATIENCE_MS,
        interval: 500,
      }),
  };
}

export type User = Awaited<ReturnType<typeof userWith>>;

/** Someone with `edit`, and with what the chart adds to that role. */
export async function editorIn(cluster: Cluster): Promise<User> {
  const { helm } = await findPrograms(['helm']);
  const only = ['--show-only=templates/user-roles.yaml', '--set=image.repository=stayput'];
  const flags = [...only, '--kube-version', cluster.sandbox.kubernetesVersion];
  const { stdout: stdin } = await cluster.run(helm, [
    'template',
    cluster.namespace,
    CHART,
    ...flags,
  ]);
  expect(await cluster.run('kubectl', ['apply', '-f-'], { stdin })).toMatchObject({ code: 0 });
  cluster.afterwards(() => cluster.run('kubectl', ['delete', '-f-'], { stdin }));
  const editor = await userWith(cluster, 'editor', ['--clusterrole=edit']);
  await editor.comesToMay('patch', 'stay');
  return editor;
}
