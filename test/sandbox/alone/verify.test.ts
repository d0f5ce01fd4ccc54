import { describe } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { RELEASE } from '../../../core/api/release.js';
import type { Knobs } from '../../../sandbox/index.js';
import { type Job, runJob } from '../../heavy/chart/jobs.js';
import { Release } from '../../heavy/chart/release.js';
import { type Cluster, expect, path, test } from '../../harness/index.js';

const CHECKS =
  'image same-digest failed-pull resize exec traffic config guard webhook rollout'.split(' ');
const only = (...names: string[]) => `--skip=${CHECKS.filter((name) => !names.includes(name))}`;

/** The taint keeps other tests' pods away. */
async function nodeWith(cluster: Cluster, knobs: Partial<Knobs> = {}) {
  const name = `node-${cluster.namespace}`;
  const taints = [{ key: 'verify', effect: 'NoSchedule' }];
  await cluster.addNode({ name, taints, knobs: { address: 'unroutable', ...knobs } });
  await cluster.kubectl('wait', `node/${name}`, '--for=condition=Ready');
  return `--node=${name}`;
}

async function verify(cluster: Cluster, args: string[]) {
  const { code, stdout } = await cluster.stayput(['verify', '--exec-time=2s', '-ojson', ...args]);
  return { code, ...JSON.parse(stdout) };
}

const leftIn = (cluster: Cluster) =>
  cluster.kubectl('get', 'pods,sts,services,configmaps,roles,rolebindings,rollouts', '-oname');

// These run before the chart's tests, whose admission policies apply to every namespace.
describe('stayput verify, with a part of Stayput missing,', () => {
  test.concurrent.for([
    ['traffic', 'drain-policy', /made the drained pod ready again/],
    ['webhook', 'webhook', /came back on the new template/],
    ['guard', 'guard', /the pod was recreated/],
  ] as const)('fails %s with no %s', async ([name, part, message], { cluster }) => {
    await cluster.without(part);
    if (name !== 'traffic') await cluster.startWorker();
    const { code, checks } = await verify(cluster, [await nodeWith(cluster), only(name)]);
    expect(checks).toMatchObject([
      { name, result: 'Failed', message: expect.stringMatching(message) },
    ]);
    expect(code).toBe(1);
  });
});

