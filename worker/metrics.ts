import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { Counter, Gauge, Histogram, Registry, collectDefaultMetrics } from 'prom-client';
import type { Meters } from '../activities/runtime.js';
import { Stayput } from '../client/stayput.js';
import type { Probes } from './health.js';

const labelNames = ['namespace', 'kind', 'name'];
const MAX_RUNS = 1000;
const LIST_TIMEOUT_MS = 3000;
/** Long enough for several scrapes. The rule in examples/restarts.yaml looks further back. */
const SHOW_RESTART_MS = 600_000;

export function createMeters(): { meters: Meters; registry: Registry } {
  const registry = new Registry();
  // By default the event loop's delay is sampled every 10 ms, which is most of an idle worker's CPU.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  const counter = (name: string, help: string, ...more: string[]): Counter =>
    new Counter({ name, help, labelNames: [...labelNames, ...more], registers: [registry] });
  const updated = counter('stayput_pods_updated_total', 'Pods updated, by method.', 'method');
  const fallbacks = counter(
    'stayput_fallbacks_total',
    'Pods recreated after an update in place did not work out.',
  );
  const stalls = counter(
    'stayput_stalls_total',
    'Failures that stalled a rollout or rolled it back.',
  );
  const downtime = new Histogram({
    name: 'stayput_pod_downtime_seconds',
    help: 'From the write that took a pod down until it counted as ready again.',
    buckets: [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800],
    labelNames,
    registers: [registry],
  });
  const meters: Meters = {
    updated(target, method) {
      updated.inc({ ...target, method });
      // These counters start at 0, since Prometheus' increase() misses a series whose first sample
      // is 1.
      for (const rare of [fallbacks, stalls]) rare.inc({ ...target }, 0);
    },
    fellBack: (target) => fallbacks.inc({ ...target }),
    stalled: (target) => stalls.inc({ ...target }),
    wasDown: (target, seconds) => downtime.observe({ ...target }, seconds),
    plannedRestart: plannedRestarts(registry),
  };
  return { meters, registry };
}

/**
 * Each restart is a series of its own, whose value is the `restartCount` that it leads to. Unlike a
 * counter, that can be matched with the restart whenever it comes, and two workers may both show it.
 */
function plannedRestarts(registry: Registry): Meters['plannedRestart'] {
  const gauge = new Gauge({
    name: 'stayput_planned_restart',
    help: 'The restartCount that a restart in place gives a container.',
    labelNames: ['namespace', 'pod', 'uid', 'container', 'restart'],
    registers: [registry],
  });
  const shown = new Set<string>();
  return ({ metadata: { namespace, name: pod, uid } }, container, restart) => {
    const key = `${uid} ${container} ${restart}`;
    if (shown.has(key)) return;
    const labels = { namespace, pod, uid, container, restart };
    shown.add(key);
    gauge.set(labels, restart);
    setTimeout(() => {
      shown.delete(key);
      gauge.remove(labels);
    }, SHOW_RESTART_MS).unref();
  };
}

/**
 * Adds gauges that are read at each scrape, so a stall still shows after a worker has restarted.
 */
export function addGauges(
  registry: Registry,
  probes: Probes,
  client: Client,
  taskQueue: string,
): void {
  new Gauge({
    name: 'stayput_dependency_up',
    help: 'Whether Kubernetes and Temporal answer this worker.',
    labelNames: ['dependency'],
    registers: [registry],
    async collect() {
      await Promise.all(
        Object.entries(probes).map(async ([dependency, isUp]) =>
          this.set({ dependency }, Number(await isUp())),
        ),
      );
    },
  });
  const stayput = new Stayput(client, { taskQueue });
  new Gauge({
    name: 'stayput_runs',
    help: 'Open runs on the task queue, by phase. Every worker reports the same.',
    labelNames: [...labelNames, 'phase'],
    registers: [registry],
    async collect() {
      const listing = stayput.list({ running: true, limit: MAX_RUNS }).catch(() => []);
      // The scrape must succeed while Temporal is down, or stayput_dependency_up could not report
      // it.
      const runs = await Promise.race([listing, sleep(LIST_TIMEOUT_MS, [], { ref: false })]);
      this.reset();
      for (const { target, fleet, phase } of runs) {
        if (target) this.inc({ ...target, phase });
        else if (fleet) this.inc({ kind: 'Fleet', name: fleet, phase });
      }
    },
  });
}
