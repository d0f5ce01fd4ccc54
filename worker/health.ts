import { once } from 'node:events';
import { createServer } from 'node:http';
import type { Client } from '@temporalio/client';
import type { Registry } from 'prom-client';
import type { Kube } from '../kube/client.js';

const PATIENCE_MS = 2000;

/** Each says whether something that the worker needs is there now. */
export type Probes = Record<string, () => Promise<boolean>>;

export interface Health {
  port: number;
  host: string;
  registry: Registry;
  probes: Probes;
}

export function probesOf(kube: Kube, client: Client): Probes {
  const answers = (request: Promise<unknown>): Promise<boolean> =>
    request.then(
      () => true,
      () => false,
    );
  return {
    kubernetes: () =>
      answers(kube.get('/version', { retry: false, signal: AbortSignal.timeout(PATIENCE_MS) })),
    temporal: () =>
      answers(
        client.withDeadline(Date.now() + PATIENCE_MS, () =>
          client.workflowService.getSystemInfo({}),
        ),
      ),
  };
}

/** Serves /healthz, /readyz and /metrics. */
export async function serveHealth(health: Health): Promise<{ close(): void }> {
  const server = createServer((request, response) => {
    void answer(health, request.url ?? '')
      .catch((error: Error) => [500, `${error.message}\n`] as const)
      .then(([code, body]) =>
        response.writeHead(code, { 'Content-Type': health.registry.contentType }).end(body),
      );
  });
  await once(server.listen(health.port, health.host), 'listening');
  return { close: () => server.close().closeAllConnections() };
}

async function answer({ registry, probes }: Health, url: string): Promise<[number, string]> {
  const [route, query] = url.split('?');
  if (route === '/healthz') return [200, 'ok\n'];
  if (route === '/metrics') return [200, await registry.metrics()];
  if (route !== '/readyz') return [404, 'not found\n'];
  const excluded = new URLSearchParams(query).getAll('exclude');
  const asked = Object.entries(probes).filter(([name]) => !excluded.includes(name));
  const faults = await Promise.all(
    asked.map(async ([name, isUp]) => ((await isUp()) ? '' : `${name} does not answer\n`)),
  );
  return faults.some(Boolean) ? [503, faults.join('')] : [200, 'ok\n'];
}
