import { workflowInfo } from '@temporalio/workflow';
import type { Prepared } from '../../activities/prepare/prepared.js';
import { formatDuration } from '../../core/api/duration.js';
import type { EndPhase, Phase, Status, StatusSummary } from '../../core/api/status.js';
import { listOf, plainText } from '../../core/api/text.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { PodStatusCache, type SavedPodStatuses } from '../../core/progress/pod-status-cache.js';
import type { ReconcileResult } from '../../core/progress/reconcile-result.js';
import { type StatusDigest, omissionNote } from '../../core/progress/status-delta.js';
import {
  type StepState,
  initialStepState,
  modeOf,
  partitionsOf,
  waitingStepOf,
} from '../../core/progress/step-state.js';
import { readSteps } from '../../core/progress/steps.js';
import type { Hold } from '../../core/stored/hold.js';
import type { CarriedOver } from '../entry.js';

const MAX_NOTES = 20;

/** What one run hands to the next. */
export interface Saved extends CarriedOver {
  course: StepState;
  goal?: DesiredState;
  hold?: Hold;
  startedAt: string;
  total: number;
  held: boolean;
  notes: string[];
  recordsPins?: boolean;
  previousRevision?: number;
  /** When the timer of the present step ends. */
  timerEnds?: number;
  /** The pods have come to rest, and the workload is parked if it can be. */
  resting?: boolean;
  cancelled?: boolean;
  /** What replacing the StatefulSet object has changed, which no rollback undoes. */
  reshaped?: string;
  ledger?: SavedPodStatuses;
}

/** A rollout's step, signals and unconfirmed writes. Everything else is read from the cluster. */
export class State {
  readonly ledger: PodStatusCache;
  /** Rises whenever the goal changes, which outdates what an activity has decided. */
  epoch = 0;
  /** The epoch of the goal that the last activity was given. */
  decidedAt = 0;
  /** What is being done or waited for. */
  doing = 'checking the request';
  /** By activity: its failures since it last succeeded, and when the first of them was. */
  readonly failures = new Map<string, { count: number; since: number }>();
  /** The StatefulSet object is being replaced, and may be missing. */
  reshaping = false;
  ending?: { phase: EndPhase; message: string };

  constructor(readonly saved: Saved = freshState()) {
    this.ledger = new PodStatusCache(saved.ledger);
  }

  get course(): StepState {
    return this.saved.course;
  }

  /** The part of the goal that the workflow keeps, to be changed in place. */
  get kept(): DesiredState {
    return this.saved.goal as DesiredState;
  }

  get goal(): DesiredState {
    return {
      ...this.kept,
      previousRun: workflowInfo().continuedFromExecutionRunId,
      mode: modeOf(this.course),
      partitions: partitionsOf(this.course),
      vacated: [...this.ledger.vacated],
    };
  }

  steer(change: Partial<StepState>): void {
    const before = this.course;
    const course = (this.saved.course = { ...before, ...change });
    const moved =
      course.index !== before.index ||
      course.detour !== before.detour ||
      course.catchingUp !== before.catchingUp;
    if (moved || course.stall !== before.stall || course.abort !== before.abort) {
      this.saved.timerEnds = undefined;
      this.saved.resting = false;
    }
    if (course.stall !== before.stall) this.failures.clear();
    if (this.saved.goal) this.kept.blockedSince = undefined;
    this.epoch++;
  }

  note(text: string): void {
    this.saved.notes = [...this.saved.notes, text].slice(-MAX_NOTES);
  }

  /** Takes on a checked request. A second time, as after someone else's change, the step stays. */
  adopt({ goal, report, total, notes, write, recordsPins, previousRevision }: Prepared): void {
    const { saved } = this;
    saved.notes = [...notes.filter((note) => !saved.notes.includes(note)), ...saved.notes];
    Object.assign(saved, { total, recordsPins, previousRevision, hold: write?.hold ?? saved.hold });
    saved.goal = { ...goal, retriedAt: saved.goal?.retriedAt ?? 0 };
    this.ledger.apply(report, this.ledger.known());
  }

  accept(): void {
    if (this.course.steps.length === 0) this.steer({ steps: readSteps(this.kept.options.steps) });
  }

  absorb(outlook: ReconcileResult, known: StatusDigest): void {
    const { kept, saved } = this;
    if (outlook.report) this.ledger.apply(outlook.report, known);
    saved.total = outlook.total ?? saved.total;
    saved.held = outlook.held ?? saved.held;
    kept.versions = outlook.versions;
    kept.cooldown = outlook.cooldown ?? kept.cooldown;
    if (outlook.confirmed) kept.unconfirmed = [];
    for (const key of outlook.spentHooks) delete kept.hooks[key];
  }

  save(): Saved {
    return { ...this.saved, savedBy: workflowInfo().runId, ledger: this.ledger.save() };
  }

  status(): Status {
    const pods = this.ledger.pods(this.isTurned);
    const brief = this.brief();
    const notes = [...brief.notes, ...omissionNote(pods.length, this.ledger.size)];
    return { ...brief, notes, pods, previousRevision: this.saved.previousRevision };
  }

  brief(): StatusSummary {
    const { course, saved, ledger } = this;
    const counts = ledger.counts(this.isTurned);
    const strays = [...ledger.strays];
    const notes =
      strays.length > 0
        ? [...saved.notes, `Kubernetes itself brought back ${listOf(strays)} on this template.`]
        : saved.notes;
    const phase = this.phase();
    return {
      phase,
      message: plainText(this.ending?.message ?? this.message(phase, counts.updated)),
      step: course.steps.length > 0 ? course.index + 1 : 0,
      steps: course.steps.length,
      ...{ total: saved.total, ...counts, held: saved.held, notes: notes.map(plainText) },
    };
  }

  private get isTurned(): boolean {
    return this.saved.goal?.rollingBack === true && this.kept.purpose.kind === 'rollout';
  }

  private phase(): Phase {
    const { course } = this;
    if (this.ending) return this.ending.phase;
    if (course.stall && this.saved.resting) return 'Stalled';
    if (course.paused) return 'Paused';
    if (course.abort !== undefined) return 'RollingBack';
    return waitingStepOf(course) && this.saved.resting ? 'Waiting' : 'Progressing';
  }

  private message(phase: Phase, updated: number): string {
    const { course } = this;
    if (course.steps.length === 0) return this.doing;
    const count = `${updated} of ${this.saved.total} ${this.isTurned ? 'left to roll back' : 'updated'}`;
    const wait = waitingStepOf(course);
    if (phase === 'Stalled') {
      const ways =
        course.abort === undefined
          ? 'advance to try again, or abort to roll back'
          : 'advance to try again';
      return `${count}; ${course.stall?.why.replace(/\.$/, '')}. Send ${ways}.`;
    }
    if (phase === 'Paused') return `${count}; paused until resume`;
    if (phase !== 'Waiting') return `${count}; ${this.doing}`;
    return `${count}; waiting ${wait?.kind === 'timer' ? `${formatDuration(wait.ms)}, or ` : ''}for advance`;
  }
}

function freshState(): Saved {
  const startedAt = workflowInfo().startTime.toISOString();
  return { course: initialStepState(), startedAt, total: 0, held: false, notes: [] };
}
