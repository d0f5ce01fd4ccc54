import { setTimeout as sleep } from 'node:timers/promises';
import { PATIENCE_MS } from '../harness/changes.js';
import { type Prometheus, startPrometheus } from '../sandbox/safety/prometheus.js';

/** It is 1 once Prometheus has scraped its one target. */
export const CHECKED = 'count(up)';

/** Resolves once that query has a value. */
export async function startMonitoring(): Promise<Prometheus> {
  const prometheus = await startPrometheus();
  const url = `${prometheus.url}/api/v1/query?${new URLSearchParams({ query: CHECKED })}`;
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(200)) {
    const { data } = (await (await fetch(url)).json()) as { data: { result: unknown[] } };
    if (data.result.length > 0) return prometheus;
  }
  await prometheus.stop();
  throw new Error(`Prometheus has no value for ${CHECKED}.`);
}
