import { setFlagsFromString } from 'node:v8';
import { Client } from '@temporalio/client';
import { Heartbeats } from '../activities/heartbeats.js';
import { createActivities } from '../activities/index.js';
import type { Policy, Runtime } from '../activities/runtime.js';
import { createTurns } from '../activities/turns.js';
import { type ConnectOptions, loadSettings } from '../client/connection.js';
import { Kube } from '../kube/client.js';
import { Informers } from '../kube/informers/informers.js';
import { type ControllerOptions, Controllers } from '../controllers/index.js';
import { RunTracker } from '../controllers/workload/run-tracker.js';
import { type Probes, probesOf, serveHealth } from './health.js';
import { createLog } from './log.js';
import { addGauges, createMeters } from './metrics.js';
import { type PrometheusOptions, loadPrometheus } from './prometheus-settings.js';
import { checkTemporal } from './temporal-features.js';
import { connect, createWorker } from './temporal-worker.js';
import { serveWebhook } from '../admission/webhook-server.js';

export interface WorkerOptions
  extends
    ConnectOptions,
    ControllerOptions,
    PrometheusOptions,
    Omit<Policy, 'prometheus' | 'only' | 'ignoresPolicies'> {
  kubeconfig?: string;
  context?: string;
  webhookPort?: number;
  webhookHost?: string;
  webhookCertDir?: string;
  healthPort?: number;
  healthHost?: string;
  logLevel: string;
  /** In milliseconds. Default: for as long as Temporal is down. */
  waitForTemporal?: number;
}

/** Runs until SIGINT or SIGTERM. Rollouts go on under the next worker. */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const { namespaces, allowExec, guardName, policyQueues, webhookPort, healthPort } = options;
  // By default V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=30');
  const settings = await loadSettings(options);
  const prometheus = await loadPrometheus(options);
  const kube = new Kube({ kubeconfig: options.kubeconfig, context: options.context });
  const log = createLog(options.logLevel);
  const { server: cluster, context: kubeContext, withholdsCredentials } = kube.connection;
  if (withholdsCredentials) {
    log.warn(
      { cluster, context: kubeContext },
      "The server has no TLS, so the user's credentials are not sent.",
    );
  }
  const { meters, registry } = createMeters();
  const { notifyUrl, uiUrl } = options;
  const runs = new RunTracker(settings.taskQueue);
  const runtime: Runtime = {
    kube,
    meters,
    inTurn: createTurns(),
    informers: new Informers(kube, { namespaces, log }),
    policy: {
      namespaces,
      allowExec,
      guardName,
      policyQueues,
      ignoresPolicies: !options.guard,
      prometheus,
      notifyUrl,
      uiUrl,
    },
    onAbandoned: (workflowId, target) => runs.abandoned(workflowId, target),
  };
  const closers: (() => unknown)[] = [() => kube.close(), () => runtime.informers.stop()];
  let probes: Probes | undefined;
  try {
    await kube.get('/version', { retry: false });
    const base = { runtime, taskQueue: settings.taskQueue, log };
    // All of this works while Temporal is down, and so starts before the connection to it.
    const controllers = new Controllers(base, runs, options);
    closers.push(() => controllers.stop());
    if (webhookPort !== undefined) {
      const { webhookHost: host = '127.0.0.1', webhookCertDir: certDir } = options;
      const webhook = await serveWebhook({
        runtime,
        port: webhookPort,
        host,
        certDir,
        log,
      });
      closers.push(() => webhook.close());
    }
    if (healthPort !== undefined) {
      const { healthHost: host = '127.0.0.1' } = options;
      const health = await serveHealth({ port: healthPort, host, registry, probes: () => probes });
      closers.push(() => health.close());
    }

    const connection = await connect(settings, options.waitForTemporal ?? Infinity, log);
    closers.push(() => connection.close());
    const client = new Client({
      connection,
      namespace: settings.namespace,
      dataConverter: settings.dataConverter,
    });
    const { version: temporalVersion, warnings } = await checkTemporal(client);
    for (const warning of warnings) log.warn(warning);
    const context = { ...base, client };
    const heartbeats = new Heartbeats();
    const activities = createActivities(runtime, heartbeats);
    const worker = await createWorker(connection, settings, context, activities, runs);
    controllers.connect(context, heartbeats);
    // They stop before the connection that they use is closed.
    closers.push(() => controllers.stop());
    const running = worker.run();
    const stop = (): void => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
    };
    closers.push(async () => {
      stop();
      await running.catch(() => undefined);
    });
    process.once('SIGINT', stop).once('SIGTERM', stop);

    probes = probesOf(kube, client);
    addGauges(registry, probes, client, settings.taskQueue);
    const { taskQueue, connectionOptions } = settings;
    log.info(
      {
        taskQueue,
        temporal: connectionOptions.address,
        temporalVersion,
        cluster,
        context: kubeContext,
        namespaces,
      },
      'worker ready',
    );
    await running;
    log.info('worker stopped');
  } finally {
    for (const close of closers.reverse()) await close();
  }
}
