import { once } from 'node:events';
import {
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
  createServer,
} from 'node:http';
import { type ClientHttp2Session, connect, constants } from 'node:http2';
import { type Agent, request } from 'node:https';
import { type Duplex, pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { DRAINING } from '../../core/objects/pod.js';
import { Connection } from '../../kube/connection/connection.js';
import { WORKER_NAMESPACE } from '../../sandbox/credentials.js';
import { writeKubeconfigFor } from '../harness/kubeconfig.js';

/** The API server limits the streams of each. */
const SESSIONS = 8;
const PASSED_ON = /^(accept|content-|user-agent|retry-after|date|warning)/;

/** A request that would change a workload, or something of it. */
export interface Write {
  namespace: string;
  /** As `pods/app-2`. */
  object: string;
  /** As `PATCH pods/app-2`. */
  line: string;
  /** It restarts or evicts a pod. */
  disrupts: boolean;
  /** It closes a pod's readiness gate, or resizes the pod, which may restart it. */
  takesOutOfService: boolean;
  /** It is the touch with which a worker makes sure that its view is fresh. */
  stamps: boolean;
  /** It picks the pod that the next scaling of its ReplicaSet deletes. */
  marks: boolean;
  /** It sets or removes the hold. */
  holds: boolean;
  /** The UID of the pod that it evicts or deletes. */
  removes?: string;
}

export interface Meddling {
  /** The write is kept from the API server until this resolves. */
  until?: Promise<unknown>;
  /** Hears the API server's status code, and says whether the worker may hear it too. */
  answered(code: number): boolean;
}

/** A loopback proxy between one worker and the API server. */
export class Relay {
  private readonly upstream: Connection;
  private readonly sessions: ClientHttp2Session[] = [];
  private requests = 0;
  private readonly server = createServer((asked, response) => {
    this.forward(asked, response).catch(() => response.destroy());
  }).on('upgrade', (asked, socket) => {
    this.tunnel(asked, socket).catch(() => socket.destroy());
  });

  constructor(
    kubeconfig: string,
    private readonly meddle: (write: Write) => Meddling | undefined,
  ) {
    this.upstream = new Connection(kubeconfig);
  }

  /** Writes a kubeconfig that leads here. */
  async listen(kubeconfig: string): Promise<void> {
    // A worker that is frozen keeps its connections.
    this.server.keepAliveTimeout = 0;
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    await writeKubeconfigFor(this.server, kubeconfig);
  }

  close(): void {
    this.server.close().closeAllConnections();
    for (const session of this.sessions) session.destroy();
  }

  private async forward(asked: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '' } = asked;
    const body = await buffer(asked);
    const write = writeOf(method, url, body.toString());
    const meddling = write && this.meddle(write);
    await meddling?.until;
    const { agent, headers } = await this.upstream.credentials();
    const stream = this.session(agent as Agent).request(
      { ...pick(asked.headers), ...headers, ':method': method, ':path': url },
      { endStream: body.length === 0 },
    );
    let code: number | undefined;
    stream.on('response', (answer) => {
      code = answer[':status'] ?? 500;
      if (meddling?.answered(code) === false) {
        stream.resume();
        return void response.destroy();
      }
      response.writeHead(code, pick(answer)).flushHeaders();
      stream.pipe(response, { end: false });
    });
    stream.on('error', () => response.destroy());
    stream.on('end', () => (code && !stream.rstCode ? response.end() : response.destroy()));
    stream.on('close', () => {
      if (code === undefined) meddling?.answered(503);
      if (code === undefined || stream.rstCode) response.destroy();
    });
    // A write that has been sent lands, whatever becomes of its sender.
    if (!write) response.on('close', () => stream.close(constants.NGHTTP2_CANCEL));
    if (body.length > 0) stream.end(body);
  }

  /** For `exec`, which is a WebSocket. */
  private async tunnel(asked: IncomingMessage, socket: Duplex): Promise<void> {
    socket.on('error', () => socket.destroy());
    const { agent, headers } = await this.upstream.credentials();
    const { host } = new URL(this.upstream.server);
    const options = { agent, headers: { ...asked.headers, ...headers, host } };
    const head = ({ statusCode, statusMessage, headers: answered }: IncomingMessage) => {
      const lines = Object.entries(answered).map(([name, value]) => `${name}: ${value}\r\n`);
      return `HTTP/1.1 ${statusCode} ${statusMessage}\r\n${lines.join('')}\r\n`;
    };
    request(this.upstream.server + asked.url, options)
      .on('upgrade', (answer, upstream, first) => {
        socket.write(Buffer.concat([Buffer.from(head(answer)), first]));
        pipeline(socket, upstream, socket, () => upstream.destroy());
      })
      .on('response', (answer) => {
        delete answer.headers['transfer-encoding'];
        socket.write(head(answer));
        pipeline(answer, socket, () => socket.destroy());
      })
      .on('error', () => socket.destroy())
      .end();
  }

  /** HTTP/2, since a TLS handshake for each watch would cost more than the rollouts do. */
  private session({ options: { secureContext } }: Agent): ClientHttp2Session {
    const index = this.requests++ % SESSIONS;
    const known = this.sessions[index];
    if (known && !known.closed && !known.destroyed) return known;
    // Its streams fail too, and that is how the worker hears of it.
    return (this.sessions[index] = connect(this.upstream.server, { secureContext }).on(
      'error',
      () => {},
    ));
  }
}

function pick(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => PASSED_ON.test(name)));
}

export function writeOf(method: string, url: string, body: string): Write | undefined {
  const [, namespace, object = ''] = /\/namespaces\/([^/]+)\/([^?]+)/.exec(url) ?? [];
  if (method === 'GET' || !namespace || object === 'events' || `${url}${body}`.includes('dryRun')) {
    return undefined;
  }
  // It only asks a question.
  if (object === 'localsubjectaccessreviews') return undefined;
  // A status only shows a run, and a fault at its write would miss the run itself.
  if (/^(rollouts\/|deployments\/.*\/status$)/.test(object)) return undefined;
  // Neither the workers' Lease nor their test of the guard concerns a trial's workload.
  if (namespace === WORKER_NAMESPACE && object.startsWith('leases/stayput-workers-')) {
    return undefined;
  }
  if (`${object}${body}`.includes('stayput-probe-')) return undefined;
  const disrupts = /^pods\/.*eviction$/.test(object) || /^pods\/.*"image":/.test(object + body);
  const takesOutOfService =
    /^pods\/.*\/resize$/.test(object) || body.includes(`"reason":"${DRAINING}"`);
  const stamps = body.includes('"annotations":{"stayput.dev/stamp"');
  const line = `${method} ${object}${disrupts ? ' (disrupts)' : stamps ? ' (stamp)' : ''}`;
  const marks = body.includes('pod-deletion-cost');
  const holds = /stayput\.dev(\/|~1)hold"/.test(body);
  const deletes =
    object.startsWith('pods/') && (method === 'DELETE' || object.endsWith('/eviction'));
  const removes = deletes ? /"uid":"([^"]+)"/.exec(body)?.[1] : undefined;
  return { namespace, object, line, disrupts, takesOutOfService, stamps, marks, holds, removes };
}
