import { withFreshState } from '../activities/prepare/request-context.js';
import { type Report, reportFromMemo } from '../client/report.js';
import { type Run, isAccepted, latestRunMatching } from '../client/runs.js';
import { readManaged } from '../core/api/managed.js';
import { linkTo } from '../core/api/notification.js';
import { type RolloutObject, conditionOf } from '../core/api/rollout-object.js';
import { blankStatus, hasEnded } from '../core/api/status.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import { isSettled } from '../core/guard/next-step.js';
import { installationOf } from '../core/guard/role.js';
import { adapterFor, fieldsOf, pathOf } from '../core/kinds/index.js';
import { inspectionOf } from '../core/preview/inspection.js';
import { holdTextOf } from '../core/stored/hold.js';
import { deliverSignal } from './deliver-signal.js';
import { type Facts, isWorthWriting, reportWithNoneOpen, statusOf } from './object-status.js';
import { hasNewerTemplate } from './on-delete-rollouts.js';
import { ORPHAN_AFTER_MS, sleepUnlessAborted } from './reconcile-loops.js';
import { RolloutObjectWriter } from './rollout-object.js';
import type { RolloutWatches } from './rollout-watches.js';
import type { News } from './run-news.js';
import { type ControllerContext, temporalOf, triggerOf } from './start-workflow.js';
import type { Summary, WorkloadWatches } from './workloads.js';

export type ObjectContext = ControllerContext & {
  workloads: WorkloadWatches;
  rollouts: RolloutWatches;
  /** This worker starts the runs of managed workloads. */
  watch: boolean;
  /** It also keeps their guards, and that controller creates their objects. */
  guard: boolean;
};

interface Inbox {
  get(): News | undefined;
  forget(handled: News | undefined): void;
}

/** Within one phase. A new phase, or a signal's answer, is written at once. */
const WRITE_EVERY_MS = 1000;
/** Whichever worker runs a workflow's task tells of it, so this only makes up for one that died. */
const POLL_MS = 10_000;
const SOON_MS = 50;

export function sizeOf(workload: Summary): number | undefined {
  const { desiredNumberScheduled } = (workload.status ?? {}) as { desiredNumberScheduled?: number };
  return desiredNumberScheduled ?? (fieldsOf(workload).replicas as number | undefined);
}

/** One workload's Rollout object, apart from its `Guarded` condition. At rest it makes no request. */
export class ObjectReconciler {
  private readonly writer: RolloutObjectWriter;
  private written?: { object: RolloutObject; at: number };
  private goneSince?: number;
  private failedDeliveries = 0;
  private waitsForClose = 0;

  constructor(
    private readonly context: ObjectContext,
    private readonly target: Target,
    private readonly inbox: Inbox,
  ) {
    const { kube, policy } = context.runtime;
    this.writer = new RolloutObjectWriter(kube, target, policy.guardName);
  }

  async reconcile(changed: AbortSignal): Promise<boolean> {
    const again = (ms: number): Promise<true> => sleepUnlessAborted(ms, changed).then(() => true);
    // The object is read before the run, so that a write on its version is never the older one.
    const known = this.knownObject();
    const workload = this.context.workloads.get(this.target);
    const news = this.inbox.get();
    if (!workload) return this.removeOrphan(known, again);
    this.goneSince = undefined;
    if (workload.metadata.deletionTimestamp || (!news && !this.needsLook(known, workload))) {
      return false;
    }
    const early = (this.written?.at ?? 0) + WRITE_EVERY_MS - Date.now();
    if (early > 0 && !isUrgent(known, news)) return again(early);

    let run = await this.readRun(workload, news);
    if (!(known ? this.isOwn(known, run) : this.shouldCreate(workload, run))) {
      this.inbox.forget(news);
      return false;
    }
    const object = await this.writer.ensure(known, workload);
    const answer = await this.answerSignal(object, run);
    if (answer) run = await this.readRun(workload, this.inbox.get());
    const isOpen = run?.state === 'Running';
    // Its ending is shown only once the next run can start.
    if (isOpen && hasEnded(run?.memo.status?.phase ?? 'Progressing')) {
      return again(Math.min(SOON_MS * 2 ** this.waitsForClose++, POLL_MS));
    }
    this.waitsForClose = 0;
    const found =
      run && isOpen
        ? await this.whileOpen(object, workload, run)
        : await this.withNoneOpen(workload, run);
    if (!(await this.write(object, { ...found, run, answer }))) return again(SOON_MS);
    if (isOpen) return again(POLL_MS);
    this.inbox.forget(news);
    return false;
  }

