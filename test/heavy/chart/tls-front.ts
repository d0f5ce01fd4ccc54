import { once } from 'node:events';
import { type AddressInfo, type Socket, connect } from 'node:net';
import { createServer } from 'node:tls';
import { generate } from 'selfsigned';

export const SERVER_NAME = 'temporal.test';

export interface Pair {
  cert: string;
  key: string;
}

export async function certificate(name: string, ca?: Pair): Promise<Pair> {
  const made = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    ca,
    extensions: ca
      ? [{ name: 'subjectAltName', altNames: [{ type: 2, value: name }] }]
      : [{ name: 'basicConstraints', cA: true }],
  });
  return { cert: made.cert, key: made.private };
}

/** The dev server has no TLS, so this ends TLS on loopback and passes the bytes on to it. */
export async function tlsFront(temporal: string, ca: Pair, { mutual }: { mutual: boolean }) {
  const [host, port] = temporal.split(':');
  const sockets = new Set<Socket>();
  const options = { ca: ca.cert, requestCert: mutual, ALPNProtocols: ['h2'] };
  const server = createServer({ ...(await certificate(SERVER_NAME, ca)), ...options }, (outer) => {
    const inner = connect(Number(port), host);
    for (const socket of [outer, inner]) {
      sockets.add(socket);
      socket.on('error', () => undefined).on('close', () => (outer.destroy(), inner.destroy()));
    }
    outer.pipe(inner).pipe(outer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
