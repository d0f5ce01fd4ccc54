import { vi } from 'vitest';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Run, expect, statefulSet, test } from '../../harness/index.js';
import {
  KINDS,
  addPolicy,
  expectNoMarksIn,
  guardedAs,
  manifestOf,
  setImage,
  startedFor,
} from '../../sandbox/managed/managing.js';
import { useEveryFeature } from './features.js';
import { ALL_RIGHTS, Release } from './release.js';

const image = { images: { app: 'cache:2' } };

test("every feature works under the chart's rights in one namespace", async ({ cluster }) => {
  const namespaces = [cluster.namespace];
  const release = await Release.install(cluster, { namespaces, rights: ALL_RIGHTS });
  await release.startWorker();
  await useEveryFeature(cluster, release);
  // It asks what else is on a pinned pod's node, and goes on without the answer.
  expect(await release.denials()).toEqual(['list pods everywhere']);
});

test('the default rights roll out and pin, and what they lack is named', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1, claims: ['data'] }));
  const release = await Release.install(cluster, { namespaces: [cluster.namespace] });
  const via = { worker: release };
  await release.startWorker();
  const refusal = async (starting: Promise<Run>) =>
    (await (await starting).reaches('Refused')).message;
  const versions = async () =>
    [await cache.get(), ...(await cache.pods())].map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();

  expect(await refusal(cache.rollout(image, { prePull: true }, via))).toContain(
    `lacks the right to create pods in ${cluster.namespace}, other than as a dry run (the chart's rights.createPods)`,
  );
  const hooks = { afterReady: [{ exec: { command: ['true'] } }] };
  expect(await refusal(cache.rollout(image, { hooks }, via))).toContain('--allow-exec');
  const fresh = { pods: ['cache-0'], volumes: 'fresh', deleteClaims: ['data-cache-0'] };
  expect(await refusal(cache.start('replace', fresh, via))).toContain(
    'lacks the right to delete persistentvolumeclaims',
  );
  const target = { ...cache.target, namespace: 'default' };
  const id = `${release.taskQueue}/default/statefulset/cache`;
  expect(await refusal(cluster.start('rollout', id, { target }, release.taskQueue))).toContain(
    `limited to the namespaces ${cluster.namespace}`,
  );
  expect(await versions()).toEqual(before);

  const rollout = await cache.rollout(image, { pin: 'Required', steps: [0, 'pause'] }, via);
  await rollout.reaches('Waiting');
  const [pod] = await cache.pods();
  const review = await release.review({
    object: { metadata: pod!.metadata, spec: { containers: [] } },
  });
  expect(atob(review.patch)).toContain(`"values":["${pod!.spec.nodeName}"]`);
  expect(await release.takesEvictions()).toBe(true);
  expect(await release.takesEvictions('/pin')).toBe(false);

  await rollout.advance();
  const { inPlace, notes } = await rollout.reaches('Succeeded');
  expect(inPlace).toBe(1);
  expect(notes.join()).not.toContain('admission could not be asked');
  expect(await release.denials()).toEqual([]);
  await cache.keptPromises();
});

test("workloads are managed under the chart's rights, and its hook removes every mark", async ({
  cluster,
}) => {
  const release = await Release.install(cluster, { namespaces: [cluster.namespace], replicas: 0 });
  const worker = await release.startWorker();
  await addPolicy(cluster, { maxUnavailable: 1 });
  const upgrade = async (kind: (typeof KINDS)[number]) => {
    const workload = await cluster.deploy(manifestOf(kind));
    await guardedAs(cluster, workload);
    await setImage(cluster, workload, 'app:2');
    expect(await (await startedFor(workload, release)).reaches('Succeeded')).toMatchObject({
      inPlace: 3,
    });
    if (kind !== 'DaemonSet') await workload.scale(2);
    await workload.ready();
  };
  await Promise.all(KINDS.map(upgrade));
  // The policy selects every workload, and still not the workers.
  expect(await cluster.kubectl('get', 'stay', '-o', 'name')).not.toContain(release.name);
  expect(await release.denials()).toEqual([]);

  worker.kill('SIGKILL');
  await release.uninstall();
  await expectNoMarksIn(cluster);
});

test("the workers' account may create a pod only as a dry run, until rights.createPods", async ({
  cluster,
}) => {
  const { namespace } = cluster;
  const values = { namespaces: [namespace], replicas: 0 };
  const release = await Release.install(cluster, values);
  const account = `--as=system:serviceaccount:${namespace}:${release.name}`;
  const create = (...flags: string[]) =>
    cluster.kubectl('run', `pod-${crypto.randomUUID()}`, '--image=app:1', account, ...flags);
  // The API server takes a moment to load a new policy or Role.
  await vi.waitFor(() => expect(create()).rejects.toThrow('rights.createPods'), PATIENCE_MS);
  expect(await create('--dry-run=server')).toContain('created');
  await release.upgrade({ ...values, rights: { createPods: true } });
  await vi.waitFor(create, PATIENCE_MS);
});

test("the sandbox's workers have an optional right only where a test grants it", async ({
  cluster,
}) => {
  const asWorker = async (line: string, namespace = cluster.namespace) => {
    const env = { KUBECONFIG: cluster.sandbox.workerKubeconfig };
    return (await cluster.run('kubectl', ['-n', namespace, ...line.split(' ')], { env })).code;
  };
  const optional = [
    'run mine --image=app:1',
    'auth can-i create pods --subresource=exec',
    'auth can-i get pods --subresource=log',
    'auth can-i delete pvc',
  ];
  const codes = (namespace?: string) =>
    Promise.all(optional.map((line) => asWorker(line, namespace)));
  expect(await asWorker('get secrets')).toBe(1);
  expect(await asWorker('create role mine --verb=get --resource=pods')).toBe(1);
  expect(await asWorker('run mine --image=app:1 --dry-run=server')).toBe(0);
  expect(await codes()).toEqual([1, 1, 1, 1]);
  await cluster.grant('createPods', 'exec', 'logs', 'deleteClaims');
  expect(await codes()).toEqual([0, 0, 0, 0]);
  expect(await codes('default')).toEqual([1, 1, 1, 1]);
});
