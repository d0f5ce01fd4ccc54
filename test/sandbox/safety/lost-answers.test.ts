import type { IncomingMessage } from 'node:http';
import { ofApp } from '../data/changes.js';
import { type Cluster, expect, statefulSet, test } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';
import { protect } from './disruption-budget.js';

/** Its connection breaks once the API server has made the `nth` write that matches. */
async function workerThatLoses(cluster: Cluster, write: RegExp, nth: number) {
  const matches = ({ method, url }: IncomingMessage) => write.test(`${method} ${url}`);
  const seen = { made: 0, releases: 0 };
  const worker = await startRelayedWorker(cluster, {
    onRequest(asked) {
      if (!/poddisruptionbudgets\/quorum\/status/.test(asked.url ?? '')) return false;
      // Reading starts only when the relay pipes the request on, so this takes nothing from it.
      asked.pause().on('data', (body) => (seen.releases += Number(`${body}`.includes(':null'))));
      return false;
    },
    onAnswer(asked, answer) {
      if (!matches(asked) || answer.statusCode! >= 300 || ++seen.made !== nth) return false;
      asked.socket.destroy();
      return true;
    },
  });
  return { worker, seen };
}

const resizePolicy = [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }];
const memory = (amount: string) => ({ resources: { requests: { memory: amount } } });

// The first patch of a pod is its fencing token.
for (const [what, change, write, nth] of [
  ['a patch', { images: { app: 'cache:2' } }, /^PATCH .*pods\/cache-1\?/, 2],
  ["a resize's record", ofApp(memory('128Mi')), /^PATCH .*pods\/cache-1\?/, 2],
  ['a resize', ofApp(memory('128Mi')), /^PATCH .*pods\/cache-1\/resize/, 1],
  ['a reservation', { images: { app: 'cache:2' } }, /^PATCH .*quorum\/status/, 1],
] as const) {
  test.concurrent(
    `a pod keeps its place in the disruption budget when the answer to ${what} is lost`,
    async ({ cluster }) => {
      const app = { ...memory('64Mi'), resizePolicy };
      const [cache, { worker, seen }] = await Promise.all([
        cluster.deploy(statefulSet({ replicas: 2, probe: false, app })),
        workerThatLoses(cluster, write, nth),
      ]);
      await protect(cluster, { maxUnavailable: 1 }, 1);
      const stop = await cluster.nodes.hold('stop', 'cache:1');
      const rollout = await cache.rollout(change, {}, { worker });
      await stop.reached();
      // The run waits only once the activity that made the write has ended.
      await rollout.reaches(({ message }) => /waiting for cache-1/i.test(message));
      expect(seen.made).toBeGreaterThanOrEqual(nth);
      expect(seen.releases).toBe(0);
      await expect(cache.evictPod('cache-0')).rejects.toMatchObject({ code: 429 });
      await stop.release();
      expect(await rollout.reaches('Succeeded')).toMatchObject({ inPlace: 2 });
      await cache.keptPromises();
    },
  );
}
