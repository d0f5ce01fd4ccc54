import { randomUUID } from 'node:crypto';
import { describe } from 'vitest';
import { type Cluster, type Run, expect, statefulSet, test } from '../../harness/index.js';

const fresh = { pods: ['cache-0'], volumes: 'fresh', deleteClaims: ['data-cache-0'] };

async function resetToStart({ temporal }: Cluster, run: Run): Promise<void> {
  const { events } = await run.history();
  await temporal.workflowService.resetWorkflowExecution({
    namespace: temporal.options.namespace,
    workflowExecution: { workflowId: run.handle.workflowId },
    workflowTaskFinishEventId: events?.find((event) => event.workflowTaskCompletedEventAttributes)
      ?.eventId,
    requestId: randomUUID(),
  });
}

describe.concurrent('consent is to the pods and claims that were there', () => {
  test('a replace that is reset to its start deletes and replaces nothing more', async ({
    cluster,
  }) => {
    await cluster.grant('deleteClaims');
    const cache = await cluster.deploy(statefulSet({ replicas: 1, claims: ['data'] }));
    const run = await cache.start('replace', fresh);
    await run.reaches('Succeeded');
    const after = [await cache.identities(), await cache.claims()];
    await resetToStart(cluster, run);
    await cache.attach().reaches('Succeeded');
    expect([await cache.identities(), await cache.claims()]).toEqual(after);
  });

  test('a UID that is no longer the claim or the pod of that name is refused', async ({
    cluster,
  }) => {
    await cluster.grant('deleteClaims');
    const cache = await cluster.deploy(statefulSet({ replicas: 1, claims: ['data'] }));
    const [claim] = await cache.claims();
    const stale = await cache.start('replace', { ...fresh, claimUids: { [claim.name]: 'old' } });
    expect(await stale.result()).toMatchObject({
      phase: 'Refused',
      unconfirmedClaims: [claim.name],
      claimUids: { [claim.name]: claim.uid },
    });
    const gone = await cache.start('replace', { ...fresh, podUids: { 'cache-0': 'old' } });
    expect((await gone.reaches('Refused')).message).toContain('has been replaced since');
    expect(await cache.claims()).toEqual([claim]);
  });

  test.for(['Delete', 'Retain'])(
    'a scale-in that is reset spares what a later scale-out made (whenScaled: %s)',
    async (whenScaled, { cluster }) => {
      const spec = { persistentVolumeClaimRetentionPolicy: { whenScaled } };
      const cache = await cluster.deploy(statefulSet({ replicas: 2, claims: ['data'], spec }));
      const claims = await cluster.watch('persistentvolumeclaims');
      const id = `${cache.workflowId()}/scale`;
      const request = { target: cache.target, replicas: 1, deleteClaims: ['data-cache-1'] };
      const run = await cluster.start('scale', id, request);
      await run.reaches('Succeeded');
      await cluster.until(() => claims.items.size === (whenScaled === 'Delete' ? 1 : 2));
      await cache.scale(2);
      await cache.ready();
      const after = [await cache.identities(), await cache.claims()];
      await resetToStart(cluster, run);
      await expect(cluster.temporal.workflow.getHandle(id).result()).rejects.toThrow();
      expect([await cache.identities(), await cache.claims()]).toEqual(after);
    },
  );
});
