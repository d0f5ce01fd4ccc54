import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { Connection } from '../../kube/connection/connection.js';
import type { Cluster } from '../harness/index.js';
import { writeKubeconfigFor } from '../harness/kubeconfig.js';

/**
 * A worker that reaches the API server through a relay. Once that is armed, each write to a
 * matching path lands, and the worker is killed before it hears so. Another then starts.
 */
export async function killAfterWrites(cluster: Cluster, paths: RegExp) {
  const upstream = new Connection(cluster.sandbox.workerKubeconfig);
  const { agent, headers: identity } = await upstream.credentials();
  const writes: string[] = [];
  let armed = false;
  let restarted = Promise.resolve();

  const relay = createServer((asked, response) => {
    const { method, url = '' } = asked;
    const headers = { ...asked.headers, ...identity };
    const forwarded = request(upstream.server + url, { method, headers, agent }, (answer) => {
      const resource = paths.exec(url)?.[1];
      if (armed && resource && method !== 'GET' && answer.statusCode! < 300) {
        writes.push(`${method} ${resource}`);
        answer.resume();
        // The test's end may cut this short. Failing earlier, it shows as a run that never ends.
        restarted = restarted.then(() => worker.restart()).catch(() => undefined);
        return;
      }
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    asked.pipe(forwarded).on('error', () => response.destroy());
    response.on('close', () => response.writableEnded || forwarded.destroy());
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  cluster.afterwards(() => {
    relay.close().closeAllConnections();
    upstream.close();
  });

  const kubeconfig = join(cluster.sandbox.dir, `${cluster.namespace}.kubeconfig`);
  await writeKubeconfigFor(relay, kubeconfig);
  const worker = await cluster.startWorker(['--no-watch'], { KUBECONFIG: kubeconfig });
  return { worker, writes, arm: () => void (armed = true) };
}
