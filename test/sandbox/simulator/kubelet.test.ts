import { describe } from 'vitest';
import type { Claim } from '../../../core/objects/objects.js';
import { container, expect, path, sidecar, test } from '../../harness/index.js';
import { app, condition, watchedPod } from './watched-pod.js';

describe.concurrent('a simulated node', () => {
  test('reports the new generation while the old container is ready, and stops it before pulling', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster);
    const old = app(solo.now());
    const pull = await cluster.nodes.hold('pull', 'solo:2');
    await solo.setImages({ app: 'solo:2' });
    await pull.reached();
    const during = await solo.until((pod) => pod.status?.observedGeneration === 2);
    expect(app(during)).toEqual(old);
    expect(condition(during, 'Ready')).toMatchObject({ status: 'True', observedGeneration: 2 });
    expect(await cluster.journal.sees({ type: 'held' })).toMatchObject({ ready: false });
    expect(cluster.journal.all({ type: 'stopped', containerId: old.containerID })).toHaveLength(1);

    await pull.release();
    const after = await solo.replaced(old);
    expect(app(after)).toMatchObject({
      restartCount: 1,
      image: 'docker.io/library/solo:2',
      lastState: { terminated: { containerID: old.containerID, finishedAt: expect.any(String) } },
    });
    expect(after.status?.podIP).toBe(during.status?.podIP);
    expect(await cluster.kubectl('get', 'events')).toMatch(/Killing/);
  });

  test('shows the stopped container as running but unready once its probe has failed', async ({
    cluster,
  }) => {
    const readinessProbe = { tcpSocket: { port: 80 }, periodSeconds: 1, failureThreshold: 1 };
    const solo = await watchedPod(cluster, { app: { readinessProbe } });
    await cluster.nodes.hold('pull', 'solo:2');
    await solo.setImages({ app: 'solo:2' });
    const pod = await solo.until((pod) => !app(pod).ready);
    expect(app(pod)).toMatchObject({ restartCount: 0, state: { running: {} } });
  });

  test('keeps the old name and image ID for another tag of the same digest', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster);
    const old = app(solo.now());
    await solo.setImages({ app: 'solo:1-alias' });
    expect(app(await solo.replaced(old))).toMatchObject({ image: old.image, imageID: old.imageID });
  });

  test('keeps the old ID when a pull fails, and the old failure when patched back', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster, { knobs: { backOff: 200 } });
    const old = app(solo.now());
    await solo.setImages({ app: 'solo:2-missing' });
    const failing = await solo.saw((pod) => app(pod).state?.waiting?.reason === 'ImagePullBackOff');
    expect(app(failing)).toMatchObject({
      containerID: old.containerID,
      restartCount: 0,
      ready: false,
      state: { waiting: { message: 'Back-off pulling image "solo:2-missing"' } },
    });
    await solo.saw((pod) => app(pod).state?.waiting?.reason === 'CrashLoopBackOff');

    // A busy node writes only its latest status, which would be that of the started container.
    const pull = await cluster.nodes.hold('pull', 'solo:1');
    await solo.setImages({ app: 'solo:1' });
    const witness = await solo.saw((pod) => pod.status?.observedGeneration === 3);
    expect(app(witness).state?.waiting).toBeDefined();
    await pull.release();
    await solo.replaced(old);
  });

  test('starts a missing or slow image once it can be pulled', async ({ cluster }) => {
    const solo = await watchedPod(cluster, { knobs: { backOff: 100 } });
    for (const image of ['solo:2-missing', 'solo:2-slow']) {
      const old = app(solo.now());
      await solo.setImages({ app: image });
      await cluster.journal.sees({ type: 'pull', image });
      await cluster.nodes.makePullable(image);
      expect(app(await solo.replaced(old)).image).toContain(image);
    }
  });

  test('backs off from a crashing container, under the new ID', async ({ cluster }) => {
    const solo = await watchedPod(cluster);
    await solo.setImages({ app: 'solo:2-crash' });
    const crashing = app(
      await solo.saw((pod) => app(pod).state?.waiting?.reason === 'CrashLoopBackOff'),
    );
    expect(crashing.restartCount).toBeGreaterThan(1);
    expect(crashing.lastState?.terminated).toMatchObject({
      exitCode: 1,
      containerID: crashing.containerID,
    });
    expect(cluster.journal.all({ type: 'ready', image: 'solo:2-crash' })).toEqual([]);
  });

  test('backs off at the first exit where an earlier container had been replaced', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster, { knobs: { backOff: 5000 } });
    for (const image of ['solo:2', 'solo:3']) {
      const old = app(solo.now());
      await solo.setImages({ app: image });
      await solo.replaced(old);
    }
    await cluster.nodes.crash('solo');
    const waiting = await solo.saw((pod) => app(pod).state?.waiting?.reason === 'CrashLoopBackOff');
    expect(app(waiting).restartCount).toBe(2);
  });

  test('reports a memory limit in whole bytes', async ({ cluster }) => {
    const solo = await watchedPod(cluster, { app: { resources: { limits: { memory: '1.2Gi' } } } });
    expect(solo.now().spec.containers[0]?.resources?.limits).toEqual({ memory: '1288490188800m' });
    expect(app(solo.now()).resources?.limits).toEqual({ memory: '1288490189' });
  });

  test.for([
    ['v1.34.0', false],
    ['v1.35.0', true],
  ] as const)(
    'as kubelet %s, shows a new container as started before its startup probe runs: %s',
    async ([kubeletVersion, started], { cluster }) => {
      const startupProbe = { tcpSocket: { port: 80 }, periodSeconds: 1 };
      const options = { probe: false, app: { startupProbe }, knobs: { kubeletVersion } };
      const solo = await watchedPod(cluster, options);
      await cluster.nodes.hold('ready', 'solo:2');
      await solo.setImages({ app: 'solo:2' });
      const first = await solo.saw((pod) => app(pod).restartCount === 1);
      expect(app(first)).toMatchObject({ started, ready: started });
      await solo.until((pod) => app(pod).started === false && !app(pod).ready);
    },
  );

  test('as kubelet 1.31, leaves a native sidecar on its old image and reports no resources', async ({
    cluster,
  }) => {
    const initContainers = [sidecar('proxy', 'proxy:1')];
    const solo = await watchedPod(cluster, {
      initContainers,
      knobs: { kubeletVersion: 'v1.31.0' },
    });
    const old = app(solo.now());
    await solo.patch({ spec: { initContainers: [{ name: 'proxy', image: 'proxy:2' }] } });
    await solo.setImages({ app: 'solo:2' });
    const after = await solo.replaced(old);
    expect(after.status?.initContainerStatuses).toMatchObject([{ restartCount: 0, ready: true }]);
    expect(app(after).resources).toBeUndefined();
  });

  test('lets a flaky container be ready before it crashes', async ({ cluster }) => {
    await watchedPod(cluster, { image: 'solo:1-flaky' });
    const crash = await cluster.journal.sees({ type: 'crashed' });
    expect(cluster.journal.all({ type: 'ready', containerId: crash.containerId })).toHaveLength(1);
  });

  test('restarts nothing when patched back before it looked', async ({ cluster }) => {
    const solo = await watchedPod(cluster);
    const sync = await cluster.nodes.hold('sync', 'solo:2');
    await solo.setImages({ app: 'solo:2' });
    await sync.reached();
    await solo.setImages({ app: 'solo:1' });
    await cluster.journal.sees({ type: 'patched', settled: true, ready: true });
    await sync.release();
    await solo.until((pod) => pod.status?.observedGeneration === 3);
    await cluster.journal.catchUp();
    expect(cluster.journal.all({ type: 'stopping' })).toEqual([]);
  });

  test('starts the abandoned image when patched back during its pull', async ({ cluster }) => {
    const solo = await watchedPod(cluster, { probe: false });
    const pull = await cluster.nodes.hold('pull', 'solo:2');
    await solo.setImages({ app: 'solo:2' });
    await pull.reached();
    await solo.setImages({ app: 'solo:1' });
    await cluster.journal.sees({ type: 'patched', settled: true, ready: false });
    const stop = await cluster.nodes.hold('stop', 'solo:2');
    await pull.release();
    const witness = await solo.saw((pod) => pod.status?.observedGeneration === 3);
    expect(app(witness)).toMatchObject({ image: 'docker.io/library/solo:2', ready: true });
    await stop.release();
    expect(app(await solo.replaced(app(witness))).restartCount).toBe(2);
  });

  test('never moves Ready for a container with no probe', async ({ cluster }) => {
    const solo = await watchedPod(cluster, { probe: false });
    const [old, ready] = [app(solo.now()), condition(solo.now(), 'Ready')];
    await solo.setImages({ app: 'solo:2' });
    await solo.replaced(old);
    for (const pod of solo.versions) {
      expect(condition(pod, 'Ready')).toMatchObject({
        status: 'True',
        lastTransitionTime: ready?.lastTransitionTime,
      });
    }
  });

  test('stops both containers before starting either, and one failing does not hold the other', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster, { containers: [container('log', 'log:1')] });
    await solo.setImages({ app: 'solo:2-missing', log: 'log:2' });
    await cluster.journal.sees({ type: 'ready', image: 'log:2' });
    const pull = await cluster.journal.sees({ type: 'pull', image: 'solo:2-missing' });
    expect(
      cluster.journal.all({ type: 'stopped' }).filter((stop) => stop.sequence < pull.sequence),
    ).toHaveLength(2);
  });

  test('shows a sidecar that cannot be pulled as completed, and ignores an init container', async ({
    cluster,
  }) => {
    const initContainers = [{ name: 'setup', image: 'setup:1' }, sidecar('proxy', 'proxy:1')];
    const solo = await watchedPod(cluster, { initContainers });
    await solo.patch({
      spec: {
        initContainers: [
          { name: 'setup', image: 'setup:2' },
          { name: 'proxy', image: 'proxy:2-missing' },
        ],
      },
    });
    const pod = await solo.until((pod) => condition(pod, 'Ready')?.status === 'False');
    expect(pod.status?.initContainerStatuses?.[1]?.state).toMatchObject({
      terminated: { reason: 'Completed' },
    });
    expect(app(pod)).toMatchObject({ ready: true, restartCount: 0 });
    expect(cluster.journal.all({ image: 'setup:2' })).toEqual([]);
  });

  test('restarts for a digest spelling, and builds the environment anew', async ({ cluster }) => {
    const env = [
      { name: 'MODE', valueFrom: { fieldRef: { fieldPath: "metadata.labels['mode']" } } },
    ];
    const solo = await watchedPod(cluster, { labels: { mode: 'old' }, app: { env } });
    const old = app(solo.now());
    await solo.patch({
      metadata: { labels: { mode: 'new' } },
      spec: { containers: [{ name: 'app', image: old.imageID }] },
    });
    expect(app(await solo.replaced(old)).imageID).toBe(old.imageID);
    expect((await cluster.journal.sees({ type: 'started' }, 2)).env).toEqual({ MODE: 'new' });
  });

  test('hides the status before a restart when statuses are merged or late', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster, { knobs: { mergedStatus: true, lateStatus: 50 } });
    await solo.setImages({ app: 'solo:2' });
    expect(app(await solo.saw((pod) => pod.status?.observedGeneration === 2)).restartCount).toBe(1);
  });

  test('can accept a patch, never act on it and report no generation', async ({ cluster }) => {
    const solo = await watchedPod(cluster, { knobs: { inert: true, observedGeneration: false } });
    await solo.setImages({ app: 'solo:2' });
    await cluster.journal.sees({ type: 'patched', settled: false, ready: true });
    await cluster.nodes.makeUnready('solo');
    const pod = await solo.until((pod) => !app(pod).ready);
    expect(app(pod).restartCount).toBe(0);
    expect(pod.status?.observedGeneration).toBeUndefined();
    expect(condition(pod, 'Ready')?.observedGeneration).toBeUndefined();
  });

  test('turns a readiness gate into Ready', async ({ cluster }) => {
    const solo = await watchedPod(cluster, {
      podSpec: { readinessGates: [{ conditionType: 'example.com/open' }] },
    });
    expect(condition(solo.now(), 'Ready')?.reason).toBe('ReadinessGatesNotReady');
    await solo.patch(
      { status: { conditions: [{ type: 'example.com/open', status: 'True' }] } },
      'status',
    );
    const pod = await solo.until((pod) => condition(pod, 'Ready')?.status === 'True');
    expect(condition(pod, 'example.com/open')?.status).toBe('True');
  });

  test('resizes in place, refuses what cannot fit, and restarts where the policy says so', async ({
    cluster,
  }) => {
    const resizePolicy = [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }];
    const solo = await watchedPod(cluster, {
      app: { resources: { requests: { cpu: '1', memory: '1Gi' } }, resizePolicy },
    });
    const resize = (requests: object) =>
      solo.patch({ spec: { containers: [{ name: 'app', resources: { requests } }] } }, 'resize');

    await resize({ cpu: '5000' });
    const refused = await solo.until((pod) => condition(pod, 'PodResizePending'));
    expect(condition(refused, 'PodResizePending')?.reason).toBe('Infeasible');
    expect(app(refused).resources?.requests?.cpu).toBe('1');

    await resize({ cpu: '2' });
    const resized = await solo.until((pod) => app(pod).resources?.requests?.cpu === '2');
    expect(resized.status?.conditions?.filter(({ type }) => type.startsWith('PodResize'))).toEqual(
      [],
    );
    expect(app(resized).restartCount).toBe(0);

    await resize({ memory: '2Gi' });
    expect(app(await solo.replaced(app(resized))).resources?.requests?.memory).toBe('2Gi');
  });

  test('does not start a pod before its claim exists, and grows the claim', async ({ cluster }) => {
    const claims = await cluster.watch<Claim>('persistentvolumeclaims');
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    const solo = await watchedPod(
      cluster,
      { podSpec: { nodeName: 'n1', volumes } },
      { ready: false },
    );
    await solo.until((pod) => pod.status?.containerStatuses);
    expect(cluster.journal.all({ type: 'pull' })).toEqual([]);

    const spec = (storage: string) => ({
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage } },
    });
    await cluster.create('persistentvolumeclaims', {
      metadata: { name: 'data' },
      spec: spec('1Gi'),
    });
    await solo.until((pod) => app(pod).ready);
    await cluster.kube.patch(path('persistentvolumeclaims', cluster.namespace, 'data'), {
      spec: spec('2Gi'),
    });
    await cluster.until(() => claims.values()[0]?.status?.capacity?.storage === '2Gi');
  });

  test('records a command sent through the API server, and answers without running it', async ({
    cluster,
  }) => {
    const solo = await watchedPod(cluster);
    expect(await solo.exec('echo', 'hello')).toMatchObject({
      stdout: 'hello\n',
      status: { status: 'Success' },
    });
    expect((await solo.exec('ls')).status).toMatchObject({
      reason: 'InternalError',
      message: expect.stringContaining('"ls": executable file not found'),
    });
    expect((await solo.exec('false', 'word')).status).toMatchObject({
      message: expect.stringContaining('error executing command [false word], exit code 1'),
      details: { causes: [{ reason: 'ExitCode', message: '1' }] },
    });
    expect((await cluster.journal.sees({ type: 'exec' }, 2)).command).toEqual(['ls']);
  });
});
