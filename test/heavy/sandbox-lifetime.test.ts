import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { built } from '../../local/processes/built.js';
import { type Cluster, expect, test } from '../harness/index.js';

/** Starts a second sandbox from a program of its own, with a temporary folder of its own. */
function launch(cluster: Cluster, options: object) {
  const folder = join(cluster.sandbox.dir, cluster.namespace);
  mkdirSync(folder);
  const script = `
    const { startSandbox } = await import('${pathToFileURL(built('sandbox/index.js'))}');
    await startSandbox({ worker: false, onProgress: console.log, ...${JSON.stringify(options)} });
    console.log('started');`;
  const parent = cluster.run(process.execPath, ['--input-type=module', '-e', script], {
    env: { TMPDIR: folder },
  });
  // Every process of a sandbox has its folder among its arguments.
  const processes = () =>
    execFileSync('ps', ['-axww', '-o', 'args'])
      .toString()
      .split('\n')
      .filter((line) => line.includes(folder));
  return { parent, leftovers: () => [...processes(), ...readdirSync(folder)] };
}

test.for(['SIGINT', 'SIGKILL'] as const)(
  'a sandbox leaves nothing after %s',
  async (signal, { cluster }) => {
    const { parent, leftovers } = launch(cluster, {});
    await parent.prints(signal === 'SIGINT' ? 'Starting simulated nodes' : 'started');
    expect(leftovers().length).toBeGreaterThan(5);
    parent.kill(signal);
    await expect.poll(leftovers, { timeout: 30_000 }).toEqual([]);
  },
);

test('a failed start says why and leaves nothing', async ({ cluster }) => {
  const { parent, leftovers } = launch(cluster, { featureGates: { NoSuchGate: true } });
  expect((await parent).stderr).toMatch(/kube-apiserver ended[^]*NoSuchGate/);
  expect(leftovers()).toEqual([]);
});

test("a user's own Temporal settings do not reach the sandbox's tools", async ({ cluster }) => {
  const script = `
    const { temporalEnv } = await import('${pathToFileURL(built('sandbox/temporal.js'))}');
    console.log(JSON.stringify(await temporalEnv(process.argv[1], process.argv[2])));`;
  const folder = join(cluster.sandbox.dir, cluster.namespace);
  mkdirSync(folder);
  const own = {
    TEMPORAL_API_KEY: 'key',
    TEMPORAL_NAMESPACE: 'prod',
    TEMPORAL_PROFILE: 'prod',
    TEMPORAL_TLS_CLIENT_CERT_PATH: 'none.pem',
  };
  const args = ['--input-type=module', '-e', script, folder, cluster.sandbox.temporalAddress];
  const env = {
    ...own,
    ...JSON.parse((await cluster.run(process.execPath, args, { env: own })).stdout),
  };
  expect(await cluster.run('temporal', ['workflow', 'count'], { env })).toMatchObject({ code: 0 });
});
