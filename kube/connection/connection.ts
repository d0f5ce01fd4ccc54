import type http from 'node:http';
import { type Certificates, createAgent } from './agent.js';
import { Authenticator } from './authenticator.js';
import { type Headers, impersonationHeaders } from './impersonation.js';
import type { Context } from './kubeconfig-file.js';
import { hasCredentials } from './kubeconfig-rules.js';
import { loadContext } from './kubeconfig.js';
import { proxyFromEnv } from './proxy.js';

export interface Credentials {
  agent: http.Agent;
  headers: Headers;
}

/** The server's address and credentials, over connections that stay open. */
export class Connection {
  readonly server: string;
  readonly namespace: string;
  /** The name of the kubeconfig's context, or `in-cluster`. */
  readonly context: string;
  /** True if the user has credentials that are not sent, because the server has no TLS. */
  readonly withholdsCredentials: boolean;
  private readonly cluster: Context['cluster'];
  private readonly proxy: string | undefined;
  private readonly impersonation: Headers;
  private readonly authenticator: Authenticator;
  private readonly closing = new AbortController();
  private current?: { credentials: Credentials; expires: number };
  private pending?: Promise<Credentials>;
  private pool?: { certificates: string; agent: http.Agent; previous?: http.Agent };

  constructor(kubeconfig?: string, contextName?: string) {
    const context = loadContext(kubeconfig, contextName);
    const { cluster, user } = context;
    const url = new URL(cluster.server);
    this.server = cluster.server.replace(/\/+$/, '');
    this.namespace = context.namespace;
    this.context = context.name;
    this.cluster = cluster;
    this.proxy = cluster['proxy-url'] || proxyFromEnv(url, process.env);
    this.impersonation = impersonationHeaders(user);
    this.withholdsCredentials = url.protocol === 'http:' && hasCredentials(user);
    const sent = this.withholdsCredentials ? { ...context, user: {} } : context;
    this.authenticator = new Authenticator(sent, this.closing.signal);
  }

  /** Identifies the cluster. The address alone would not: a tunnel's port may lead to any cluster. */
  get clusterKey(): string {
    const { 'certificate-authority': file, 'certificate-authority-data': data } = this.cluster;
    return JSON.stringify([this.server, data ?? file]);
  }

  /** Shared by concurrent requests, so that an exec plugin runs once. */
  async credentials(): Promise<Credentials> {
    if (this.current && Date.now() < this.current.expires) return this.current.credentials;
    return (this.pending ??= this.authenticate().finally(() => (this.pending = undefined)));
  }

  /** Call this after a 401. A slow request's 401 does not discard credentials renewed since. */
  expire(rejected: Credentials): void {
    if (rejected === this.current?.credentials) this.current = undefined;
  }

  close(): void {
    this.closing.abort();
    this.pool?.agent.destroy();
    this.pool?.previous?.destroy();
  }

  private async authenticate(): Promise<Credentials> {
    const { authorization, certificates, expires } = await this.authenticator.identity();
    const headers = {
      ...this.impersonation,
      ...(authorization && { Authorization: authorization }),
    };
    const credentials = { agent: await this.agentFor(certificates), headers };
    this.current = { credentials, expires };
    return credentials;
  }

  /** A connection keeps the certificate that it was opened with, so a change needs a new agent. */
  private async agentFor(wanted: Certificates): Promise<http.Agent> {
    const certificates = JSON.stringify(wanted);
    if (this.pool?.certificates !== certificates) {
      const agent = await createAgent(this.cluster, wanted, this.proxy);
      // The agent that is being replaced stays open, since requests may still be using it.
      this.pool?.previous?.destroy();
      this.pool = { certificates, agent, previous: this.pool?.agent };
    }
    return this.pool.agent;
  }
}
