import { mkdtemp, symlink } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { built } from '../../../local/processes/built.js';
import { type Cluster, expect, test } from '../../harness/index.js';

async function runExample(cluster: Cluster, script: string, env: object = {}) {
  const bin = await mkdtemp(join(cluster.sandbox.dir, 'bin-'));
  await symlink(built('cli/main.js'), join(bin, 'stayput'));
  const file = fileURLToPath(new URL(`../../../examples/${script}`, import.meta.url));
  const PATH = `${bin}${delimiter}${cluster.sandbox.env.PATH}`;
  const { code, stdout, stderr } = await cluster.run(file, [cluster.namespace], {
    env: { PATH, ...env },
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

test.concurrent('check-in-place.sh passes, and leaves no workload', async ({ cluster }) => {
  const { code, output } = await runExample(cluster, 'check-in-place.sh', { NODE: 'n2' });
  expect(code, output).toBe(0);
  expect(output.match(/^ok: /gm)).toHaveLength(5);
  expect(await cluster.kubectl('get', 'sts', '-o', 'name')).toBe('');
});
