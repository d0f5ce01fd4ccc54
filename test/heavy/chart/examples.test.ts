import { mkdtemp, symlink } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { built } from '../../../local/processes/built.js';
import { findPrograms } from '../../../sandbox/index.js';
import { type Cluster, expect, test } from '../../harness/index.js';

async function runExample(cluster: Cluster, script: string) {
  const bin = await mkdtemp(join(cluster.sandbox.dir, 'bin-'));
  await symlink(built('cli/main.js'), join(bin, 'stayput'));
  const file = fileURLToPath(new URL(`../../../examples/${script}`, import.meta.url));
  const PATH = `${bin}${delimiter}${cluster.sandbox.env.PATH}`;
  const { code, stdout, stderr } = await cluster.run(file, [cluster.namespace], {
    env: { PATH },
  });
  return { code, output: stdout + stderr };
}

test.concurrent('canary.sh rolls one image out and a bad one back', async ({ cluster }) => {
  const { code, output } = await runExample(cluster, 'canary.sh');
  expect(code, output).toBe(0);
  expect(output).toMatch(/Succeeded[^]*RolledBack/);
  const cache = await cluster.workload('StatefulSet', 'cache');
  expect(await cache.images()).toEqual(Array(4).fill('cache:2'));
});

test.concurrent("the kind workflow's Helm upgrade keeps every pod", async ({ cluster }) => {
  await cluster.startWorker();
  const { helm } = await findPrograms(['helm']);
  const script = fileURLToPath(new URL('../../../.ci/helm-upgrade', import.meta.url));
  const PATH = `${dirname(helm)}${delimiter}${cluster.sandbox.env.PATH}`;
  const args = ['shop:1', 'shop:2', cluster.namespace];
  const { code, stdout, stderr } = await cluster.run(script, args, { env: { PATH } });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain('Every pod was kept');
});
