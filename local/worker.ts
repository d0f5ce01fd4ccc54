import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { Heartbeats } from '../activities/heartbeats.js';
import { createActivities } from '../activities/index.js';
import type { Meters, Policy, Runtime } from '../activities/runtime.js';
import { createTurns } from '../activities/turns.js';
import type { Settings } from '../client/connection.js';
import { NOT_DRIVEN } from '../core/progress/reconcile-result.js';
import type { Kube } from '../kube/client.js';
import { Informers } from '../kube/informers/informers.js';
import { Controllers } from '../controllers/index.js';
import { RunTracker } from '../controllers/workload/run-tracker.js';
import { createLog } from '../worker/log.js';
import { connect, createWorker } from '../worker/temporal-worker.js';

export interface LocalWorker {
  /** Until this is called, the runs that were to be held back only answer queries and signals. */
  drive(): void;
  stop(): Promise<void>;
}

interface Launch {
  kube: Kube;
  client: Client;
  settings: Settings;
  policy: Policy;
  logFile: string;
  /** The workflow IDs of the runs to hold back. A run's own ID changes if it is reset. */
  heldRuns: string[];
}

/** A run that was reset needs these before it can answer a signal. They move no pod. */
const FINDS_PLACE = /^(prepare(?!Rollback)|readEarlierRun$|workerSettings$)/;

const ignore = (): void => undefined;
const NO_METERS: Meters = {
  updated: ignore,
  fellBack: ignore,
  stalled: ignore,
  wasDown: ignore,
  plannedRestart: ignore,
};

/** A worker in this process. It starts no run, guards nothing and keeps no Rollout object. */
export async function startLocalWorker(launch: Launch): Promise<LocalWorker> {
  const { kube, client, settings, policy, logFile, heldRuns } = launch;
  const log = createLog('warn', logFile);
  const informers = new Informers(kube, { namespaces: policy.namespaces, only: policy.only, log });
  const runtime: Runtime = {
    kube,
    informers,
    policy,
    meters: NO_METERS,
    inTurn: createTurns(),
    onAbandoned: ignore,
  };
  const context = { runtime, client, taskQueue: settings.taskQueue, log };
  const heartbeats = new Heartbeats();
  let allow = ignore;
  const allowed = new Promise<void>((resolve) => (allow = resolve));
  const activities = heldBack(createActivities(runtime, heartbeats), heldRuns, allowed);
  const connection = await connect(settings);
  const runs = new RunTracker(settings.taskQueue);
  const worker = await createWorker(connection, settings, context, activities, runs, allowed);
  const running = worker.run();
  let controllers: Controllers | undefined;
  return {
    drive(): void {
      allow();
      controllers = new Controllers(context, runs, { watch: false, guard: false });
      controllers.connect(context, heartbeats);
    },
    async stop(): Promise<void> {
      controllers?.stop();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await running.catch(ignore);
      informers.stop();
      await connection.close();
    },
  };
}

/**
 * Makes the activities of `runs` wait for `allowed`. If the worker stops first, Temporal gives them
 * to the next worker.
 */
function heldBack(activities: object, runs: string[], allowed: Promise<void>): object {
  const all = Object.entries(activities) as [string, (...args: unknown[]) => unknown][];
  const waiting = all.map(([name, activity]) => [
    name,
    async (...args: unknown[]) => {
      const { info, cancelled } = Context.current();
      const isHeld =
        runs.includes(info.workflowExecution?.workflowId ?? '') && !FINDS_PLACE.test(name);
      if (isHeld) await Promise.race([allowed, cancelled]).catch(notDriven);
      return activity(...args);
    },
  ]);
  return Object.fromEntries(waiting) as object;
}

function notDriven(): never {
  const message = 'Not begun: the command only looked at the run.';
  throw ApplicationFailure.create({ message, type: NOT_DRIVEN, category: 'BENIGN' });
}