  /** The watch may not have delivered this worker's own last write yet. */
  private knownObject(): RolloutObject | undefined {
    const watched = this.context.rollouts.get(this.target);
    const own = this.written?.object;
    if (!watched || own?.metadata.uid !== watched.metadata.uid) return watched;
    const isAhead = BigInt(own.metadata.resourceVersion) > BigInt(watched.metadata.resourceVersion);
    return isAhead ? own : watched;
  }

  private needsLook(object: RolloutObject | undefined, workload: Summary): boolean {
    const { context } = this;
    const watched = context.watch ? readManaged(workload) : undefined;
    if (!object) return watched?.holder === 'OnDelete' && !context.guard;
    const { status = {}, metadata } = object;
    if (status.taskQueue === undefined) {
      return watched !== undefined && installationOf(object) === context.runtime.policy.guardName;
    }
    const isAtRest =
      conditionOf(object, 'Ready')?.status === 'True' &&
      status.observedGeneration === metadata.generation &&
      status.workloadGeneration === workload.metadata.generation &&
      metadata.ownerReferences?.[0]?.uid === workload.metadata.uid &&
      status.total === sizeOf(workload) &&
      status.held === (holdTextOf(workload) !== undefined);
    return status.taskQueue === context.taskQueue && !isAtRest;
  }

  /** Where several task queues serve one cluster, the object shows the newest run of any. */
  private isOwn({ status = {} }: RolloutObject, run: Run | undefined): boolean {
    const { taskQueue = this.context.taskQueue, workflow } = status;
    return (
      taskQueue === this.context.taskQueue || (run?.startedAt ?? '') > (workflow?.startedAt ?? '')
    );
  }

  /** A workload that has stopped being managed gets none back because of the runs that then end. */
  private shouldCreate(workload: Summary, run: Run | undefined): boolean {
    const isOnDelete = this.context.watch && readManaged(workload)?.holder === 'OnDelete';
    return isOnDelete || (run !== undefined && run.type !== 'release' && !triggerOf(run));
  }

  /** The latest run, unless that is a command's request which was never accepted. */
  private async readRun({ metadata }: Summary, news: News | undefined): Promise<Run | undefined> {
    const { shown } = news ?? {};
    const withNews = (run: Run): Run => {
      const isNewer = (shown?.memo.historyLength ?? 0) >= (run.memo.historyLength ?? 0);
      const applies = run.state === 'Running' && shown?.runId === run.runId && isNewer;
      return applies ? { ...run, memo: shown.memo } : run;
    };
    const id = lockId(this.context.taskQueue, this.target);
    const counts = (run: Run): boolean => isAccepted(withNews(run)) || triggerOf(run) !== undefined;
    const run = await latestRunMatching(temporalOf(this.context), id, counts);
    const isOfEarlierWorkload =
      Date.parse(run?.closedAt ?? '') < Date.parse(metadata.creationTimestamp);
    return run && !isOfEarlierWorkload ? withNews(run) : undefined;
  }

  private async answerSignal(
    object: RolloutObject,
    run: Run | undefined,
  ): Promise<Facts['answer']> {
    if (object.status?.observedGeneration === object.metadata.generation) return undefined;
    try {
      const answer = await deliverSignal(this.context, object, run, this.failedDeliveries);
      this.failedDeliveries = 0;
      return answer;
    } catch (error) {
      this.failedDeliveries++;
      throw error;
    }
  }

