import { cancellationSignal } from '@temporalio/activity';
import type { Answers } from '../../core/kinds/cluster-state.js';
import { fencingTokenOf } from '../../core/objects/pod.js';
import type { PodWrite } from '../../core/planner/decision.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { podActionOf } from '../../core/planner/result.js';
import { newsOf } from '../../core/planner/up-next.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { PodAction, Waiting } from '../../core/progress/reconcile-result.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import type { Runtime } from '../runtime.js';
import { withAnswers, withRoleUnchanged } from './ask-members.js';
import { type BatchOutcome, applyBatch } from './batch.js';
import { currentPlan, livePlan } from './current-plan.js';
import { Freshness } from './freshness.js';
import { isStillWanted } from './still-wanted.js';
import { storeMovedSlots } from './store-progress.js';
import { REPORT_DELAY_MS, watchPlans } from './watch-plans.js';

/** Makes the writes of one activity, each as soon as the planner asks for it. */
export class PodWriter {
  /** Of all its writes, and why the last were turned down. */
  readonly outcome: BatchOutcome = { written: [] };
  /** By UID: the actions that are still to be made. */
  private readonly asked: Map<string, PodAction>;
  private readonly freshness: Freshness;
  /** When it ends at the latest, since the workflow has something to be told. */
  private reportAt = Infinity;

  /** `desired` is kept up to date with the writes. */
  constructor(
    private readonly runtime: Runtime,
    private readonly informer: WorkloadInformer,
    private readonly desired: DesiredState,
    actions: PodAction[],
  ) {
    this.asked = new Map(actions.map((action) => [action.uid, { ...action }]));
    this.freshness = new Freshness(runtime, informer);
  }

  /** For writes that were due when the activity was scheduled. */
  async writeNow(): Promise<void> {
    const plan = await livePlan(this.informer, this.desired);
    const actions = [...this.asked.values()];
    if (plan) await this.write(plan, actions, false);
    // What is left is decided anew by the workflow, but for the restart of a pod that was drained.
    for (const action of actions) {
      if (this.asked.get(action.uid) === action) this.asked.delete(action.uid);
    }
    await this.writeWhenDue();
  }

  /** It ends early when the planner asks for anything else, or the workflow cancels it. */
  async writeWhenDue(waiting?: Waiting): Promise<void> {
    while (this.asked.size > 0 && !this.outcome.deferred && !this.outcome.failed) {
      const plan = await this.nextPlan(waiting);
      const writes = plan?.next.kind === 'writePods' ? plan.podWrites : [];
      const actions = writes.flatMap((write) => this.actionFor(write) ?? []);
      const isOnlyMaintenance = writes.length > 0 && writes.every(({ outdated }) => !outdated);
      if (!plan || (actions.length === 0 && !isOnlyMaintenance)) return;
      if (Date.now() >= this.reportAt || !(await this.write(plan, actions, true))) return;
    }
  }

  private async nextPlan(waiting?: Waiting): Promise<PlannerOutput | undefined> {
    try {
      return await watchPlans(this.runtime, this.informer, this.desired, (plan, next) => {
        const isIdle = next.kind === 'wait';
        const isQuiet = (): boolean =>
          isIdle && next.why === waiting?.why && newsOf(plan) === waiting.news;
        if (isIdle && this.reportAt === Infinity && !isQuiet()) this.reportSoon();
        return isIdle ? this.reportAt : 0;
      });
    } catch (error) {
      // No write is under way, so it can say exactly what it has done.
      if (cancellationSignal().aborted) return undefined;
      throw error;
    }
  }

  /** Returns false if the workflow no longer wants these writes. */
  private write(plan: PlannerOutput, actions: PodAction[], hasWaited: boolean): Promise<boolean> {
    return this.runtime.inTurn(async () => {
      const [isWanted, isFresh] = await Promise.all([
        hasWaited ? isStillWanted() : !cancellationSignal().aborted,
        this.freshness.confirm(plan, actions),
      ]);
      const outcome =
        isWanted && isFresh ? await this.writeStillDue(actions, hasWaited) : undefined;
      const written = outcome?.written ?? [];
      Object.assign(this.outcome, outcome, { written: [...this.outcome.written, ...written] });
      for (const write of written) this.markWritten(write);
      if (written.length === 0) this.reportSoon();
      return isWanted;
    });
  }

  private async writeStillDue(
    actions: PodAction[],
    hasWaited: boolean,
  ): Promise<BatchOutcome | undefined> {
    const { runtime, informer, desired } = this;
    const planWith = (answers?: Answers): PlannerOutput | undefined =>
      currentPlan(informer, desired, answers);
    const updates = actions.some(({ method }) => method);
    const plan = updates ? await withAnswers(runtime, planWith(), planWith) : planWith();
    if (!plan || !informer.live) return undefined;
    if (plan.next.kind !== 'writePods' && plan.next.kind !== 'hooks') return undefined;
    // Other updates have become due meanwhile, and may need a proof that these did not.
    const confirmed = new Set(actions);
    const due = plan.podWrites.filter((write) => {
      const action = this.actionFor(write);
      return action
        ? confirmed.has(action) || this.freshness.isProven
        : hasWaited && !write.outdated;
    });
    if (due.length > 0 && !(await storeMovedSlots(runtime.kube, informer, plan))) return undefined;
    return applyBatch(runtime, informer, plan, await withRoleUnchanged(runtime, plan, due));
  }

  private actionFor({ verb, pod, outdated }: PodWrite): PodAction | undefined {
    const action = this.asked.get(pod.metadata.uid);
    const isSame = action?.verb === verb && action.method === outdated?.method.kind;
    return isSame && action.stamp === fencingTokenOf(pod) ? action : undefined;
  }

  private markWritten(write: PodWrite): void {
    const action = this.actionFor(write);
    if (!action) return;
    if (action.followedBy) {
      this.asked.set(action.uid, {
        ...podActionOf(write),
        verb: action.followedBy,
        followedBy: undefined,
      });
    } else this.asked.delete(action.uid);
    if (write.verb === 'evict') this.desired.vacated = [...this.desired.vacated, action.slot];
    if (action.method) this.reportSoon();
  }

  private reportSoon(): void {
    this.reportAt = Math.min(this.reportAt, Date.now() + REPORT_DELAY_MS);
  }
}
