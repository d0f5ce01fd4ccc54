import { EventEmitter, once } from 'node:events';
import { ApplicationFailure, cancellationSignal } from '@temporalio/activity';
import type { Held, RolloutStart } from '../../../activities/prepare/hold.js';
import type { Prepared } from '../../../activities/prepare/prepared.js';
import type { Caller } from '../../../activities/prepare/request-context.js';
import type { LastResult } from '../../../activities/reconcile/observe.js';
import { same } from '../../../core/api/fingerprint.js';
import type { Progress } from '../../../core/api/progress.js';
import { options as optionsSchema } from '../../../core/api/spec.js';
import { partitionOf } from '../../../core/api/steps.js';
import type { Target } from '../../../core/api/target.js';
import type { HoldWrite } from '../../../core/hold/draft.js';
import type { DesiredState } from '../../../core/progress/desired-state.js';
import { BEFORE_ROLLOUT_KEY, callOnce } from '../../../core/progress/hook-calls.js';
import type { PodAction, ReconcileResult } from '../../../core/progress/reconcile-result.js';
import { caughtUp, inheritedProgress } from '../../../core/progress/resume.js';
import type { SlotStatus } from '../../../core/progress/status-delta.js';

export const GOOD = 'app:1';

interface ScriptedHold {
  rollout: string;
  template: string;
  rollingBack?: boolean;
  progress?: Progress;
}

/** What a test can do to the workload. It takes effect at the run's next decision. */
export interface Conditions {
  /** A pod that was just updated is not ready yet. */
  slow?: boolean;
  /** The planner reports this failure, except in a rollback. */
  failure?: { why: string; external?: boolean };
  /** No pod is updated before `advance`, as before a hand-over of leadership. */
  needsApproval?: boolean;
  /** Kubernetes cannot be reached. */
  outage?: boolean;
  /** Checking the request fails with this. */
  refusal?: string;
  deleted?: boolean;
}

/**
 * Stands in for a workload, its planner and its hold. A template is just an image, and pods are
 * updated one at a time. Its methods of the same names answer the workflow's activities.
 */
