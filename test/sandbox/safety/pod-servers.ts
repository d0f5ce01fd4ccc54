import { once } from 'node:events';
import { type IncomingHttpHeaders, type ServerResponse, createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { freePort } from '../../../sandbox/index.js';
import type { Cluster, Workload } from '../../harness/index.js';

export interface Call {
  pod: string;
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
  /** The image that the pod's container ran when the call came. */
  image?: string;
}

/** Stands in for the application: a server on the IP of each pod. Returns the calls as they come. */
export async function servePods(
  cluster: Cluster,
  workload: Workload,
  answer: (call: Call, response: ServerResponse) => unknown = (_, response) => response.end('ok'),
  port?: number,
): Promise<{ port: number; calls: Call[] }> {
  port ??= await freePort();
  const calls: Call[] = [];
  for (const { name: pod, ip } of await workload.identities()) {
    if (!ip?.startsWith('127.')) throw new Error(`${pod} has no loopback address.`);
    const server = createServer(async (request, response) => {
      const { method = '', url = '', headers } = request;
      const body = await text(request);
      await cluster.journal.catchUp();
      const image = cluster.journal.all({ pod, type: 'started' }).at(-1)?.image;
      const call = { pod, method, url, headers, body, image };
      calls.push(call);
      cluster.changes.notify();
      answer(call, response);
    });
    await once(server.listen(port, ip), 'listening');
    cluster.afterwards(() => server.close().closeAllConnections());
  }
  return { port, calls };
}
