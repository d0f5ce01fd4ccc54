import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { type Server, createServer } from 'node:tls';
import { Refusal } from '../core/api/refusal.js';
import { forward } from './forward.js';

export interface ProxyOptions {
  certDir: string;
  port: number;
  host?: string;
  /** Temporal's address, as HOST:PORT. */
  address?: string;
}

/**
 * Temporal's development server has neither TLS nor users, so it listens on its pod's loopback.
 * This passes on the connections of clients whose certificate the chart's authority has signed.
 */
export async function serveTemporalProxy(options: ProxyOptions): Promise<Server> {
  const { certDir, port, host = '127.0.0.1', address = '127.0.0.1:7233' } = options;
  const [, upstreamHost, upstreamPort] = /^(.+):(\d{1,5})$/.exec(address) ?? [];
  if (!upstreamPort) throw new Refusal('--address must be HOST:PORT.');
  try {
    const [ca, cert, key] = await Promise.all(
      ['ca.crt', 'tls.crt', 'tls.key'].map((name) => readFile(join(certDir, name), 'utf8')),
    );
    // With no authority of its own, Node would trust every public one.
    if (!ca?.includes('CERTIFICATE')) throw new Error('ca.crt has no certificate');
    const tls = {
      ca,
      cert,
      key,
      requestCert: true,
      rejectUnauthorized: true,
      ALPNProtocols: ['h2'],
    };
    const server = createServer({ ...tls, keepAlive: true }, (client) => {
      forward(client, connect({ host: upstreamHost, port: Number(upstreamPort) }));
    });
    await once(server.listen(port, host), 'listening');
    return server;
  } catch (error) {
    throw new Refusal(`Cannot serve Temporal on ${host}:${port}: ${(error as Error).message}`);
  }
}
