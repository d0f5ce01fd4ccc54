import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { Connection } from '../../kube/connection/connection.js';
import type { Cluster } from '../harness/index.js';
import { writeKubeconfigFor } from '../harness/kubeconfig.js';

/** A worker that reaches the API server through a relay, which can answer requests in its place. */
export async function faultyWorker(cluster: Cluster) {
  const upstream = new Connection(cluster.sandbox.workerKubeconfig);
  const { agent, headers: identity } = await upstream.credentials();
  let fault: { requests: RegExp; code: number; met(): void } | undefined;

  const relay = createServer((asked, response) => {
    const { method, url = '' } = asked;
    if (fault?.requests.test(`${method} ${url}`)) {
      asked.resume();
      response.writeHead(fault.code).end('{"message":"a fault"}');
      return fault.met();
    }
    const headers = { ...asked.headers, ...identity };
    const forwarded = request(upstream.server + url, { method, headers, agent }, (answer) => {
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
  return {
    worker: await cluster.startWorker(['--no-watch'], { KUBECONFIG: kubeconfig }),
    /** Answers every `METHOD url` that matches with this code. Resolves at the first. */
    answer: (requests: RegExp, code: number) =>
      new Promise<void>((met) => (fault = { requests, code, met })),
    heal: () => void (fault = undefined),
  };
}
