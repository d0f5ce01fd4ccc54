import { once } from 'node:events';
import { type IncomingMessage, type ServerResponse, createServer } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { Connection } from '../../kube/connection/connection.js';
import type { Cluster } from './cluster.js';
import { writeKubeconfigFor } from './kubeconfig.js';

/** Each returns true if it has dealt with the message, which is then not passed on. */
interface Interceptors {
  onRequest?(asked: IncomingMessage, response: ServerResponse): boolean;
  onAnswer?(asked: IncomingMessage, answer: IncomingMessage): boolean;
  /** Each part of the answer's body is passed on, in order, once its promise has resolved. */
  holdBack?(asked: IncomingMessage, part: Buffer): Promise<unknown> | undefined;
}

/** Starts a worker that reaches the API server through a relay on loopback. */
export async function startRelayedWorker(
  cluster: Cluster,
  interceptors: Interceptors,
  args = ['--no-watch'],
) {
  return cluster.startWorker(args, { KUBECONFIG: await startRelay(cluster, interceptors) });
}

/** Returns a kubeconfig with a worker's rights. */
export async function startRelay(
  cluster: Cluster,
  { onRequest, onAnswer, holdBack }: Interceptors,
) {
  const upstream = new Connection(cluster.sandbox.workerKubeconfig);
  const { agent, headers: identity } = await upstream.credentials();

  const relay = createServer((asked, response) => {
    if (onRequest?.(asked, response)) return void asked.resume();
    const { method, url = '' } = asked;
    const headers = { ...asked.headers, ...identity };
    const forwarded = request(upstream.server + url, { method, headers, agent }, (answer) => {
      if (onAnswer?.(asked, answer)) return void answer.resume();
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      if (!holdBack) return void answer.pipe(response);
      let passed: Promise<unknown> = Promise.resolve();
      answer.on('data', (part) => {
        passed = Promise.all([passed, holdBack(asked, part)]).then(() => response.write(part));
      });
      answer.on('end', () => passed.then(() => response.end()));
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
  return kubeconfig;
}
