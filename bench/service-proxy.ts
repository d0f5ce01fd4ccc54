import { once } from 'node:events';
import { Agent, type Server, createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { EndpointSlice } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import type { Kube } from '../kube/client.js';
import { Watch } from '../kube/watch.js';
import type { Entry, NodeControl } from '../sandbox/index.js';

const HOST = '127.0.0.1';
const portOf = (server: Server): number => (server.address() as AddressInfo).port;

/**
 * Stands in for kube-proxy and a namespace's one Service. It follows the real EndpointSlices, and
 * passes each request to a server on loopback that answers only while its pod's container serves.
 */
export class ServiceProxy {
  private readonly agent = new Agent({ keepAlive: true });
  /** By the pod's UID. */
  private readonly pods = new Map<string, { server: Server; serves: boolean }>();
  private readonly slices: Watch<EndpointSlice>;
  private readonly stopFollowing: () => void;
  private turn = 0;

  private readonly server = createServer((_, response) => {
    const pod = this.pods.get(this.nextEndpoint() ?? '');
    const answer = pod?.server.listening ? this.get(portOf(pod.server)) : Promise.resolve(false);
    void answer.then((isAnswered) => response.writeHead(isAnswered ? 200 : 502).end());
  });

  private constructor(kube: Kube, nodes: NodeControl) {
    this.slices = new Watch(kube, path('endpointslices', nodes.namespace));
    this.stopFollowing = nodes.follow((entry) => this.follow(entry));
  }

  static async start(kube: Kube, nodes: NodeControl): Promise<ServiceProxy> {
    const proxy = new ServiceProxy(kube, nodes);
    await Promise.all([proxy.slices.ready, once(proxy.server.listen(0, HOST), 'listening')]);
    return proxy;
  }

  /** Sends one request through the Service, with no retry. False if it was lost. */
  send(): Promise<boolean> {
    return this.get(portOf(this.server));
  }

  stop(): void {
    this.slices.stop();
    this.stopFollowing();
    this.agent.destroy();
    for (const { server } of [{ server: this.server }, ...this.pods.values()]) {
      server.close().closeAllConnections();
    }
  }

  /** As kube-proxy, it falls back on terminating pods when none is ready. */
  private nextEndpoint(): string | undefined {
    const all = this.slices.values().flatMap(({ endpoints }) => endpoints ?? []);
    const ready = all.filter(({ conditions }) => conditions?.ready);
    const usable = ready.length > 0 ? ready : all.filter(({ conditions }) => conditions?.serving);
    return usable[this.turn++ % usable.length]?.targetRef?.uid;
  }

  private follow({ uid, ready }: Entry): void {
    const known = this.pods.get(uid);
    if (known) return void (known.serves = ready);
    const server = createServer(({ socket }, response) =>
      this.pods.get(uid)?.serves ? response.end() : socket.destroy(),
    );
    this.pods.set(uid, { server: server.listen(0, HOST), serves: ready });
  }

  private get(port: number): Promise<boolean> {
    return new Promise((resolve) => {
      request({ host: HOST, port, agent: this.agent }, (response) =>
        resolve(response.resume().statusCode === 200),
      )
        .on('error', () => resolve(false))
        .end();
    });
  }
}
