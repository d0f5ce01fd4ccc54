import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import type { KubeObject } from '../../../core/objects/objects.js';
import { unless } from '../../../kube/errors.js';
import { Published, folder } from '../cli/published.js';
import { json } from '../cli/stayput.js';
import { expect, test } from '../../harness/index.js';
import {
  KINDS,
  addPolicy,
  annotated,
  chartOf,
  deployManaged,
  eventOf,
  expectNoWriteTo,
  guardedAs,
  manifestOf,
  setImage,
  sortedImages,
  startedFor,
} from './managing.js';

const OVERWRITE_EVERY_MS = 1000;

describe.concurrent('managed workloads and those who write them', () => {
  test('an operator that overwrites the whole object every second is not fought', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    await addPolicy(cluster, { steps: [1, 'pause'], maxUnavailable: 1 });
    const { metadata } = await cluster.create<KubeObject>('configmaps', {
      metadata: { name: 'cluster' },
    });
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'cluster', uid: metadata.uid };
    const operate = async (kind: (typeof KINDS)[number]) => {
      let image = 'app:1';
      const wanted = () =>
        manifestOf(kind, {
          image,
          metadata: { ownerReferences: [{ ...owner, controller: true }] },
        });
      const workload = await cluster.deploy(wanted());
      const stop = new AbortController();
      const overwriting = (async () => {
        for (; !stop.signal.aborted; await sleep(OVERWRITE_EVERY_MS)) {
          await unless([409], cluster.kube.replace(workload.path, wanted()));
        }
      })();
      cluster.afterwards(() => (stop.abort(), overwriting));
      await guardedAs(cluster, workload);
      const identities = await workload.identities();

      image = 'app:2';
      await workload.until(
        (now) => now.workload.spec.template.spec?.containers[0]?.image === image,
      );
      const run = await startedFor(workload, worker);
      const { notes } = await run.reaches('Waiting');
      expect(notes.join()).toContain('ConfigMap cluster controls it, and will see no deletion');
      expect(await sortedImages(workload)).toEqual(['app:1', 'app:1', 'app:2']);
      await run.advance();
      await run.reaches('Succeeded');
      stop.abort();
      await overwriting;
      await workload.keptPromises({ managed: true });
      expect(await workload.identities()).toEqual(identities);
      expectNoWriteTo(cluster, workload);
    };
    await Promise.all(KINDS.map(operate));
  });

  // To both, a workload has drifted if applying its manifest again would change it. Argo CD works
  // that out by a three-way merge, as kubectl does, and Flux by a server-side dry run.
  test('by the rules of Argo CD and Flux nothing drifts, at a canary or after a rollback', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const sync = async (kind: (typeof KINDS)[number], name: string, flags: string[]) => {
      const apply = async (image: string, ...more: string[]) => {
        const options = annotated({ steps: [1, 'pause'] });
        const stdin = JSON.stringify(manifestOf(kind, { name, image, replicas: 2, ...options }));
        const args = [
          'apply',
          '-n',
          cluster.namespace,
          '--validate=false',
          '-o',
          'json',
          '-f',
          '-',
        ];
        const { code, stdout, stderr } = await cluster.run(
          'kubectl',
          [...args, ...flags, ...more],
          { stdin },
        );
        expect(code, stderr).toBe(0);
        return JSON.parse(stdout);
      };
      await apply('app:1');
      const workload = await cluster.workload(kind, name);
      await guardedAs(cluster, workload);
      const compared = ({ metadata: { labels, annotations }, spec }) => ({
        labels,
        annotations,
        spec,
      });
      const expectNoDrift = async () =>
        expect(compared(await apply('app:2', '--dry-run=server'))).toEqual(
          compared(await workload.get()),
        );

      await apply('app:2');
      const run = await startedFor(workload, worker);
      await run.reaches('Waiting');
      await expectNoDrift();
      await run.abort();
      await run.reaches('RolledBack');
      await expectNoDrift();
    };
    await Promise.all([
      sync('StatefulSet', 'cache', ['--server-side']),
      sync('DaemonSet', 'agent', []),
      sync('Deployment', 'web', []),
      sync('Deployment', 'api', ['--server-side']),
    ]);
  });

  test('after puts the replicas before their primary, and names what is wrong', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const release = async () => {
      const chart = await chartOf(cluster, 'helm', 'db', [
        manifestOf('StatefulSet', {
          name: 'primary',
          replicas: 1,
          ...annotated({ after: ['replicas'] }),
        }),
        manifestOf('StatefulSet', {
          name: 'replicas',
          replicas: 2,
          ...annotated({ steps: [1, 'pause'] }),
        }),
      ]);
      await chart.upgrade('app:1').outcome;
      const [primary, replicas] = await Promise.all(
        ['primary', 'replicas'].map((name) => cluster.workload('StatefulSet', name)),
      );
      await Promise.all([guardedAs(cluster, primary), guardedAs(cluster, replicas)]);
      await chart.upgrade('app:2').outcome;
      const [second, first] = await Promise.all([
        startedFor(primary, worker),
        startedFor(replicas, worker),
      ]);
      await first.reaches('Waiting');
      await second.reaches(({ message }) =>
        message.includes('replicas, which must be updated first and is being rolled out'),
      );
      expect(primary.updatedPods()).toEqual([]);
      await first.advance();
      await second.reaches('Succeeded');
      const patched = cluster.journal.entries.filter(
        ({ restarts, pod }) => restarts?.length && /^(primary|replicas)-/.test(pod),
      );
      expect(patched.map(({ pod }) => pod)).toEqual(['replicas-1', 'replicas-0', 'primary-0']);

      await setImage(cluster, replicas, 'app:3');
      const aborted = await startedFor(replicas, worker);
      await aborted.reaches('Waiting');
      await aborted.abort();
      await aborted.reaches('RolledBack');
      await setImage(cluster, primary, 'app:3');
      const { message } = await (await startedFor(primary, worker)).reaches('Stalled');
      expect(message).toContain('replicas, which must be updated first and was rolled back');
    };
    const wrong = async () => {
      const small = (name: string, after: string) =>
        deployManaged(cluster, 'StatefulSet', { after: [after] }, { name, replicas: 1 });
      const [hen, , lone] = await Promise.all([
        small('hen', 'egg'),
        small('egg', 'sts/hen'),
        small('lone', 'nobody'),
      ]);
      await Promise.all([setImage(cluster, hen, 'app:2'), setImage(cluster, lone, 'app:2')]);
      await eventOf(cluster, 'RolloutRefused', 'makes a cycle: hen after egg after sts/hen');
      const { message } = await (await startedFor(lone, worker)).reaches('Stalled');
      expect(message).toContain('nobody, which must be updated first and does not exist');
    };
    await Promise.all([release(), wrong()]);
  });

  test('a command changes a managed workload, and an abort puts its template back', async ({
    cluster,
  }) => {
    const worker = await cluster.startWorker();
    const change = async (kind: (typeof KINDS)[number]) => {
      const workload = await deployManaged(cluster, kind);
      const identities = await workload.identities();
      const options = { steps: [1, 'pause'], maxUnavailable: 1 };
      const run = await workload.rollout({ images: { app: 'app:2' } }, options, { worker });
      await run.reaches('Waiting');
      await run.abort();
      await run.reaches('RolledBack');
      await workload.keptPromises({ managed: true, disruptions: 2, partition: 1 });
      expect(await sortedImages(workload)).toEqual(['app:1', 'app:1', 'app:1']);

      await workload.mark();
      const next = await workload.rollout(
        { images: { app: 'app:3' } },
        { maxUnavailable: 1 },
        { worker },
      );
      await next.reaches('Succeeded');
      await workload.keptPromises({ managed: true });
      expect(await workload.identities()).toEqual(identities);
    };
    await Promise.all(KINDS.map(change));
  });

  test.skipIf(!folder).for([
    ['redis', {}, 'InPlace'],
    [
      'redis-sentinel',
      {
        restartAnnotations: ['checksum/*'],
        restartInPlace: true,
        keepEmptyDirs: ['redis', 'sentinel'],
      },
      'InPlace',
    ],
    ['valkey', {}, 'Recreate'],
  ] as const)(
    'a release of the %s chart goes as its plan says',
    async ([chart, options, method], { cluster }) => {
      const worker = await cluster.startWorker();
      await addPolicy(cluster, options);
      const workloads = await new Published(`upgrades/${chart}.before.yaml`).deploy(cluster);
      for (const workload of workloads) await guardedAs(cluster, workload);
      const stdin = new Published(`upgrades/${chart}.after.yaml`).text;
      for (const workload of workloads) {
        const plan = await json(
          cluster,
          `plan ${workload.ref} -f - --task-queue ${worker.taskQueue}`,
          0,
          { stdin },
        );
        expect(plan.watched).toEqual({ source: 'RolloutPolicy all' });
        expect([...new Set(plan.pods.map((pod: { method: string }) => pod.method))]).toEqual([
          method,
        ]);
      }
      await new Published(`upgrades/${chart}.after.yaml`).replace(cluster);
      for (const workload of workloads) {
        const { pods } = await (await startedFor(workload, worker)).reaches('Succeeded');
        expect([...new Set(pods.map((pod) => pod.method))]).toEqual([method]);
        await workload.keptPromises();
        expectNoWriteTo(cluster, workload);
      }
    },
  );
});
