import { describe } from 'vitest';
import { type Cluster, type Workload, expect, test } from '../../harness/index.js';
import { isReady } from '../../harness/observer/workloads.js';
import { deployManaged, manifestOf, startedFor } from './managing.js';

const env = { MODE: 'old' };

/** A change that no running pod can be given. */
function release(workload: Workload, image = 'app:2') {
  const containers = [{ name: 'app', image, env: [{ name: 'MODE', value: 'new' }] }];
  return workload.patch({ spec: { template: { spec: { containers } } } });
}

/** By ordinal, or by node for a DaemonSet. */
async function modesOf(workload: Workload) {
  const pods = await workload.pods();
  return Object.fromEntries(
    pods.map(({ spec }) => [spec.hostname ?? spec.nodeName, spec.containers[0]?.env?.[0]?.value]),
  );
}

async function loseEveryPod(workload: Workload): Promise<void> {
  const lost = await workload.pods();
  await Promise.all(lost.map(({ metadata }) => workload.deletePod(metadata.name)));
  await untilReplaced(
    workload,
    lost.map(({ metadata }) => metadata.uid),
  );
}

function untilReplaced(workload: Workload, uids: string[]) {
  return workload.until(
    ({ pods }) =>
      pods.length === 3 && pods.every((pod) => !uids.includes(pod.metadata.uid) && isReady(pod)),
  );
}

const added = (cluster: Cluster) => cluster.journal.all({ type: 'added' }).length;

describe.for(['StatefulSet', 'DaemonSet'] as const)('a lost pod of a managed %s', (kind) => {
  test.concurrent('returns on its own side of the step', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const app = await deployManaged(cluster, kind, { steps: [1, 'pause'] }, { env });
    await release(app);
    const run = await startedFor(app, worker);
    await run.reaches('Waiting');
    const atCanary = await modesOf(app);
    expect(Object.values(atCanary).sort()).toEqual(['new', 'old', 'old']);

    await loseEveryPod(app);
    expect(await modesOf(app)).toEqual(atCanary);
    // Three at first, the canary, and the three that were lost: none was created twice.
    expect(added(cluster)).toBe(7);
    await run.advance();
    await run.reaches('Succeeded');
    expect(Object.values(await modesOf(app))).toEqual(['new', 'new', 'new']);
  });

  test.concurrent(
    'gets the last good template in a rollback, and after it',
    async ({ cluster }) => {
      const worker = await cluster.startWorker();
      const app = await deployManaged(cluster, kind, { onFailure: 'Rollback' }, { env });
      await release(app, 'app:2-crash');
      await (await startedFor(app, worker)).reaches('RolledBack');
      expect(Object.values(await modesOf(app))).toEqual(['old', 'old', 'old']);

      const crashes = cluster.journal.all({ type: 'crashed' }).length;
      await loseEveryPod(app);
      expect(Object.values(await modesOf(app))).toEqual(['old', 'old', 'old']);
      expect(cluster.journal.all({ type: 'crashed' })).toHaveLength(crashes);
    },
  );
});

test.concurrent(
  'outside the windows a lost pod gets the last good template',
  async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const day = new Date(Date.now() + 3 * 86_400_000).toLocaleDateString('en', {
      weekday: 'short',
      timeZone: 'UTC',
    });
    const windows = [{ days: [day], from: '00:00', to: '01:00' }];
    const app = await deployManaged(cluster, 'StatefulSet', { windows }, { env });
    await release(app);
    await (await startedFor(app, worker)).reaches('Waiting');
    await loseEveryPod(app);
    expect(Object.values(await modesOf(app))).toEqual(['old', 'old', 'old']);
  },
);

test.concurrent(
  "a command's step holds through a scaling to zero and back",
  async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const app = await cluster.deploy(manifestOf('StatefulSet'));
    const run = await app.rollout(
      { images: { app: 'app:2' } },
      { steps: [1, 'pause'] },
      { worker },
    );
    await run.reaches('Waiting');
    await app.scale(0);
    await app.until(({ pods }) => pods.length === 0);
    await app.scale(3);
    await untilReplaced(app, []);
    expect(await app.images()).toEqual(['app:1', 'app:1', 'app:2']);
  },
);

test.concurrent(
  'plan says when the webhook is missing, and what that means',
  async ({ cluster, expect }) => {
    const worker = await cluster.startWorker();
    const app = await deployManaged(cluster, 'StatefulSet');
    const plan = async () =>
      (
        await cluster.stayput([
          'plan',
          app.ref,
          '--image',
          'app=app:2',
          '--task-queue',
          worker.taskQueue,
        ])
      ).stdout.replace(/\s+/g, ' ');
    expect(await plan()).not.toContain('webhook');
    await cluster.without('webhook');
    await expect.poll(plan, { timeout: 30_000 }).toContain('a lost pod starts on the new template');
  },
);