  private async whileOpen(
    object: RolloutObject,
    summary: Summary,
    run: Run,
  ): Promise<Pick<Facts, 'report' | 'workloadGeneration'>> {
    const { status = {} } = object;
    const { runId, historyLength = 0 } = status.workflow ?? {};
    // Another worker may have written a status that the memo has skipped.
    const isBehind = runId === run.runId && historyLength > (run.memo.historyLength ?? 0);
    const isLevel =
      runId === run.runId && historyLength === run.memo.historyLength && !this.inbox.get()?.shown;
    const own = reportFromMemo(run);
    const report =
      isBehind || isLevel ? ({ ...own, ...status, run: own.run, signals: [] } as Report) : own;
    if (isBehind) run.memo.historyLength = historyLength;
    const { generation } = summary.metadata;
    if (
      !readManaged(summary) ||
      generation === status.workloadGeneration ||
      run.type !== 'rollout'
    ) {
      return { report, workloadGeneration: generation };
    }
    // A run that is about to be superseded says nothing of the newer template.
    const workload = await this.context.workloads.read(this.target);
    const isCurrent = workload && !hasNewerTemplate(run, workload);
    return {
      report,
      workloadGeneration: isCurrent ? workload.metadata.generation : status.workloadGeneration,
    };
  }

  private async withNoneOpen(
    summary: Summary,
    ended: Run | undefined,
  ): Promise<Pick<Facts, 'report' | 'workloadGeneration'>> {
    const { target } = this;
    const isReady =
      isSettled(target.kind, summary) && adapterFor(target.kind).isFullyReady(summary);
    // This saves a list of pods for each of thousands of managed workloads, and for each new one.
    const isStarting = summary.metadata.generation === 1 && !readManaged(summary)?.problem;
    if (!ended && (isReady || isStarting) && holdTextOf(summary) === undefined) {
      const total = sizeOf(summary) ?? 0;
      const status = isReady
        ? blankStatus('Succeeded', `${nameOf(target)} is up to date`)
        : blankStatus('Progressing', 'waiting for its pods to be ready; no rollout is running');
      return {
        report: { ...status, total, updated: total },
        workloadGeneration: summary.metadata.generation,
      };
    }
    return withFreshState(this.context.runtime, target, async (cluster) => ({
      report: reportWithNoneOpen(ended, inspectionOf(target, cluster, '')),
      workloadGeneration: cluster.workload.metadata.generation,
    }));
  }

  /** False if the object has changed meanwhile. */
  private async write(
    object: RolloutObject,
    found: Pick<Facts, 'report' | 'workloadGeneration' | 'run' | 'answer'>,
  ): Promise<boolean> {
    const { target, context } = this;
    const { taskQueue, client, runtime } = context;
    const { uiUrl } = runtime.policy;
    const { run } = found;
    const link = uiUrl && run && linkTo(uiUrl, client.options.namespace, run.id, run.runId);
    const status = statusOf(object, {
      ...found,
      target,
      taskQueue,
      link,
      now: new Date().toISOString(),
    });
    if (!isWorthWriting(object, status)) return true;
    const after = await this.writer.writeStatus(object, status);
    if (after) this.written = { object: after, at: Date.now() };
    return after !== undefined;
  }

  /** Kubernetes deletes it with its workload, unless that was deleted with `--cascade=orphan`. */
  private async removeOrphan(
    object: RolloutObject | undefined,
    again: (ms: number) => Promise<true>,
  ): Promise<boolean> {
    const left = (this.goneSince ??= Date.now()) + ORPHAN_AFTER_MS - Date.now();
    if (left > 0) return again(left);
    this.inbox.forget(this.inbox.get());
    if (object && !(await this.context.runtime.kube.find(pathOf(this.target)))) {
      await this.writer.delete(object);
    }
    return false;
  }
}

function isUrgent(object: RolloutObject | undefined, news: News | undefined): boolean {
  const { phase, observedGeneration } = object?.status ?? {};
  const isNewPhase = news !== undefined && news.shown?.memo.status?.phase !== phase;
  return isNewPhase || observedGeneration !== object?.metadata.generation;
}
