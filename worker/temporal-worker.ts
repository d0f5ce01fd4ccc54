import { setTimeout as sleep } from 'node:timers/promises';
import { NativeConnection, type Worker } from '@temporalio/worker';
import type { Logger } from 'pino';
import { WORKER_IDENTITY } from '../activities/hooks/task-queues.js';
import type { Settings } from '../client/connection.js';
import { bundlePath } from './bundles.js';
import type { RunTracker } from '../controllers/workload/run-tracker.js';
import { type ControllerContext, temporalOf } from '../controllers/context.js';
import { lateQueries } from './late-queries.js';
import { workerConverter } from './payloads.js';
import { Resets } from './resets/resets.js';
import { ResettingWorker } from './resets/resetting-worker.js';

const RECONNECT_MS = 1000;
const REJECTED = /InvalidCertificate|AlertReceived|Unauthenticated|PermissionDenied/;

/** Tries for `patienceMs` while Temporal is down. A server that rejects this worker is not down. */
export async function connect(
  { connectionOptions }: Settings,
  patienceMs = 0,
  log?: Pick<Logger, 'warn'>,
): Promise<NativeConnection> {
  let logged: string | undefined;
  for (const giveUpAt = Date.now() + patienceMs; ; await sleep(RECONNECT_MS)) {
    try {
      return await NativeConnection.connect(connectionOptions);
    } catch (error) {
      const text = (error as Error).message;
      const cause =
        /(?:message: "|InvalidCertificate\(|AlertReceived\()([^")]+)/.exec(text)?.[1] ??
        text.split('\n')[0];
      const message = `Cannot reach Temporal at ${connectionOptions.address}: ${cause}`;
      if (Date.now() >= giveUpAt || REJECTED.test(text)) throw new Error(message, { cause: error });
      if (message !== logged) log?.warn(`${message}. Still trying.`);
      logged = message;
    }
  }
}

/** Runs of other releases are looked for once `isDriving` resolves. */
export function createWorker(
  connection: NativeConnection,
  settings: Settings,
  context: ControllerContext,
  activities: object,
  runs: RunTracker,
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
    sinks: runs.sinks,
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
