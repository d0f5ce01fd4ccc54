import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { built } from '../../../local/processes/built.js';
import { freePort } from '../../../sandbox/index.js';
import { expect, test } from '../../harness/index.js';

test('worker and install take --context, and the worker logs what it is connected to', async ({
  cluster,
}) => {
  const { sandbox, namespace } = cluster;
  const other = join(sandbox.dir, `${namespace}.kubeconfig`);
  const server = `https://127.0.0.1:${await freePort()}`;
  await writeFile(
    other,
    stringify({
      'current-context': 'other',
      clusters: [{ name: 'other', cluster: { server } }],
      contexts: [{ name: 'other', context: { cluster: 'other' } }],
    }),
  );
  const context = parse(await readFile(sandbox.kubeconfig, 'utf8'))['current-context'];
  const env = { KUBECONFIG: `${other}:${sandbox.kubeconfig}` };
  const stayput = (...args: string[]) =>
    cluster.run(process.execPath, [built('cli/main.js'), ...args], { env });

  const install = ['install', '--service', 'stayput', '-n', namespace];
  expect((await stayput(...install)).stderr).toContain(`Cannot reach Kubernetes at ${server}`);
  expect((await stayput(...install, '--context', context)).stderr).toContain('There is no Service');

  const limits = ['--no-watch', '--namespaces', namespace, '--task-queue', namespace];
  const log = await stayput('worker', '--context', context, ...limits).prints(/worker ready.*\n/);
  expect(JSON.parse(/^.*worker ready.*$/m.exec(log)![0])).toMatchObject({
    context,
    cluster: cluster.kube.connection.server,
    temporalVersion: expect.stringMatching(/^1\.\d+/),
  });
  expect(log).not.toMatch(/Temporal (lacks|did not say)/);
});
