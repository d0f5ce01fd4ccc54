import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { activityInfo } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { checkFleet } from '../../../activities/fleet/check.js';
import { readEarlierFleet } from '../../../activities/fleet/earlier-fleet.js';
import { awaitMember } from '../../../activities/fleet/member-rollout.js';
import { Heartbeats } from '../../../activities/heartbeats.js';
import { readEarlierRun } from '../../../activities/history/earlier-run.js';
import { asFirstCall } from '../../../activities/prepare/first-call.js';
import { readEarlierNotifications } from '../../../activities/reporting/earlier-notifications.js';
import { ignored } from '../../../activities/reporting/ignored.js';
import { workerSettings } from '../../../activities/reporting/worker-settings.js';
import { ScriptedWorkload } from './scripted-workload.js';

const BUNDLE = fileURLToPath(new URL('../../../dist/workflows.bundle.cjs', import.meta.url));

/** All that the real activities below need of a worker. */
const runtime = { policy: { notifyUrl: 'http://127.0.0.1:1/' } } as never;

export interface EngineWorker {
  client: Client;
  taskQueue: string;
  /** By workflow ID: the object whose methods answer that workflow's activities. */
  scripts: Map<string, object>;
  stop(): Promise<void>;
}

/** The real workflows on a real Temporal. Activities that would need Kubernetes are scripted. */
export async function startEngineWorker(address: string): Promise<EngineWorker> {
  const scripts = new Map<string, object>();
  const heartbeats = new Heartbeats();
  const scripted =
    (name: string) =>
    async (...args: unknown[]) => {
      const script = scripts.get(activityInfo().workflowExecution!.workflowId)!;
      try {
        return await heartbeats.during(async () => script[name](...args));
      } finally {
        if (name !== 'wait' && script instanceof ScriptedWorkload) script.changed();
      }
    };
  const names = Object.getOwnPropertyNames(ScriptedWorkload.prototype);
  const prepare = asFirstCall((_, ...args) => scripted('prepareRollout')(...args));
  const activities = {
    ...Object.fromEntries(names.map((name) => [name, scripted(name)])),
    prepareRollout: prepare.bind(null, runtime),
    workerSettings: () => workerSettings(runtime),
    ignored,
    readEarlierRun,
    readEarlierFleet,
    readEarlierNotifications,
    checkFleet: checkFleet.bind(null, runtime),
    awaitMember: awaitMember.bind(null, runtime),
    makePlan: async ({ target }) => ({
      target,
      message: 'planned',
      pods: [{}],
      diff: [],
      steps: [],
      warnings: [],
      hints: [],
    }),
    postNotification: scripted('postNotification'),
  };
  // Scripts make activities fail on purpose, which the SDK would log.
  if (!Runtime._instance) {
    const logging = { filter: { core: 'ERROR', other: 'ERROR' } } as const;
    Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging } });
  }
  const taskQueue = `engine-${randomUUID().slice(0, 8)}`;
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: { codePath: BUNDLE },
    activities,
    sinks: { rolloutObject: { statusChanged: { fn: () => undefined } } },
    maxConcurrentActivityTaskExecutions: 1000,
    maxHeartbeatThrottleInterval: '1500ms',
  });
  const running = worker.run();
  const client = new Client({ connection: await Connection.connect({ address }) });
  const stop = async () => {
    worker.shutdown();
    await running;
    await Promise.all([connection.close(), client.connection.close()]);
  };
  return { client, taskQueue, scripts, stop };
}
