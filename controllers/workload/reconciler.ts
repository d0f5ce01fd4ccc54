/*
 * The one reconciler of a workload: observe, decide, execute, and write the status.
 *
 * It has two queues, so that healing never waits for Temporal. The first makes only calls to
 * Kubernetes, and hands a workload to the second when an action needs Temporal. The second asks
 * Temporal for the workload's runs, decides again, and executes those actions.
 */
import { isInScope } from '../../activities/runtime.js';
import type { Temporal } from '../../client/temporal.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { Action } from '../../core/managed/actions.js';
import { decide } from '../../core/managed/decide.js';
import type { Observed } from '../../core/managed/observed.js';
import { HEARTBEAT_TIMEOUT_MS } from '../../core/progress/heartbeats.js';
import { holdTextOf } from '../../core/stored/read-hold.js';
import type { ClusterContext } from '../context.js';
import { type RequeueAfter, WorkQueue } from '../work-queue.js';
import { Caches } from './caches.js';
import { type Connection, execute } from './execute.js';
import { Memory } from './memory.js';
import { decideObject } from './object-decision.js';
import { Orphans } from './orphans.js';
import { RolloutLimit } from './rollout-limit.js';
import type { RunTracker } from './run-tracker.js';
import type { Settings } from './settings.js';
import { retrySilentWait } from './silent-wait.js';

const CONCURRENT_RECONCILES = 16;
/** One restart changes a pod several times in quick succession. */
const GATHER_POD_CHANGES_MS = 50;
/** How far the watch of a workload's pods may be behind the watch of its ReplicaSets. */
const POD_WATCH_LAG_MS = 5000;
const CHECK_OPEN_RUNS_MS = 3000;
/** The list of open runs grows with their number, so it is made less often. */
const CHECK_MS_PER_OPEN_RUN = 30;

export class WorkloadReconciler {
  readonly caches: Caches;
  private readonly queue: WorkQueue<Target>;
  private readonly temporalQueue: WorkQueue<Target>;
  private readonly openRunsCheck: WorkQueue<Temporal>;
  private readonly limit: RolloutLimit;
  private readonly orphans: Orphans;
  private readonly memories = new Map<string, Memory>();
  private connection?: Connection;

  constructor(
    private readonly context: ClusterContext,
    private readonly settings: Settings,
    private readonly runs: RunTracker,
  ) {
    const options = { keyOf: nameOf, concurrency: CONCURRENT_RECONCILES, log: context.log };
    this.queue = new WorkQueue({ ...options, reconcile: (target) => this.reconcile(target) });
    this.temporalQueue = new WorkQueue({
      ...options,
      reconcile: (target) => this.reconcileWithTemporal(target),
    });
    this.openRunsCheck = new WorkQueue({
      ...options,
      keyOf: () => 'open runs',
      reconcile: async (temporal) =>
        Math.max(CHECK_OPEN_RUNS_MS, (await runs.checkOpenRuns(temporal)) * CHECK_MS_PER_OPEN_RUN),
    });
    this.limit = new RolloutLimit(settings.maxRollouts, (target) => this.queue.add(target));
    this.caches = new Caches(context, settings, (target, lost) => {
      // Whoever deletes the object of a workload that is not managed does not want it back.
      if (lost === 'Rollout') runs.forget(target);
      // A deleted ReplicaSet may have left pods, which the sizes of the other ReplicaSets do not show.
      if (lost === 'ReplicaSet') {
        this.memoryOf(target).watchPodsUntil = Date.now() + POD_WATCH_LAG_MS;
      }
      this.changed(target);
    });
    this.orphans = new Orphans(context, settings, this.caches);
    runs.listen((target, shouldAsk) => {
      const queue = shouldAsk ? this.temporalQueue : this.queue;
      if (isInScope(context.runtime, target)) queue.add(target);
    });
  }

  connect(connection: Connection): void {
    this.connection = connection;
    this.openRunsCheck.add(connection.temporal);
    for (const { target } of this.memories.values()) this.queue.add(target);
  }

  stop(): void {
    this.caches.stop();
    for (const queue of [this.queue, this.temporalQueue, this.openRunsCheck]) queue.stop();
    for (const { pods } of this.memories.values()) pods.close();
  }

  private changed(target: Target, afterMs = 0): void {
    const gatherMs = this.memories.get(nameOf(target))?.gatherChangesMs ?? 0;
    this.queue.add(target, Math.max(afterMs, gatherMs));
  }

