import { once } from 'node:events';
import { type ServerResponse, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Notification } from '../../../core/api/notification.js';
import type { Cluster } from '../../harness/index.js';

export const SECRET = 'T0P-s3cret';
type Posted = Notification & { text: string; link: string };

/** `answer` gives the status for each post, or undefined to leave it open. */
export async function startReceiver(cluster: Cluster) {
  const receiver = {
    url: '',
    attempts: [] as Posted[],
    delivered: [] as Posted[],
    answer: (): number | undefined => 200,
  };
  const receive = (posted: Posted, response: ServerResponse, path?: string) => {
    const status = path === `/hooks/${SECRET}?key=${SECRET}` ? receiver.answer() : 404;
    receiver.attempts.push(posted);
    if (status === 200) receiver.delivered.push(posted);
    if (status) response.writeHead(status).end(`no such hook: ${path}`);
    cluster.changes.notify();
  };
  const server = createServer(async (request, response) =>
    receive(JSON.parse(await text(request)), response, request.url),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cluster.afterwards(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  receiver.url = `http://127.0.0.1:${port}/hooks/${SECRET}?key=${SECRET}`;
  return receiver;
}
