import type { SignalName } from '../../core/api/contract.js';
import { formatDuration } from '../../core/api/duration.js';
import type { EndPhase, Phase, Status, StatusSummary } from '../../core/api/status.js';
import { listOf, plainText } from '../../core/api/text.js';
import { type SavedSignals, SignalLog } from '../../core/progress/signal-log.js';
import { omissionNote } from '../../core/progress/status-delta.js';
import { stepsOf, waitingStepOf } from '../../core/progress/step-state.js';
import { type Situation, type Work, awaitsHandOver, phaseOf, windowOpensAt } from './phase.js';
import type { StepTracker } from './step-tracker.js';
import type { WorkloadState } from './workload-state.js';

const MOST_NOTES = 20;

/** The parts of a status that follow from neither the progress nor the cluster. */
export type Remarks = Pick<Status, 'notes' | 'evidence' | 'optionsFrom' | 'previousRevision'>;

export interface SavedStatus {
  remarks: Remarks;
  signals: SavedSignals;
  work: Work;
}

/** What a run says of itself, and the signals that would do something. */
interface Description {
  text: string;
  accepts?: SignalName[];
}

/** A run's status, as the query `status` returns it. */
export class RunStatus {
  work: Work = { kind: 'doing', what: 'checking the request' };
  remarks: Remarks = { notes: [] };
  /** How many reads of a stall's evidence are under way. Nobody is told of a stall without it. */
  pendingEvidence = 0;
  /** After a reset, its counts are shown until the pods have been read again. */
  beforeReset?: StatusSummary;
  ending?: { phase: EndPhase; message: string };
  readonly signals = new SignalLog();

  constructor(
    private readonly steps: StepTracker,
    private readonly workload: WorkloadState,
  ) {}

  save(): SavedStatus {
    return { remarks: this.remarks, signals: this.signals.saved, work: this.work };
  }

  restore({ remarks, signals, work }: SavedStatus): void {
    this.work = work;
    this.remarks = remarks;
    Object.assign(this.signals.saved, signals);
  }

  doing(what: string): void {
    this.work = { kind: 'doing', what };
  }

  note(text: string): void {
    this.remarks.notes = [...this.remarks.notes, text].slice(-MOST_NOTES);
  }

  get situation(): Situation {
    const { progress, podsAtRest } = this.steps;
    return { progress, work: this.work, isSettled: podsAtRest && this.pendingEvidence === 0 };
  }

  /** A run that is stopping reads Progressing, so that clients go on waiting for its end. */
  get phase(): Phase {
    return this.ending?.phase ?? (this.steps.isStopping ? 'Progressing' : phaseOf(this.situation));
  }

  /** With `rollback: Never`, `abort` can end only a run that has changed nothing yet. */
  get abortStalls(): boolean {
    const { workload, steps } = this;
    if (!workload.isPrepared || !steps.canRollBack || steps.step === 0) return false;
    if (workload.facts.awaitsGrowth) return false;
    const hasChanged = workload.facts.held || workload.pods.counts(false).updated > 0;
    return workload.request.options.rollback === 'Never' && hasChanged;
  }

  full(): Status {
    const summary = this.summary();
    const cache = this.workload.pods;
    const pods = cache.pods(this.countsDown);
    const notes = [...summary.notes, ...omissionNote(pods.length, cache.size)];
    return { ...summary, notes, pods, previousRevision: this.remarks.previousRevision };
  }

  summary(): StatusSummary {
    const { phase, remarks } = this;
    const { progress, step } = this.steps;
    const counts = this.counts();
    const { text, accepts } = this.describe(phase);
    const message = step === 0 || this.ending ? text : `${this.describeCounts(counts)}; ${text}`;
    const until = phase === 'Waiting' && (windowOpensAt(this.situation) ?? progress.timerEnds);
    const recreated = this.workload.pods.recreatedByKubernetes();
    const onRecreated = `Kubernetes itself brought back ${listOf(recreated)} on this template.`;
    return {
      phase,
      message: plainText(message),
      step,
      steps: stepsOf(progress).length,
      ...counts,
      notes: [...remarks.notes, ...(recreated.length > 0 ? [onRecreated] : [])].map(plainText),
      accepts,
      waitsUntil: until ? new Date(until).toISOString() : undefined,
      signals: this.signals.latest,
      evidence: remarks.evidence,
      optionsFrom: remarks.optionsFrom,
    };
  }

  /** In a rollback, `updated` counts the pods that are left to roll back. */
  get countsDown(): boolean {
    return this.workload.isRollingBack && this.steps.canRollBack;
  }

  private counts(): Pick<Status, 'total' | 'updated' | 'inPlace' | 'recreated' | 'held'> {
    const { isPrepared, facts, pods } = this.workload;
    const now = { total: facts.total, ...pods.counts(this.countsDown), held: facts.held };
    const { total, updated, inPlace, recreated, held } = (!isPrepared && this.beforeReset) || now;
    return { total, updated, inPlace, recreated, held };
  }

  private describeCounts({ updated, total }: Pick<Status, 'updated' | 'total'>): string {
    // A surge has more pods than replicas.
    const count = updated > total ? updated : `${updated} of ${total}`;
    return `${count} ${this.countsDown ? 'left to roll back' : 'updated'}`;
  }

  private describe(phase: Phase): Description {
    const { ending, work } = this;
    const { progress, isStopping, isAborted, canRollBack } = this.steps;
    if (ending) return { text: ending.message };
    if (isStopping) return { text: 'stopping', accepts: [] };
    const abort: SignalName[] = isAborted || this.abortStalls ? [] : ['abort'];
    if (phase === 'Stalled') {
      const rollsBack = canRollBack && !this.workload.facts.awaitsGrowth;
      const orAbort = abort.length > 0 ? `, or abort to ${rollsBack ? 'roll back' : 'stop'}` : '';
      const text = `${progress.stall?.why.replace(/\.$/, '')}. Send advance to try again${orAbort}.`;
      return { text, accepts: ['advance', ...abort] };
    }
    if (phase === 'Paused') return { text: 'paused until resume', accepts: ['resume', ...abort] };
    const step = phase === 'Waiting' ? waitingStepOf(progress) : undefined;
    switch (step?.kind) {
      case 'pause':
        return { text: 'waiting for advance', accepts: ['advance', ...abort] };
      case 'timer': {
        const text = `waiting ${formatDuration(step.ms)}, or for advance`;
        return { text, accepts: ['advance', 'pause', ...abort] };
      }
      case undefined: {
        const text = work.kind === 'wait' ? `waiting for ${work.why}` : work.what;
        if (this.workload.facts.awaitsGrowth) return { text, accepts: abort };
        return { text, accepts: [awaitsHandOver(this.situation) ? 'advance' : 'pause', ...abort] };
      }
    }
  }
}
