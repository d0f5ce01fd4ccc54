import { describe, vi } from 'vitest';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { newEnv } from '../data/changes.js';
import { PATIENTLY, evictionOf, evictionPath, managedMembers } from '../data/managed-members.js';
import { annotated, guardedAs } from '../managed/managing.js';
import { editorIn, userWith } from '../steering/users.js';

const LEVELS = '/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations';
const LEVEL = `${LEVELS}/workload-low`;

/** Service accounts then make one request at a time, as they do behind a list that needs every seat. */
async function leaveOneSeat(cluster: Cluster) {
  const { kube } = cluster;
  const set = (isDefault: boolean, limited: object) =>
    kube.patch(LEVEL, {
      metadata: { annotations: { 'apf.kubernetes.io/autoupdate-spec': `${isDefault}` } },
      spec: { limited },
    });
  const { limited } = (await kube.get(LEVEL)).spec;
  // One share comes to one of the 600 seats only if there are more shares than seats.
  const idle = { nominalConcurrencyShares: 500, limitResponse: { type: 'Reject' } };
  await kube.create(LEVELS, {
    metadata: { name: 'idle' },
    spec: { type: 'Limited', limited: idle },
  });
  cluster.afterwards(() => kube.delete(`${LEVELS}/idle`));
  await set(false, { nominalConcurrencyShares: 1, lendablePercent: 0, borrowingLimitPercent: 0 });
  cluster.afterwards(() => set(true, { ...limited, borrowingLimitPercent: null }));
  const hasOne = /^apiserver_flowcontrol_current_limit_seats{priority_level="workload-low"} 1$/m;
  await vi.waitUntil(
    async () => hasOne.test(await cluster.kubectl('get', '--raw', '/metrics')),
    PATIENTLY,
  );
}

describe('while the request under review has the only seat, the webhook still', () => {
  test('pins the pod of a worker’s dry run', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    await leaveOneSeat(cluster);
    const rollout = await cache.rollout(newEnv(), { pin: 'Required' });
    expect(await rollout.reaches('Succeeded')).toMatchObject({ recreated: 1 });
  });

  test('answers an autoscaler’s eviction', async ({ cluster }) => {
    await managedMembers(cluster);
    await cluster.kubectl('create', 'role', 'evict', '--verb=create', '--resource=pods/eviction');
    const autoscaler = await userWith(cluster, 'autoscaler', ['--role=evict']);
    await autoscaler.comesToMay('create', 'pods', '--subresource=eviction');
    await leaveOneSeat(cluster);
    const { stderr } = await autoscaler.kubectl(
      ['create', '--raw', evictionPath(cluster, 'cache-0'), '-f-'],
      JSON.stringify(evictionOf('cache-0')),
    );
    expect(stderr).toContain('The eviction of cache-0 waits for it to hand over');
  });

  test('lets a pipeline ask for a larger volume', async ({ cluster }) => {
    await cluster.startWorker();
    const cache = await cluster.deploy(statefulSet({ claims: ['data'], ...annotated({}) }));
    await guardedAs(cluster, cache);
    const pipeline = await editorIn(cluster);
    await leaveOneSeat(cluster);
    const size = '/spec/volumeClaimTemplates/0/spec/resources/requests/storage';
    const patch = JSON.stringify([{ op: 'replace', path: size, value: '2Gi' }]);
    expect(
      await pipeline.kubectl(['patch', 'sts/cache', '--type=json', '-p', patch]),
    ).toMatchObject({ code: 0, stderr: expect.stringContaining('A rollout applies') });
  });
});
