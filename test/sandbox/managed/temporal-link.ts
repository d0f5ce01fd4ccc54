import { once } from 'node:events';
import { type AddressInfo, type Socket, connect, createServer } from 'node:net';
import type { Cluster } from '../../harness/index.js';

/** A way to the sandbox's Temporal that one test can cut, without other tests noticing. */
export async function linkToTemporal(cluster: Cluster) {
  const [host, port] = cluster.sandbox.temporalAddress.split(':');
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = createServer((worker) => {
    if (isCut) return void worker.destroy();
    const temporal = connect(Number(port), host);
    for (const socket of [worker, temporal]) {
      sockets.add(socket);
      socket.on('error', () => undefined);
      socket.on('close', () => [worker, temporal].forEach((each) => each.destroy()));
    }
    worker.pipe(temporal).pipe(worker);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    isCut = true;
    sockets.forEach((socket) => socket.destroy());
  };
  cluster.afterwards(() => {
    cut();
    server.close();
  });
  return {
    env: { TEMPORAL_ADDRESS: `127.0.0.1:${(server.address() as AddressInfo).port}` },
    cut,
    mend: () => (isCut = false),
  };
}
