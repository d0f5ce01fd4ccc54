import { once } from 'node:events';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { vi } from 'vitest';
import { findPrograms, freePort } from '../../../sandbox/index.js';
import { Processes } from '../../../local/processes/processes.js';

export interface Prometheus {
  url: string;
  /** Ends with Prometheus. */
  processes: Processes;
  /** Sets a gauge, and resolves once Prometheus has answered so for a whole second. */
  set(name: string, value: number): Promise<void>;
  stop(): Promise<void>;
}

/** A real Prometheus that scrapes the test's gauges five times a second. */
export async function startPrometheus(): Promise<Prometheus> {
  const { prometheus } = await findPrograms(['prometheus']);
  const gauges = new Map<string, number>();
  const exporter = createServer((_, response) => {
    response.setHeader('Content-Type', 'text/plain; version=0.0.4');
    // With a timestamp, a scrape that is late on a busy machine does not end the series.
    response.end([...gauges].map((pair) => `${pair.join(' ')} ${Date.now()}\n`).join(''));
  });
  await once(exporter.listen(0, '127.0.0.1'), 'listening');
  const targets = [`127.0.0.1:${(exporter.address() as AddressInfo).port}`];
  const dir = await mkdtemp(join(tmpdir(), 'stayput-prometheus-'));
  const config = {
    global: { scrape_interval: '200ms' },
    scrape_configs: [{ job_name: 'test', static_configs: [{ targets }] }],
  };
  await writeFile(join(dir, 'config.yaml'), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const processes = new Processes(dir, { remove: dir });
  const server = processes.start('prometheus', prometheus, [
    `--config.file=${join(dir, 'config.yaml')}`,
    `--storage.tsdb.path=${join(dir, 'data')}`,
    `--web.listen-address=${address}`,
  ]);
  await server.until(async () => (await fetch(`${url}/-/ready`)).ok);

  const valueOf = async (query: string): Promise<number | undefined> => {
    const response = await fetch(`${url}/api/v1/query?${new URLSearchParams({ query })}`);
    const { data } = (await response.json()) as { data: { result: { value: unknown[] }[] } };
    return data.result[0] && Number(data.result[0].value[1]);
  };
  return {
    url,
    processes,
    async set(name, value) {
      gauges.set(name, value);
      const check = async () => {
        const seen = await valueOf(`${name} offset 1s`);
        if (!Object.is(seen, value)) throw new Error(`${name} is still ${seen}`);
      };
      await vi.waitFor(check, { timeout: 60_000, interval: 100 });
    },
    async stop() {
      exporter.close().closeAllConnections();
      await processes.stop();
    },
  };
}

/** What a hosting service puts before Prometheus: it wants a token and a tenant, and may warn. */
export async function startGateway(prometheus: Prometheus, token: string, tenant: string) {
  const server = createServer((asked, response) => {
    const { authorization, 'x-scope-orgid': named } = asked.headers;
    if (authorization !== `Bearer ${gateway.token}` || named !== tenant) {
      return void response.writeHead(401).end(`${authorization} is not known`);
    }
    const options = { method: asked.method, headers: asked.headers };
    const forwarded = request(prometheus.url + asked.url, options, async (answer) => {
      const body = { ...((await json(answer)) as object), warnings: gateway.warnings };
      response.writeHead(answer.statusCode!).end(JSON.stringify(body));
    });
    asked.pipe(forwarded.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const gateway = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    token,
    warnings: [] as string[],
    close: () => server.close().closeAllConnections(),
  };
  return gateway;
}