describe.concurrent('stayput verify', () => {
  test('passes on a sound node', async ({ cluster }) => {
    await cluster.startWorker();
    const args = ['verify', await nodeWith(cluster), '--exec-time=2s'];
    const { code, stdout, stderr } = await cluster.stayput(args);
    expect(stderr).toMatch(/^Checking node [^\n]*\n$/);
    expect(stdout.match(/^\S+(?= +Passed)/gm), stdout).toEqual(CHECKS);
    expect(stdout).toContain(`v${cluster.sandbox.kubernetesVersion}`);
    expect(code).toBe(0);
  });

  test('deletes the namespace that it has made, also after Ctrl-C', async ({ cluster, expect }) => {
    const running = cluster.stayput(['verify', only('exec')], { namespace: false });
    const [, scratch] = /in namespace (\S+)\./.exec(await running.prints('in namespace'))!;
    const find = () => cluster.kube.find(path('namespaces', undefined, scratch));
    expect(await find()).toBeDefined();
    running.kill('SIGINT');
    expect(await running).toMatchObject({ code: 130 });
    await expect.poll(find, { timeout: 60_000 }).toBeUndefined();
  });

  test.for([
    ['a namespace of its own', ['guard', 'rollout']],
    ['the first namespace that is served', []],
  ] as const)(
    'is run by helm test in %s, with rights that end with it',
    async ([, skip], { cluster }) => {
      const node = (await nodeWith(cluster)).replace('--node=', '');
      const namespaces = skip.length > 0 ? [] : [cluster.namespace];
      // The API server cannot reach a chart's webhook here.
      const values = { namespaces, replicas: 0, verify: { node, skip: ['webhook', ...skip] } };
      const release = await Release.install(cluster, values);
      if (namespaces.length > 0) await release.startWorker();
      const started = await cluster.nodes.hold('pull', `stayput:${RELEASE}`);
      const testing = release.helm(['test', release.name, '--logs']);
      const [name] = await started.reached();
      const pod = await cluster.kube.get(path('pods', cluster.namespace, name));
      pod.spec.containers[0].args.push('--exec-time=1s');
      const template = { metadata: { labels: pod.metadata.labels }, spec: pod.spec };
      const { code, stdout, stderr } = await runJob(cluster, { spec: { template } } as Job);
      expect(code, stdout + stderr).toBe(0);
      expect(stdout.match(/ Passed /g)).toHaveLength(CHECKS.length - 1 - skip.length);
      await started.release();
      expect(await testing).toMatch(/POD LOGS[^]*starting stayput/);
      const rights = await cluster.kubectl(
        'get',
        'sa,roles,clusterroles,clusterrolebindings',
        '-A',
        '-oname',
      );
      expect(rights).not.toContain(name);
    },
  );

  test.for([
    ['traffic', { proxyLag: 4000 }, /got requests for [2-4]s/, /^Set drain: [3-6]s/],
    ['image', { inert: true }, /no new container was ready/, /strategy: Recreate/],
    ['same-digest', { imageId: 'import' }, /reports no digest of busybox/, /restartInPlace off/],
    ['failed-pull', { stuckAfterFailedPull: true }, /BackOff of busybox:1.36/, /prePull/],
    ['resize', { resizeOutcome: 'stuck' }, /had not applied/, /strategy: Recreate/],
    ['resize', { resizeOutcome: 'infeasible' }, /node/, /strategy: Recreate/],
    ['exec', { execIdle: 1000 }, /of silence, the connection ended/, /idle timeout/],
    ['config', { refresh: 60_000 }, /still old/, /restartInPlace off/],
    ['rollout', { inert: true }, /the rollout said: .*rollout-0/, /other checks/],
  ] as const)('fails %s on a node with %j', async ([name, knobs, message, remedy], { cluster }) => {
    if (name === 'rollout') await cluster.startWorker();
    const node = await nodeWith(cluster, knobs);
    const { code, checks } = await verify(cluster, [node, only(name), '--timeout=12s']);
    expect(checks).toMatchObject([
      {
        name,
        result: 'Failed',
        message: expect.stringMatching(message),
        remedy: expect.stringMatching(remedy),
      },
    ]);
    expect(code).toBe(1);
  });

  test('passes on an older kubelet, and says what is different there', async ({ cluster }) => {
    const node = await nodeWith(cluster, { kubeletVersion: 'v1.31.0' });
    expect(await verify(cluster, [node, only('same-digest', 'resize')])).toMatchObject({
      code: 0,
      versions: { kubelet: 'v1.31.0' },
      checks: [
        { result: 'Passed', message: expect.stringContaining('only by waiting') },
        { result: 'Skipped', message: expect.stringContaining('recreated') },
      ],
    });
  });

  test('says that no worker serves the namespace', async ({ cluster }) => {
    expect(await verify(cluster, [only('guard'), '--timeout=5s'])).toMatchObject({
      code: 1,
      checks: [{ result: 'Failed', remedy: expect.stringContaining('name one with -n') }],
    });
  });

  test('blames no node for an image that is missing', async ({ cluster }) => {
    const args = [only('image'), '--from-image=busybox:1-missing', '--timeout=5s'];
    const { code, checks } = await verify(cluster, args);
    const message = expect.stringMatching(/did not start .* of busybox:1-missing/);
    expect({ code, checks }).toEqual({
      code: 1,
      checks: [{ name: 'image', result: 'Unknown', message }],
    });
  });

  test('removes its objects, and no others, after Ctrl-C', async ({ cluster, expect }) => {
    await cluster.create('configmaps', { metadata: { name: 'theirs' } });
    await cluster.startWorker();
    const before = await leftIn(cluster);
    const roles = await cluster.watch('roles');
    const running = cluster.stayput(['verify', await nodeWith(cluster)]);
    await cluster.until(() =>
      roles.values().some(({ metadata }) => metadata.annotations?.[KEYS.hold]),
    );
    running.kill('SIGINT');
    expect(await running).toMatchObject({ code: 130, stdout: '' });
    await expect.poll(() => leftIn(cluster), { timeout: 60_000 }).toBe(before);
  });

  test.for([
    [['--node=nowhere'], 'There is no node "nowhere".'],
    [['--node=../pods'], 'node'],
    [['--skip=imgae'], 'There is no check "imgae", only image, same-digest'],
    [[only()], '--skip leaves no check.'],
    [['--to-image=busybox:1.36'], 'must differ'],
    [['--to-image='], 'must name an image'],
    [['-n', 'nowhere'], 'There is no namespace "nowhere"'],
  ] as const)('refuses %j, and writes nothing', async ([args, message], { cluster }) => {
    const { code, stderr } = await cluster.stayput(['verify', ...args]);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(message) });
    expect(await leftIn(cluster)).toBe('');
  });
});
