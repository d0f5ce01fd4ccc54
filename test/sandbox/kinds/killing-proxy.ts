import type { Cluster } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';

/**
 * A worker that reaches the API server through a relay. Once that is armed, each write to a
 * matching path lands, and the worker is killed before it hears so. Another then starts.
 */
export async function killAfterWrites(cluster: Cluster, paths: RegExp) {
  const writes: string[] = [];
  let armed = false;
  let restarted = Promise.resolve();

  const worker = await startRelayedWorker(cluster, {
    onAnswer({ method, url = '' }, { statusCode }) {
      const resource = paths.exec(url)?.[1];
      if (!armed || !resource || method === 'GET' || statusCode! >= 300) return false;
      writes.push(`${method} ${resource}`);
      // The test's end may cut this short. Failing earlier, it shows as a run that never ends.
      restarted = restarted.then(() => worker.restart()).catch(() => undefined);
      return true;
    },
  });
  return { worker, writes, arm: () => void (armed = true) };
}