export class ScriptedWorkload {
  images: string[];
  template = GOOD;
  hold?: ScriptedHold;
  conditions: Conditions = {};
  /** Each write that restarted a pod, as `app-0 app:2`. */
  readonly restarts: string[] = [];
  /** The reasons of its Kubernetes Events, the stages of its hooks, and its notifications. */
  readonly events: string[] = [];
  readonly hooks: string[] = [];
  readonly notifications: string[] = [];
  private restarting?: number;
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    readonly target: Target,
    replicas: number,
  ) {
    this.images = Array(replicas).fill(GOOD);
  }

  set(conditions: Conditions): void {
    Object.assign(this.conditions, conditions);
    this.changed();
  }

  changed(): void {
    this.changes.emit('change');
  }

  async until(holds: () => unknown): Promise<void> {
    while (!holds()) await once(this.changes, 'change');
  }

  prepareRollout({ target, change, ...written }, caller: Caller): Prepared {
    this.refuseIfTold();
    const { hold } = this;
    const options = caller.options ?? optionsSchema.parse(written);
    const template = change?.revision ? GOOD : (change?.images.app ?? this.template);
    const { rollout } = caller;
    const desired = { ...BLANK, target: this.target, options, rollout, template } as DesiredState;
    const memo = { target, template, change: `${GOOD} → ${template}` };
    const prepared = { desired, memo, notes: [], previousRevision: 1, ...this.statuses(template) };
    const isOwn = hold?.rollout === rollout;
    if (!caller.holdsAgain && (isOwn || caller.resumes)) {
      const progress = caughtUp(caller.progress!, hold?.progress);
      const rollingBack = hold ? hold.rollingBack === true : this.template !== template;
      const resumed = { ...desired, template: this.template, rollingBack };
      const report = this.statuses(this.template);
      return { ...prepared, ...report, desired: resumed, resumes: true, progress, held: !!hold };
    }
    if (!hold && this.images.every((image) => image === template)) {
      return { ...prepared, done: 'it is up to date' };
    }
    const inherited = !isOwn && inheritedProgress(hold?.progress, { template, ...options });
    if (inherited && inherited.abort) {
      return { ...prepared, resumes: true, progress: inherited, held: true };
    }
    const progress = inherited ? { ...inherited, template: undefined } : undefined;
    return { ...prepared, progress, write: { hold: { rollout, template } } as HoldWrite };
  }

  prepareRollback({ rollout }: DesiredState): HoldWrite {
    this.refuseIfTold();
    return { hold: { rollout, template: GOOD, rollingBack: true } } as HoldWrite;
  }

  holdWorkload(_: Target, { hold }: HoldWrite, start?: RolloutStart): Held {
    this.failInOutage();
    this.hold = hold;
    this.template = hold.template;
    if (start) this.events.push(start.event.reason);
    return { versions: {}, plan: start && this.look(start.desired) };
  }

  findHold(_: Target, rollout: string): ScriptedHold | undefined {
    return this.hold?.rollout === rollout ? this.hold : undefined;
  }

  look(desired: DesiredState): ReconcileResult {
    const { hold, conditions } = this;
    const result = { next: this.decide(desired), versions: {}, spentHooks: [] };
    if (conditions.outage || conditions.deleted) return result;
    const stored = hold?.progress?.revision ?? 0;
    const { revision } = desired.progress!;
    if (hold?.rollout === desired.rollout && revision > stored) {
      hold.progress = desired.progress;
      this.changed();
    }
    const laterProgress = stored > revision ? hold?.progress : undefined;
    return { ...result, ...this.statuses(this.template), held: !!hold, laterProgress };
  }

  async wait(desired: DesiredState, _: unknown, last: LastResult): Promise<ReconcileResult> {
    for (const signal = cancellationSignal(); ; await once(this.changes, 'change', { signal })) {
      const result = this.look(desired);
      const { kind, why } = { why: undefined, ...result.next };
      const isSame = kind === last.kind && (last.why === undefined || same(why, last.why));
      if (!isSame || result.laterProgress) return result;
    }
  }

  updateInPlace(desired: DesiredState, [action]: PodAction[]): ReconcileResult {
    this.failInOutage();
    const index = Number(action!.slot);
    if (this.images[index] !== this.template) {
      this.images[index] = this.template;
      this.restarts.push(`${action!.pod} ${this.template}`);
    }
    this.restarting = index;
    return { ...this.look(desired), updated: [action!.uid] };
  }

  handBack(desired: DesiredState): ReconcileResult {
    this.failInOutage();
    this.hold = undefined;
    return this.look(desired);
  }

  finishRun(target: Target, { event }): void {
    this.failInOutage();
    if (event) this.recordEvent(target, event);
  }

  recordEvent(_: Target, { reason }): void {
    this.events.push(reason);
  }

  stalled(_: Target, why: string): never {
    this.events.push('RolloutStalled');
    throw ApplicationFailure.nonRetryable(why, 'Stalled', [{ pod: 'app-0', events: [why] }]);
  }

  callHook(_: Target, { stage }): void {
    this.hooks.push(stage);
  }

  queueNotification({ event }): void {
    this.notifications.push(event);
  }

  private decide(desired: DesiredState): ReconcileResult['next'] {
    const { mode, partitions, options, hooks, rollingBack, handOverApproved } = desired;
    const { outage, deleted, failure, slow, needsApproval } = this.conditions;
    if (outage) return { kind: 'wait', why: 'the API server', blocked: true };
    if (deleted) return { kind: 'workloadDeleted' };
    if (failure && !rollingBack) return { kind: 'failed', ...failure };
    if (!slow) this.restarting = undefined;
    if (this.restarting !== undefined) {
      return { kind: 'wait', why: `app-${this.restarting} to be ready`, blocked: false };
    }
    const updated = this.images.filter((image) => image === this.template).length;
    const isDue = updated < partitionOf(partitions, this.images.length);
    if (isDue && (mode === 'move' || mode === 'end')) {
      if (options.hooks.beforeRollout && !rollingBack && hooks[BEFORE_ROLLOUT_KEY] !== 'passed') {
        return hooks[BEFORE_ROLLOUT_KEY]
          ? { kind: 'wait', why: 'its beforeRollout hooks', blocked: false }
          : { kind: 'hooks', calls: [callOnce('beforeRollout')] };
      }
      if (needsApproval && !handOverApproved) {
        return { kind: 'wait', why: 'advance', blocked: false, needsAdvance: true };
      }
      const index = this.images.findIndex((image) => image !== this.template);
      const pod = { slot: `${index}`, pod: `app-${index}`, uid: `${index}`, stamp: '' };
      const action: PodAction = { ...pod, verb: 'patch', method: 'InPlace', why: 'image of app' };
      return { kind: 'writePods', actions: [action], summary: `app-${index}: in place` };
    }
    if (mode !== 'end' || !this.hold) return { kind: 'reached' };
    return { kind: 'writeWorkload', name: 'handBack', summary: 'Hand back', basis: '', id: '' };
  }

  private statuses(template: string): Pick<Prepared, 'report' | 'total'> {
    const rows = this.images.map((image, index): SlotStatus => {
      const pod = { slot: `${index}`, name: `app-${index}`, node: 'n1', why: 'image of app' };
      if (image !== template) return { ...pod, state: 'Pending', method: 'InPlace' };
      return { ...pod, state: index === this.restarting ? 'Updating' : 'Updated', method: 'None' };
    });
    return { report: { whole: true, rows }, total: rows.length };
  }

  private refuseIfTold(): void {
    this.failInOutage();
    const { refusal, deleted } = this.conditions;
    if (!refusal && !deleted) return;
    const facts = { workloadMissing: deleted };
    throw ApplicationFailure.nonRetryable(refusal ?? 'It is missing.', 'Refused', undefined, facts);
  }

  private failInOutage(): void {
    if (this.conditions.outage) throw ApplicationFailure.retryable('No route.', 'Unreachable');
  }
}

const BLANK = {
  purpose: { kind: 'rollout' },
  rollingBack: false,
  hooks: {},
  unresponsiveNodes: [],
  unconfirmed: [],
  versions: {},
};
