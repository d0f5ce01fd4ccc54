import { json } from 'node:stream/consumers';
import { KEYS } from '../../../core/api/keys.js';
import { preconditionOf } from '../../../core/holders/precondition.js';
import { expect, statefulSet, test } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';

test('a hold that is still on its way cannot be written after an abort', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const before = await cache.get();
  let late: object | undefined;
  const worker = await startRelayedWorker(cluster, {
    onRequest(asked, response) {
      const isJsonPatch = asked.headers['content-type'] === 'application/json-patch+json';
      if (!isJsonPatch || asked.url?.includes('dryRun')) return false;
      void json(asked).then((body) => {
        late = body as object;
        response.writeHead(503).end();
        cluster.changes.notify();
      });
      return true;
    },
  });
  const run = await cache.rollout({ images: { app: 'cache:2' } }, {}, { worker });
  await cluster.until(() => late);
  await run.abort();
  expect((await run.reaches('RolledBack')).message).toContain('nothing was changed');

  await expect(cluster.kube.patch(cache.path, late!, { as: 'json' })).rejects.toMatchObject({
    code: 409,
  });
  // After a conflict the activity reads the workload again, and must not take it for unchanged.
  const after = await cache.get();
  expect(preconditionOf({ workload: after })).not.toBe(preconditionOf({ workload: before }));
  expect(after.spec).toEqual(before.spec);
});

test('a hold that loses its answer and then its annotation keeps the own strategy', async ({
  cluster,
}) => {
  const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
  const { updateStrategy } = (await cache.get()).spec;
  let cutOff: (() => void) | undefined;
  const worker = await startRelayedWorker(cluster, {
    onAnswer(asked) {
      const isJsonPatch = asked.headers['content-type'] === 'application/json-patch+json';
      if (cutOff || !isJsonPatch || asked.url?.includes('dryRun')) return false;
      cutOff = () => asked.socket.destroy();
      cluster.changes.notify();
      return true;
    },
  });
  const run = await cache.rollout({ images: { app: 'cache:2' } }, {}, { worker });
  await cluster.until(() => cutOff);
  await cache.patch({ metadata: { annotations: { [KEYS.hold]: null } } });
  cutOff!();

  expect((await run.reaches('Stalled')).message).toContain('removed the annotation');
  await run.advance();
  await run.reaches('Succeeded');
  expect((await cache.get()).spec.updateStrategy).toEqual(updateStrategy);
});
