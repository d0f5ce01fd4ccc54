import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, type Worker } from '@temporalio/worker';
import { WORKER_IDENTITY } from '../activities/hooks/task-queues.js';
import type { Settings } from '../client/connection.js';
import { bundlePath } from './bundles.js';
import type { RunNews } from '../controllers/run-news.js';
import { type ControllerContext, temporalOf } from '../controllers/start-workflow.js';
import { lateQueries } from './late-queries.js';
import { workerConverter } from './payloads.js';
import { Resets } from './resets.js';
import { ResettingWorker } from './resetting-worker.js';

const RECONNECT_MS = 1000;

/** Tries for `patienceMs`, as while a Temporal that was installed with the worker starts. */
export async function connect(
  { connectionOptions }: Settings,
  patienceMs = 0,
): Promise<NativeConnection> {
  for (const giveUpAt = Date.now() + patienceMs; ; await sleep(RECONNECT_MS)) {
    try {
      return await NativeConnection.connect(connectionOptions);
    } catch (error) {
      if (Date.now() < giveUpAt) continue;
      const text = (error as Error).message;
      const cause =
        /(?:message: "|InvalidCertificate\(|AlertReceived\()([^")]+)/.exec(text)?.[1] ??
        text.split('\n')[0];
      throw new Error(`Cannot reach Temporal at ${connectionOptions.address}: ${cause}`, {
        cause: error,
      });
    }
  }
}

/** Runs of other releases are looked for once `isDriving` resolves. */
export function createWorker(
  connection: NativeConnection,
  settings: Settings,
  context: ControllerContext,
  activities: object,
  news: RunNews,
  isDriving?: Promise<void>,
): Promise<Worker> {
  const { namespace, taskQueue, dataConverter } = settings;
  const temporal = temporalOf(context);
  const resets = new Resets(context, dataConverter, isDriving);
  return ResettingWorker.createWith(resets, {
    connection,
    namespace,
    taskQueue,
    dataConverter: workerConverter(dataConverter, lateQueries(temporal)),
    identity: WORKER_IDENTITY,
    workflowBundle: { codePath: bundlePath(dataConverter.failureConverterPath !== undefined) },
    activities: resets.guard(activities),
    sinks: news.sinks,
    // Every rollout keeps a long-polling activity open, so the default would limit their number.
    maxConcurrentActivityTaskExecutions: 5000,
    maxCachedWorkflows: 300,
    // Workflow tasks share one thread. A backlog is better left on the server, which orders it by
    // priority.
    maxConcurrentWorkflowTaskExecutions: 8,
    // These two limit how long it takes another worker to take over from one that has died.
    stickyQueueScheduleToStartTimeout: '500ms',
    maxHeartbeatThrottleInterval: '1500ms',
    shutdownForceTime: '20s',
    // The SDK has no public name for this. After its default of 5 s it interrupts workflow code,
    // which crashes Node when the cause was only that the process was suspended.
    ...{ isolateExecutionTimeout: '5m' },
  });
}
