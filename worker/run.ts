import { setFlagsFromString } from 'node:v8';
import { Client } from '@temporalio/client';
import { Heartbeats } from '../activities/heartbeats.js';
import { createActivities } from '../activities/index.js';
import type { Policy, Runtime } from '../activities/runtime.js';
import { type ConnectOptions, loadSettings } from '../client/connection.js';
import { Kube } from '../kube/client.js';
import { Informers } from '../kube/informers/informers.js';
import { type ControllerOptions, Controllers } from '../controllers/index.js';
import { RunNews } from '../controllers/run-news.js';
import { probesOf, serveHealth } from './health.js';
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
  /** In milliseconds. */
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
  const news = new RunNews(settings.taskQueue);
  const runtime: Runtime = {
    kube,
    meters,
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
    onAbandoned: (workflowId, target) => news.tell(workflowId, target),
  };
  const closers: (() => unknown)[] = [() => kube.close(), () => runtime.informers.stop()];
  try {
    await kube.get('/version', { retry: false });
    const base = { runtime, taskQueue: settings.taskQueue, log };
    const controllers = new Controllers(base, options);
    closers.push(() => controllers.stop());
    const connection = await connect(settings, options.waitForTemporal);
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
    const worker = await createWorker(connection, settings, context, activities, news);
    controllers.connect(context, news, heartbeats);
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

    if (webhookPort !== undefined) {
      const { webhookHost: host = '127.0.0.1', webhookCertDir: certDir } = options;
      const webhook = await serveWebhook({ kube, port: webhookPort, host, certDir, log });
      closers.push(() => webhook.close());
    }
    if (healthPort !== undefined) {
      const probes = probesOf(kube, client);
      addGauges(registry, probes, client, settings.taskQueue);
      const health = await serveHealth({
        port: healthPort,
        host: options.healthHost ?? '127.0.0.1',
        registry,
        probes,
      });
      closers.push(() => health.close());
    }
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
