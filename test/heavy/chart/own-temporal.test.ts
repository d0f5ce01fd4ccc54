import { once } from 'node:events';
import { connect } from 'node:tls';
import { vi } from 'vitest';
import type { RolloutObject } from '../../../core/objects/rollout-object.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { expect, path, statefulSet, test } from '../../harness/index.js';
import { json, text } from '../../sandbox/cli/stayput.js';
import { annotated, deployManaged, setImage } from '../../sandbox/managed/managing.js';
import { Release } from './release.js';
import { temporalPodOf } from './temporal-pod.js';
import { certificate } from './tls-front.js';

/** Whether a client gets as far as the server's first HTTP/2 frame. */
async function isAdmitted(port: number, credentials: object) {
  const options = { host: '127.0.0.1', port, rejectUnauthorized: false, ALPNProtocols: ['h2'] };
  const socket = connect({ ...options, ...credentials });
  socket.write('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
  const outcomes = [once(socket, 'data').then(() => true), once(socket, 'close').then(() => false)];
  return Promise.race(outcomes)
    .catch(() => false)
    .finally(() => socket.destroy());
}

test(
  "the chart's Temporal admits only its workers, and its loss or a move loses no rollout",
  { timeout: 360_000 },
  async ({ cluster }) => {
    const { kube, namespace } = cluster;
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const setLabels = (to: object) =>
      kube.patch(path('namespaces', undefined, namespace), { metadata: { labels: to } });
    await setLabels(labels);
    const values = { namespaces: [namespace], replicas: 1, temporal: { address: '' } };
    const release = await Release.install(cluster, values);
    const set = await cluster.workload('StatefulSet', `${release.name}-temporal`);
    const workers = await cluster.workload('Deployment', release.name);
    // If the certificate is ever made anew, both sides must start again with it.
    const [checksum, ofWorkers] = [await set.get(), await workers.get()].map(
      ({ spec }) => spec.template.metadata?.annotations?.['checksum/temporal-tls'],
    );
    expect([checksum, ofWorkers]).toEqual([expect.stringMatching(/^\w{64}$/), checksum]);
    expect(await set.claims()).toMatchObject([{ size: '2Gi' }]);
    await setLabels({ 'pod-security.kubernetes.io/enforce': null });
    const { template } = (await set.get()).spec;
    await release.upgrade({ ...values, logLevel: 'debug' });
    expect((await set.get()).spec.template).toEqual(template);

    const pod = await temporalPodOf(cluster, release);
    // As at an install, the worker starts before Temporal answers.
    const [worker] = await Promise.all([release.startWorker(pod.resolve), pod.start()]);
    const { data } = await kube.get(path('secrets', namespace, `${release.name}-temporal-tls`));
    const own = { cert: atob(data['tls.crt']), key: atob(data['tls.key']) };
    const stranger = await certificate('worker', await certificate('stayput-temporal-ca'));
    const admitted = await Promise.all(
      [own, {}, stranger].map((each) => isAdmitted(pod.proxyPort, each)),
    );
    expect(admitted).toEqual([true, false, false]);
    const { config } = await (await fetch(`${pod.uiUrl}/api/v1/namespaces/default`)).json();
    expect(config.workflowExecutionRetentionTtl).toBe(`${30 * 86_400}s`);

    const steps = [1, 'pause'];
    const onDelete = { ...annotated({ steps }), spec: { updateStrategy: { type: 'OnDelete' } } };
    const [guarded, paused, waitsForDelete, commanded] = await Promise.all([
      deployManaged(cluster, 'StatefulSet', { steps }, { name: 'guarded' }),
      deployManaged(cluster, 'Deployment', { steps, maxUnavailable: 1 }, { name: 'paused' }),
      cluster.deploy(statefulSet({ name: 'old-way', image: 'app:1', ...onDelete })),
      cluster.deploy(statefulSet()),
    ]);
    const managed = [guarded, paused, waitsForDelete];
    const identities = await Promise.all([...managed, commanded].map((each) => each.identities()));
    const objects = await cluster.watch<RolloutObject>('rollouts');
    const statusOf = ({ ref }) =>
      objects.values().find(({ metadata }) => metadata.name === ref.replace('/', '-'))?.status;
    const show = (phases: string[], earlier: (string | undefined)[] = []) =>
      cluster.until(() =>
        managed.every((each, index) => {
          const { phase, run, updated } = statusOf(each) ?? {};
          return phase === phases[index] && run && !earlier.includes(run) && updated === 1;
        }),
      );
    const runs = () => managed.map((each) => statusOf(each)?.run);
    const env = { TEMPORAL_ADDRESS: pod.address, STAYPUT_TASK_QUEUE: release.taskQueue };
    const rollout = `rollout ${commanded.ref} --image app=cache:2 --steps 1,pause --until waiting`;

    await Promise.all(managed.map((each) => setImage(cluster, each, 'app:2')));
    await text(cluster, rollout, 0, { env });
    await show(['Waiting', 'Waiting', 'Waiting']);
    await text(cluster, `pause ${paused.ref}`, 0, { env });
    const resting = ['Waiting', 'Paused', 'Waiting'];
    await show(resting);

    await pod.kill();
    await pod.start();
    expect(await json(cluster, rollout, 0, { env })).toMatchObject({ attached: true });

    const beforeLoss = runs();
    await pod.kill({ losingVolume: true });
    await pod.start();
    await show(resting, beforeLoss);
    expect(await commanded.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);
    expect(await json(cluster, rollout, 0, { env })).toMatchObject({ attached: false, updated: 1 });

    const beforeMove = runs();
    await release.upgrade({ ...values, temporal: {} });
    worker.kill('SIGKILL');
    await pod.kill();
    await release.startWorker();
    await show(resting, beforeMove);
    env.TEMPORAL_ADDRESS = cluster.sandbox.temporalAddress;
    await text(cluster, rollout, 0, { env });
    const all = [...managed, commanded];
    const runOf = (workload) => workload.attach({ worker: release });
    await runOf(paused).resume();
    for (const each of all) {
      await runOf(each).reaches('Waiting');
      await runOf(each).advance();
    }
    for (const [index, each] of all.entries()) {
      await runOf(each).reaches('Succeeded');
      expect(await each.identities()).toEqual(identities[index]);
      expect(Object.values(each.disruptions())).toEqual([1, 1, 1]);
    }
    await guarded.keptPromises({ managed: true });
    await commanded.keptPromises();
    await vi.waitFor(() => expect(statusOf(guarded)?.phase).toBe('Succeeded'), PATIENCE_MS);
    expect(await release.denials()).toEqual([]);
  },
);
