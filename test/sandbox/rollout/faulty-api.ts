import type { Cluster } from '../../harness/index.js';
import { startRelayedWorker } from '../../harness/relayed-worker.js';

/** A worker that reaches the API server through a relay, which can answer requests in its place. */
export async function faultyWorker(cluster: Cluster) {
  let fault: { requests: RegExp; code: number; met(): void } | undefined;

  const worker = await startRelayedWorker(cluster, {
    onRequest({ method, url = '' }, response) {
      if (!fault?.requests.test(`${method} ${url}`)) return false;
      response.writeHead(fault.code).end('{"message":"a fault"}');
      fault.met();
      return true;
    },
  });
  return {
    worker,
    /** Answers every `METHOD url` that matches with this code. Resolves at the first. */
    answer: (requests: RegExp, code: number) =>
      new Promise<void>((met) => (fault = { requests, code, met })),
    heal: () => void (fault = undefined),
  };
}
