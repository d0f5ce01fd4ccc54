import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { built } from '../../local/processes/built.js';
import { type Cluster, expect, test } from '../harness/index.js';

/** Runs a command that starts a sandbox of its own, in a temporary folder of its own. */
function launch(cluster: Cluster, command: string) {
  const folder = join(cluster.sandbox.dir, cluster.namespace);
  mkdirSync(folder);
  const env = { TMPDIR: folder, STAYPUT_CODEC: 'for-another-temporal.js' };
  return { folder, running: cluster.stayput([command], { env, namespace: false }) };
}

test('the demo updates pods in place and leaves nothing behind', async ({ cluster }) => {
  const { folder, running } = launch(cluster, 'demo');
  const { code, stdout, stderr } = await running;
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/simulated[^]*cache-0 +cache:1[^]*Waiting[^]*cache-0 +cache:2/);
  expect(stdout).toContain('All 4 pods kept their UID, node, IP and claim.');
  expect(readdirSync(folder)).toEqual([]);
});

test("a sandbox's directions work in a shell, until Ctrl-C", async ({ cluster }) => {
  const { running } = launch(cluster, 'sandbox');
  const [, script] = /^ +\. (\S+)$/m.exec(await running.prints('Ctrl-C')) ?? [];
  const stayput = `"${process.execPath}" "${built('cli/main.js')}"`;
  const commands = `. ${script} && ${stayput} plan sts/cache --image app=cache:3 --worker-timeout 1m && kubectl get sts && temporal operator cluster health`;
  const { stdout } = await cluster.run('sh', ['-c', commands]);
  expect(stdout).toMatch(/in place[^]*cache +4\/4[^]*SERVING/);
  running.kill('SIGINT');
  expect([(await running).code, existsSync(script)]).toEqual([0, false]);
});
