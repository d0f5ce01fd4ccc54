import { once } from 'node:events';
import { type ServerResponse, createServer } from 'node:http';
import { freePort } from '../../../sandbox/index.js';
import type { Cluster, Workload } from '../../harness/index.js';

/** Stands in for the members' own API, on each pod's address. The test says who leads. */
export async function membersOf(cluster: Cluster, workload: Workload, leader: string) {
  const port = await freePort();
  const unanswered: ServerResponse[] = [];
  const system = {
    leaders: [leader],
    hasQuorum: true,
    /** Every request but the probes, as `cache-0 /path`. */
    calls: [] as string[],
    /** Requests for these paths get no answer. */
    hanging: new Set<string>(),
    /** Answers the requests that hang. */
    release(path: string) {
      system.hanging.delete(path);
      for (const response of unanswered.splice(0)) response.end();
    },
    failing: new Set(['/fail']),
    onProbe: undefined as ((pod: string) => unknown) | undefined,
    hook: (path: string, more = {}) => ({ http: { port, path }, ...more }),
    options: {
      probe: { http: { port, path: '/primary' } },
      handOver: [{ http: { port, path: '/step-down' } }],
    },
  };
  const answer = (pod: string, path?: string): boolean => {
    if (path === '/primary') {
      const leads = system.leaders.includes(pod);
      system.onProbe?.(pod);
      return leads;
    }
    if (path === '/quorum') return system.hasQuorum;
    system.calls.push(`${pod} ${path}`);
    if (path === '/step-down') system.leaders = [workload.restartedPods()[0]!];
    if (path === '/lead' && !system.failing.has(path)) system.leaders = [pod];
    return !system.failing.has(path!);
  };
  for (const { name, ip } of await workload.identities()) {
    const server = createServer(({ url }, response) => {
      if (system.hanging.has(url!)) {
        system.calls.push(`${name} ${url} hangs`);
        unanswered.push(response);
      } else response.writeHead(answer(name, url) ? 200 : 503).end();
      cluster.changes.notify();
    });
    await once(server.listen(port, ip), 'listening');
    cluster.afterwards(() => server.close().closeAllConnections());
  }
  return system;
}
