import { join } from 'node:path';
import { SEARCH_ATTRIBUTES } from '../../core/api/temporal-names.js';
import type { Child } from '../processes/child.js';
import { freePort } from '../processes/ports.js';
import { type Processes, without } from '../processes/processes.js';

export interface TemporalServer {
  address: string;
  uiUrl: string | undefined;
  metricsUrl?: string;
  /** Resolves, with how, when the present process has ended. */
  ended?: () => Promise<string>;
  restart(): Promise<void>;
}

/** Dynamic configuration for a server that has one process and few workers. The chart has it too. */
export const SMALL_SERVER = {
  // The development server otherwise reads its search attributes from the database at every request.
  'system.forceSearchAttributesCacheRefreshOnRead': false,
  // With few workers, more partitions only make Temporal pass tasks from one to another.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // An eager activity skips the task queue.
  'system.enableActivityEagerExecution': true,
};

export interface TemporalOptions {
  signal?: AbortSignal;
  settings?: Record<string, number | boolean>;
  /** The database must survive a crash of the machine too, not only a restart of the server. */
  durable?: boolean;
}

export async function startTemporal(
  dir: string,
  program: string,
  processes: Processes,
  { signal, settings = SMALL_SERVER, durable }: TemporalOptions,
): Promise<TemporalServer> {
  const uiPort = await freePort();
  const port = await freePort();
  const metricsPort = await freePort();
  const uiUrl = `http://127.0.0.1:${uiPort}`;
  const args = [
    'server',
    'start-dev',
    '--disable-config-file',
    '--ip=127.0.0.1',
    `--port=${port}`,
    `--ui-port=${uiPort}`,
    `--http-port=${await freePort()}`,
    `--metrics-port=${metricsPort}`,
    `--db-filename=${join(dir, 'temporal.db')}`,
    ...SEARCH_ATTRIBUTES.map((name) => `--search-attribute=${name}=Keyword`),
    '--sqlite-pragma=journal_mode=WAL',
    `--sqlite-pragma=synchronous=${durable ? 'FULL' : 'OFF'}`,
    '--sqlite-pragma=cache_size=-65536',
    '--sqlite-pragma=temp_store=MEMORY',
    ...Object.entries(settings).map(([key, value]) => `--dynamic-config-value=${key}=${value}`),
  ];
  const start = async (): Promise<Child> => {
    const child = processes.start('temporal', program, args, without('TEMPORAL_'));
    const namespace = `${uiUrl}/api/v1/namespaces/default`;
    await child.until(async () => (await fetch(namespace, { signal })).ok, signal);
    return child;
  };
  let server = await start();
  return {
    address: `127.0.0.1:${port}`,
    uiUrl,
    metricsUrl: `http://127.0.0.1:${metricsPort}/metrics`,
    ended: () => server.ended,
    async restart() {
      await server.kill();
      server = await start();
    },
  };
}
