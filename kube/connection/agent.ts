import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { NoCredentials } from '../errors.js';
import type { Context } from './kubeconfig-file.js';

/** As PEM. */
export interface Certificates {
  ca?: string;
  cert?: string;
  key?: string;
}

/** Keeps connections open. @kubernetes/client-node makes a new one, with TLS, for each request. */
export async function createAgent(
  cluster: Context['cluster'],
  certificates: Certificates,
  proxyUrl: string | undefined,
): Promise<http.Agent> {
  const servername = cluster['tls-server-name'] || undefined;
  const rejectUnauthorized = !cluster['insecure-skip-tls-verify'];
  // Made once, or each new connection would parse the certificates again.
  const secureContext = parseCertificates(certificates);
  if (proxyUrl) {
    const tls = { ...certificates, servername, rejectUnauthorized };
    return createProxyAgent(cluster.server, proxyUrl, tls);
  }
  if (new URL(cluster.server).protocol === 'http:') return new http.Agent({ keepAlive: true });
  return new https.Agent({ keepAlive: true, secureContext, servername, rejectUnauthorized });
}

function parseCertificates(certificates: Certificates): ReturnType<typeof createSecureContext> {
  try {
    return createSecureContext(certificates);
  } catch (error) {
    const why = (error as Error).message;
    throw new NoCredentials(
      `The client certificate for Kubernetes, or its key, is invalid: ${why}`,
    );
  }
}

async function createProxyAgent(
  server: string,
  proxyUrl: string,
  options: https.RequestOptions,
): Promise<http.Agent> {
  // Loaded only for a proxy, since it takes 0.7 s.
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  const cluster = { name: 'cluster', server, proxyUrl, skipTLSVerify: false };
  config.loadFromClusterAndUser(cluster, { name: 'user' });
  await config.applyToHTTPSOptions(options);
  return Object.assign(options.agent as http.Agent, { keepAlive: true });
}