  private async reconcile(target: Target): Promise<RequeueAfter> {
    const observed = this.observe(target);
    if (!observed) return this.whenGone(target);
    this.orphans.forget(target);
    const memory = this.memoryOf(target);
    const { actions, needsPods } = this.decide(observed, memory);
    const due = memory.dueOf(actions);
    if (this.connection && due.some(({ needsTemporal }) => needsTemporal)) {
      this.temporalQueue.addUnlessBusy(target);
    }
    try {
      await this.executeDue(observed, actions, ({ needsTemporal }) => !needsTemporal);
    } finally {
      // The back-off from one action's failure must not make another action late.
      const nextDueIn = memory.nextDueIn(actions, observed.now);
      if (nextDueIn !== undefined) this.queue.add(target, nextDueIn);
      memory.watchPods(needsPods, observed);
    }
    if (memory.pods.error) throw memory.pods.error;
    if (actions.length === 0 && memory.isEmpty) this.memories.delete(nameOf(target));
    return undefined;
  }

  private async reconcileWithTemporal(target: Target): Promise<undefined> {
    if (!this.connection) return;
    const { temporal, heartbeats } = this.connection;
    const cached = this.caches.read(target);
    try {
      if (cached && !cached.workload.metadata.deletionTimestamp) {
        await this.runs.ask(temporal, cached);
      }
      const observed = this.observe(target);
      // A run ends by itself once its wait has seen that the workload is gone.
      if (!observed) return void (await retrySilentWait(temporal, heartbeats, target));
      const { actions } = this.decide(observed, this.memoryOf(target));
      await this.executeDue(observed, actions, ({ needsTemporal }) => needsTemporal === true);
    } finally {
      this.queue.add(target);
    }
  }

  /** Undefined if the workload is gone, or is being deleted. */
  private observe(target: Target, fresh?: Observed['cluster']): Observed | undefined {
    const cached = this.caches.read(target);
    if (!cached || cached.workload.metadata.deletionTimestamp) return undefined;
    const memory = this.memoryOf(target);
    const { lastKnown, ...runs } = this.runs.read(cached);
    return {
      ...cached,
      ...runs,
      now: Date.now(),
      cluster: memory.clusterFor(cached, fresh),
      outdatedRunId: memory.outdatedRunId(cached, lastKnown),
      mayStart: this.limit.mayStart(target),
    };
  }

  private decide(observed: Observed, memory: Memory): { actions: Action[]; needsPods: boolean } {
    const decision = decide(observed);
    const forObject = decideObject(observed, decision, {
      ...this.settings,
      uiUrl: this.context.runtime.policy.uiUrl,
      temporalNamespace: this.connection?.temporal.client.options.namespace,
      answer: memory.answer,
    });
    const actions = [...decision.actions, ...forObject.actions];
    memory.schedule.update(actions, observed.now);
    // A workload that is held is in the middle of a release, and its new template may be the fix.
    this.limit.update(observed.target, decision.state, holdTextOf(observed) !== undefined);
    return { actions, needsPods: decision.needsPods || forObject.needsPods };
  }

  /** One action's failure does not keep the others from being tried. */
  private async executeDue(
    observed: Observed,
    actions: Action[],
    isForThisQueue: (action: Action) => boolean,
  ): Promise<void> {
    const { target } = observed;
    const memory = this.memoryOf(target);
    const errors: unknown[] = [];
    const executeAll = async (basis: Observed, due: Action[]): Promise<void> => {
      for (const action of due) {
        const { connection, runs } = this;
        await execute({ ...this.context, connection, runs, memory }, basis, action).then(
          () => memory.schedule.markDone(action, Date.now()),
          (error: unknown) => errors.push(error),
        );
      }
    };
    const due = memory.dueOf(actions).filter(isForThisQueue);
    await executeAll(observed, due.filter(isSafeFromCache));
    const fresh = due.every(isSafeFromCache) ? undefined : await this.observeFresh(target);
    if (fresh) {
      const confirmed = memory.dueOf(this.decide(fresh, memory).actions).filter(isForThisQueue);
      await executeAll(
        fresh,
        confirmed.filter((action) => !isSafeFromCache(action)),
      );
    }
    if (errors.length > 0) throw errors[0];
  }

  /** ReplicaSets are read before the hold, or healing could undo a step that a run has just taken. */
  private observeFresh(target: Target): Promise<Observed | undefined> {
    return this.context.runtime.informers.use(target, async (informer) => {
      await informer.refresh();
      const cluster = informer.cluster();
      await this.caches.refresh(target);
      const observed = this.observe(target, cluster);
      return observed?.cluster && observed;
    });
  }

  private whenGone(target: Target): Promise<RequeueAfter> {
    this.memories.get(nameOf(target))?.pods.close();
    this.memories.delete(nameOf(target));
    if (this.runs.forget(target)) this.temporalQueue.add(target, HEARTBEAT_TIMEOUT_MS);
    this.limit.update(target, undefined);
    return this.orphans.reconcile(target);
  }

  private memoryOf(target: Target): Memory {
    const changed = (): void => this.changed(target, GATHER_POD_CHANGES_MS);
    const key = nameOf(target);
    const memory =
      this.memories.get(key) ?? new Memory(target, this.context.runtime.informers, changed);
    this.memories.set(key, memory);
    return memory;
  }
}

function isSafeFromCache({ confirm }: Action): boolean {
  return !confirm;
}
