import { describe } from 'vitest';
import { expect, path, test } from '../../harness/index.js';
import { startsBy } from '../kinds/watching.js';
import { servePods } from '../safety/pod-servers.js';
import {
  KINDS,
  annotated,
  deployManaged,
  eventOf,
  guardedAs,
  isHeld,
  setImage,
  sortedImages,
  startedFor,
  verdictsOn,
} from './managing.js';

describe.concurrent("what a managed workload's own tools are told", () => {
  test('one replica that crashes never reads as rolled out', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const crashOne = async (kind: (typeof KINDS)[number]) => {
      const podSpec = { nodeSelector: { 'kubernetes.io/hostname': 'n1' } };
      // It passes its probe before it crashes, so for a moment its status would say all is well.
      const knobs = { stop: 500, flakyAfter: 300 };
      const workload = await deployManaged(
        cluster,
        kind,
        { maxUnavailable: 1, minReady: '3s' },
        { replicas: 1, podSpec, knobs },
      );
      const identities = await workload.identities();
      await setImage(cluster, workload, 'app:2-flaky');
      const status = cluster.run('kubectl', [
        'rollout',
        'status',
        workload.ref,
        '-n',
        cluster.namespace,
      ]);
      await (await startedFor(workload, worker)).reaches('Stalled');
      // Only a Deployment's status can say that a rollout has failed.
      if (kind !== 'Deployment') status.kill('SIGKILL');
      expect((await status).code).toBe(kind === 'Deployment' ? 1 : null);
      expect(
        workload
          .evidence()
          .samples.filter((each) => each.readsAsFinished && each.image !== 'app:1'),
      ).toEqual([]);

      await cluster.kubectl('rollout', 'undo', workload.ref);
      await cluster.kubectl('rollout', 'status', workload.ref);
      await workload.keptPromises({ managed: true, disruptions: 2 });
      expect(await workload.images()).toEqual(['app:1']);
      expect((await workload.attach({ worker }).memo()).change).toBe('app app:2-flaky → app:1');
      expect(await workload.identities()).toEqual(identities);
    };
    await Promise.all(KINDS.map(crashOne));
  });

  test('a last afterReady hook that fails keeps them waiting', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const failLast = async (kind: (typeof KINDS)[number]) => {
      const workload = await deployManaged(cluster, kind);
      const passed = new Set<string>();
      let failing = true;
      const { port } = await servePods(cluster, workload, ({ pod }, response) => {
        if (passed.size < 2 || !failing) passed.add(pod);
        response.writeHead(passed.has(pod) ? 200 : 500).end();
      });
      const hooks = { afterReady: [{ http: { port, path: '/' }, retries: 0 }] };
      await workload.patch(annotated({ maxUnavailable: 1, hooks }));
      await setImage(cluster, workload, 'app:2');
      const status = cluster.run('kubectl', [
        'rollout',
        'status',
        workload.ref,
        '-n',
        cluster.namespace,
      ]);
      let ended = false;
      void status.then(() => (ended = true));
      const run = await startedFor(workload, worker);
      await run.reaches('Stalled');
      expect(await sortedImages(workload)).toEqual(['app:2', 'app:2', 'app:2']);
      expect(await verdictsOn(workload)).toEqual([false, false]);
      if (kind === 'Deployment') expect((await status).code).toBe(1);
      else expect(ended).toBe(false);

      failing = false;
      await run.advance();
      await run.reaches('Succeeded');
      if (kind === 'Deployment') await workload.ready();
      else expect((await status).code).toBe(0);
      await workload.keptPromises({ managed: true });
    };
    await Promise.all(KINDS.map(failLast));
  });

  test('with no worker a change waits, and scaling out and lost pods do not', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const workloads = await Promise.all(
      KINDS.map((kind) => deployManaged(cluster, kind, { maxUnavailable: 1 })),
    );
    await worker.kill();
    const [cache, agent, web] = workloads;
    await Promise.all([
      cache.scale(4),
      web.scale(2),
      agent.deletePod((await agent.pods())[0].metadata.name),
    ]);
    for (const workload of workloads) {
      await workload.ready();
      await workload.mark();
      await setImage(cluster, workload, 'app:2');
      const name = `stayput-guard-${workload.ref.replace('/', '-')}`;
      const lift = `kubectl delete rolebinding ${name} -n ${cluster.namespace}`;
      const denial = await eventOf(
        cluster,
        workload === web ? 'ReplicaSetCreateError' : 'FailedDelete',
        lift,
      );
      expect(denial.type).toBe('Warning');
      const see = `kubectl get stay ${workload.ref.replace('/', '-')} -n ${cluster.namespace}`;
      expect(denial.message).toMatch(
        new RegExp(`a rollout or a scale-in is under way.*${see}.*${lift}`),
      );
      expect(workload.updatedPods()).toEqual([]);
    }
    await worker.start();
    for (const workload of workloads) {
      const { recreated } = await (await startedFor(workload, worker)).reaches('Succeeded');
      expect(recreated).toBe(0);
      await workload.keptPromises({ managed: true });
    }

    await Promise.all([cache.scale(1), web.scale(0)]);
    await Promise.all([cache.ready(), guardedAs(cluster, web, 'NoReplicas')]);
    await setImage(cluster, web, 'app:3');
    await web.scale(2);
    await web.ready();
    await guardedAs(cluster, web);
    expect(await web.images()).toEqual(['app:3', 'app:3']);
  });

  test('a second change supersedes the first run, and is itself rolled out', async ({
    cluster,
  }) => {
    await cluster.grant('createPods');
    const worker = await cluster.startWorker();
    const cache = await deployManaged(
      cluster,
      'StatefulSet',
      { prePull: true, steps: [1, 'pause'] },
      { replicas: 2 },
    );
    await setImage(cluster, cache, 'app:2');
    await (await startedFor(cache, worker)).reaches('Waiting');
    await setImage(cluster, cache, 'app:3');
    await (await startedFor(cache, worker)).reaches('Waiting');
    expect(await cache.images()).toEqual(['app:1', 'app:3']);
    expect(startsBy(worker)).toBe(2);

    // A fix that arrives together with an abort is not taken for the template that failed.
    await worker.kill();
    await cache.attach({ worker }).abort();
    await setImage(cluster, cache, 'app:4');
    await worker.start();
    await (await startedFor(cache, worker)).reaches('Waiting');
    expect(await cache.images()).toEqual(['app:1', 'app:4']);
  });

  test('with no webhook, a pod that returns on the rejected template is put back, or reported', async ({
    cluster,
  }) => {
    await cluster.without('webhook');
    const worker = await cluster.startWorker();
    const contain = async (kind: (typeof KINDS)[number]) => {
      const workload = await deployManaged(
        cluster,
        kind,
        { maxUnavailable: 1, onFailure: 'Rollback' },
        { policy: 'Parallel' },
      );
      await setImage(cluster, workload, 'app:2-crash');
      const { message } = await (await startedFor(workload, worker)).reaches('RolledBack');
      expect(message).toContain('revert or correct that at its source');
      expect(await verdictsOn(workload)).toEqual([false, false]);

      const [lost] = await workload.pods();
      await workload.deletePod(lost.metadata.name);
      const isGood = (count: number) =>
        workload.until(
          ({ pods }) =>
            pods.length === count &&
            pods.every(
              ({ metadata, spec, status }) =>
                metadata.uid !== lost.metadata.uid &&
                spec.containers[0].image === 'app:1' &&
                status?.containerStatuses?.[0]?.ready,
            ),
        );
      await isGood(3);
      if (kind !== 'DaemonSet') {
        await workload.scale(4);
        await isGood(4);
      }
      await setImage(cluster, workload, 'app:1');
      await cluster.kubectl('rollout', 'status', workload.ref);
      await (await startedFor(workload, worker)).reaches('Succeeded');
      expect(await isHeld(cluster, workload)).toBe(false);
    };
    const report = async () => {
      const workload = await deployManaged(
        cluster,
        'StatefulSet',
        { steps: [0, 'pause'] },
        { name: 'db' },
      );
      await cluster.kubectl('set', 'env', workload.ref, 'MODE=new');
      const run = await startedFor(workload, worker);
      await run.reaches('Waiting');
      await run.abort();
      await run.reaches('RolledBack');
      await cluster.kube.delete(path('pods', cluster.namespace, 'db-2'));
      await eventOf(
        cluster,
        'RolledBackTemplateRuns',
        'db-2 came back on the template that was rolled back',
      );
    };
    await Promise.all([...KINDS.map(contain), report()]);
  });
});
