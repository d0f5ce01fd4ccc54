import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Client } from '@temporalio/client';
import type { Registry } from 'prom-client';
import type { Kube } from '../kube/client.js';

const PROBE_TIMEOUT_MS = 2000;

/** By the name of a dependency, a check of whether it answers now. */
export type Probes = Record<string, () => Promise<boolean>>;

export interface HealthOptions {
  port: number;
  host: string;
  registry: Registry;
  /** Undefined until the worker has connected to Temporal, so that a wrong address is never ready. */
  probes: () => Probes | undefined;
}

export function probesOf(kube: Kube, client: Client): Probes {
  const succeeds = (request: Promise<unknown>): Promise<boolean> =>
    request.then(
      () => true,
      () => false,
    );
  return {
    kubernetes: () =>
      succeeds(
        kube.get('/version', {
          retry: false,
          urgent: true,
          signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
        }),
      ),
    temporal: () =>
      succeeds(
        client.withDeadline(Date.now() + PROBE_TIMEOUT_MS, () =>
          client.workflowService.getSystemInfo({}),
        ),
      ),
  };
}

/** Serves /healthz, /readyz and /metrics. */
export async function serveHealth(health: HealthOptions): Promise<{ close(): void }> {
  const server = createServer((request, response) => {
    void respond(health, request.url ?? '')
      .catch((error: Error) => [500, `${error.message}\n`] as const)
      .then(([code, body]) =>
        response.writeHead(code, { 'Content-Type': health.registry.contentType }).end(body),
      );
  });
  await once(server.listen(health.port, health.host), 'listening');
  return { close: () => server.close().closeAllConnections() };
}

async function respond(
  { registry, probes: getProbes }: HealthOptions,
  url: string,
): Promise<[number, string]> {
  const [route, query] = url.split('?');
  if (route === '/healthz') return [200, 'ok\n'];
  if (route === '/metrics') return [200, await registry.metrics()];
  if (route !== '/readyz') return [404, 'not found\n'];
  const probes = getProbes();
  if (!probes) return [503, 'temporal has not answered yet\n'];
  const excluded = new URLSearchParams(query).getAll('exclude');
  const included = Object.entries(probes).filter(([name]) => !excluded.includes(name));
  const failures = await Promise.all(
    included.map(async ([name, isUp]) => ((await isUp()) ? '' : `${name} does not answer\n`)),
  );
  return failures.some(Boolean) ? [503, failures.join('')] : [200, 'ok\n'];
}
