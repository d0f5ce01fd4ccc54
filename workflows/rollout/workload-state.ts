import { workflowInfo } from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import type { Progress } from '../../core/api/progress.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { BEFORE_ROLLOUT_KEY, type HookState } from '../../core/progress/hook-calls.js';
import { PodStatusCache, type SavedPodStatuses } from '../../core/progress/pod-status-cache.js';
import type { PodAction, ReconcileResult } from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { isOnlySuperseded, modeOf, partitionsOf } from '../../core/progress/step-state.js';
import type { Hold } from '../../core/stored/hold.js';
import type { StepTracker } from './step-tracker.js';

/** What a run knows of its workload, beyond what the planner reads afresh at each decision. */
export interface WorkloadFacts {
  total: number;
  held: boolean;
  /** The hold as this run last wrote it, in case someone removes or damages the annotation. */
  lastHold?: Hold;
  /** After an external stall the hold is written again, since someone may have changed it. */
  mayBeChanged?: boolean;
  /** Its options or its update strategy have changed since the run read them. */
  hasNewSettings?: boolean;
  /** The run turns its pin policy on, at its start or with an eviction, and off at its end. */
  usesPins?: boolean;
  /** The immutable fields that were changed by replacing the StatefulSet object, in words. */
  replacedFields?: string;
  /** The pods are done, and only their volumes are waited for. */
  awaitsGrowth?: boolean;
  /** How that wait ended, as a sentence. */
  growth?: string;
  /** What the message of a rollback says of ConfigMaps and Secrets. */
  configNote?: string;
  /** The StatefulSet object may be missing. */
  isBeingReplaced?: boolean;
}

export interface SavedWorkload {
  facts: WorkloadFacts;
  desired?: DesiredState;
  pods: SavedPodStatuses;
}

/** The planner's input, and what its answers have said of the workload and its pods. */
export class WorkloadState {
  facts: WorkloadFacts = { total: 0, held: false };
  pods = new PodStatusCache();
  /** The desired state, but for the fields that follow from the progress. */
  private base?: DesiredState;
  /** Counts the hooks that have ended, and the changes of settings. */
  private changes = 0;
  /** The revision of the progress at which `blockedSince` was measured. */
  private blockedAt = 0;

  constructor(private readonly steps: StepTracker) {}

  save(): SavedWorkload {
    return { facts: this.facts, desired: this.base, pods: this.pods.save() };
  }

  restore({ facts, desired, pods }: SavedWorkload): void {
    this.facts = facts;
    this.base = desired;
    this.pods = new PodStatusCache(pods);
    this.blockedAt = this.steps.progress.revision;
  }

  /** The request has been checked, so that `request` and `desired` can be read. */
  get isPrepared(): boolean {
    return this.base !== undefined;
  }

  get request(): Readonly<Pick<DesiredState, 'target' | 'options' | 'purpose' | 'rollout'>> {
    return this.prepared;
  }

  /** The hold names the last good template, which follows an abort by one write. */
  get isRollingBack(): boolean {
    return this.base?.rollingBack === true;
  }

  /** Rises with each change that outdates the planner's last answer. */
  get generation(): number {
    return this.steps.progress.revision + this.changes;
  }

  desired(progress: Progress = this.steps.progress): DesiredState {
    const { hooks, blockedSince } = this.prepared;
    return {
      ...this.prepared,
      progress: this.steps.canRollBack ? progress : undefined,
      mode: this.steps.isStopping ? 'stall' : modeOf(progress),
      onlySuperseded: isOnlySuperseded(progress) || undefined,
      partitions: partitionsOf(progress),
      retriedAt: progress.retriedAt ?? 0,
      handOverApproved: progress.handOverApproved,
      hooks: progress.beforeRolloutPassed ? { ...hooks, [BEFORE_ROLLOUT_KEY]: 'passed' } : hooks,
      blockedSince: this.blockedAt === progress.revision ? blockedSince : undefined,
      previousRun: workflowInfo().continuedFromExecutionRunId,
      vacated: this.pods.vacatedSlots(),
    };
  }

  requestChecked(prepared: Prepared): void {
    const { desired, total, report, recordsPins, write, held = this.facts.held } = prepared;
    const lastHold = write?.hold ?? prepared.lastHold ?? this.facts.lastHold;
    const usesPins = recordsPins === true || this.facts.usesPins;
    this.base = desired;
    const { configNote = this.facts.configNote } = prepared;
    this.facts = { ...this.facts, total, usesPins, lastHold, held, configNote };
    this.pods.apply(report, this.pods.digest());
  }

  settingsChanged(): void {
    this.facts.hasNewSettings = true;
    this.changes++;
  }

  optionsChanged({ options, purpose, pin, settledAt }: DesiredState): void {
    Object.assign(this.prepared, { options, purpose, pin, settledAt });
    this.changes++;
  }

  holdWritten(hold: Hold, versions: DesiredState['versions']): void {
    this.facts = { ...this.facts, held: true, lastHold: hold };
    Object.assign(this.prepared, { template: hold.template, versions });
  }

  rollbackStarted(): void {
    if (!this.isRollingBack) this.pods.startRollback();
    Object.assign(this.prepared, { rollingBack: true, hooks: {} });
  }

  /** `sent` is the digest that the activity was given, to which its report is the difference. */
  planReceived(result: ReconcileResult, sent: StatusDigest, isOutdated: boolean): void {
    const { facts, prepared } = this;
    if (result.report) this.pods.apply(result.report, sent);
    facts.total = result.total ?? facts.total;
    facts.held = result.held ?? facts.held;
    prepared.versions = result.versions;
    prepared.cooldown = result.cooldown ?? prepared.cooldown;
    if (result.confirmed) prepared.unconfirmed = [];
    for (const key of result.spentHooks) delete prepared.hooks[key];
    if (isOutdated) return;
    prepared.blockedSince = result.blockedSince;
    this.blockedAt = this.steps.progress.revision;
  }

  podWritesStarted(actions: PodAction[]): void {
    const { prepared } = this;
    const nodes = actions.flatMap(({ unresponsiveNode }) => unresponsiveNode ?? []);
    prepared.unresponsiveNodes = [...new Set([...prepared.unresponsiveNodes, ...nodes])];
    this.facts.usesPins ||= prepared.pin !== 'None' && actions.some(({ verb }) => verb === 'evict');
  }

  /** The activity gave no answer, so its writes may still take effect. */
  podWritesUnconfirmed(actions: PodAction[]): void {
    this.prepared.unconfirmed = actions.map(({ pod }) => pod);
    this.pods.recordActions(actions);
  }

  delayWrites(ms: number, why: string): void {
    this.prepared.cooldown = { until: Date.now() + ms, why };
  }

  setHook(key: string, state: HookState): void {
    this.prepared.hooks[key] = state;
    if (state !== 'running') this.changes++;
  }

  /** The planner asks again for each forgotten hook that is still needed. */
  forgetHooks(forgets: (state: HookState, key: string) => boolean): void {
    if (!this.base) return;
    const kept = Object.entries(this.base.hooks).filter(([key, state]) => !forgets(state, key));
    this.base.hooks = Object.fromEntries(kept);
  }

  private get prepared(): DesiredState {
    if (!this.base) throw new Error('The request has not been checked yet.');
    return this.base;
  }
}
