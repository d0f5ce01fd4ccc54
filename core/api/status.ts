import type { FleetProgress } from './fleet-progress.js';
import { isFields } from './json.js';
import type { Progress } from './progress.js';
import type { Target } from './target.js';

export const SIGNALS = ['pause', 'resume', 'advance', 'abort', 'supersede'] as const;
export type SignalName = (typeof SIGNALS)[number];

const END_PHASES = ['Succeeded', 'RolledBack', 'Superseded', 'Refused'] as const;
export const PHASES = [
  'Progressing',
  'Waiting',
  'Paused',
  'Stalled',
  'RollingBack',
  ...END_PHASES,
] as const;

export type EndPhase = (typeof END_PHASES)[number];
export type Phase = (typeof PHASES)[number];

export type PodState = 'Pending' | 'Updating' | 'Updated' | 'Failed' | 'Skipped';
export type MethodKind = 'None' | 'InPlace' | 'Recreate';

export interface PodStatus {
  name: string;
  /** Empty while the pod has no node. */
  node: string;
  state: PodState;
  method: MethodKind;
  why: string;
  /** What is happening to the pod right now, while it is Updating or Failed. */
  detail?: string;
  /** A StatefulSet pod's instance ID. */
  ordinal?: number;
}

/** A signal that a run has received. It is also the answer of the signal's Update. */
export interface SignalRecord {
  name: SignalName;
  time: string;
  counted: boolean;
  /** Why it did not count. */
  why?: string;
  by?: string;
  /** Kubernetes has checked `by`. Otherwise that is only what the sender claims. */
  verified: boolean;
  reason?: string;
  id?: string;
  /** The step that the run was at. */
  step?: number;
}

/** What a pod showed when the run stalled on it. */
export interface Evidence {
  pod: string;
  container?: string;
  exitCode?: number;
  /** Why the container ended, such as OOMKilled. */
  reason?: string;
  terminationMessage?: string;
  /** Its Warning Events, oldest first. */
  events: string[];
  /** The last lines. Absent unless the worker may read logs. */
  log?: string[];
}

/**
 * Where each option came from, by keys such as `steps` and `hooks.afterReady`: `recipe NAME`,
 * `RolloutPolicy NAME`, `annotation` or `request`. One that is absent has its default.
 */
export type OptionSources = Record<string, string>;

/** The status without its pods: what the memo holds. */
export interface StatusSummary {
  phase: Phase;
  message: string;
  /** Counted from 1. It is 0 until the request has been checked and accepted. */
  step: number;
  steps: number;
  total: number;
  updated: number;
  inPlace: number;
  recreated: number;
  /** Whether the workload's own controller is still kept from replacing pods. */
  held: boolean;
  /** What an operator should know: ignored signals, pods that Kubernetes replaced, warnings. */
  notes: string[];
  /** The signals that would do something now. Absent once it has ended. */
  accepts?: SignalName[];
  /** When its timer ends, or its next window opens. */
  waitsUntil?: string;
  /** The latest signals, oldest first. */
  signals?: SignalRecord[];
  evidence?: Evidence[];
  optionsFrom?: OptionSources;
}

export interface Status extends StatusSummary {
  pods: PodStatus[];
  /** On a refusal: send these back as `deleteClaims` once the user has agreed to lose them. */
  unconfirmedClaims?: string[];
  /**
   * Their UIDs by name. Sent back as `claimUids`, they keep the consent from covering a later claim
   * of the same name.
   */
  claimUids?: Record<string, string>;
  /** The workload's revision before a rollout that changed its template. */
  previousRevision?: number;
}

export interface MemberStatus extends Omit<StatusSummary, 'phase' | 'notes'> {
  /** The workflow ID of its rollout. */
  id: string;
  wave: number;
  phase: Phase | 'Pending';
}

/** `step` is the wave, and the counts are of pods across all members. `pods` is empty. */
export interface FleetStatus extends Status {
  members: MemberStatus[];
}

/** The write to a managed workload that made a worker start a run. */
export interface Origin {
  /** The field manager that last wrote the template, such as `helm`. */
  manager?: string;
  time?: string;
  /** The annotation `kubernetes.io/change-cause`. */
  changeCause?: string;
}

/** The memo of `rollout`, `replace`, `release`, `scale` and `fleet`. */
export interface Memo {
  status?: StatusSummary;
  /** See `podsForMemo`. */
  pods?: PodStatus[];
  /** A fleet has these in place of `pods`. */
  members?: MemberStatus[];
  previousRevision?: number;
  target?: Target;
  /** The fingerprint of the request, by which a repeated one finds its run. */
  request?: string;
  /** The fingerprint of a managed workload's options and strategy, as the run last read them. */
  settings?: string;
  /** The key of the template that is being rolled out. */
  template?: string;
  /** The key of the template that a rollback returns to. */
  fallback?: string;
  /** What the annotation `stayput.dev/wanted` asked of this run, in words. */
  wanted?: string;
  /** The change in a few words, with no env values. */
  change?: string;
  reason?: string;
  /** `guard` if the guard holds the workload's controller for this run. */
  heldBy?: string;
  /** Present if a worker started the run: the version of what it started the run for. */
  trigger?: string;
  /** How many runs in a row workers have started for the same request, counting this one. */
  attempt?: number;
  /** Present if a worker started the run to put pods back after a rollback. */
  repair?: string;
  /** How far it has come, for the run that replaces it after a reset. */
  checkpoint?: Progress;
  fleetCheckpoint?: FleetProgress;
  /** Who started it, by their own claim. */
  startedBy?: string;
  origin?: Origin;
  /** The length of the history when `status` was written, which tells the newer of two. */
  historyLength?: number;
}

/** A memo may be anything that a client sent. */
export function isOrigin(value: unknown): value is Origin {
  return isFields(value) && Object.values(value).every((each) => typeof each === 'string');
}

export const PODS_IN_MEMO = 25;

/**
 * Each write of the memo is copied into the history, so a large workload lists only pods that have
 * failed or are being updated. Clients read the others from the cluster.
 */
export function podsForMemo(pods: PodStatus[]): PodStatus[] {
  if (pods.length <= PODS_IN_MEMO) return pods;
  const failed = pods.filter(({ state }) => state === 'Failed');
  const updating = pods.filter(({ state }) => state === 'Updating');
  return [...failed, ...updating].slice(0, PODS_IN_MEMO);
}

/** The signal without which a run will never go on. A timer or a window needs none. */
export function neededSignal({ phase, waitsUntil }: StatusSummary): SignalName | undefined {
  if (phase === 'Paused') return 'resume';
  return phase === 'Stalled' || (phase === 'Waiting' && !waitsUntil) ? 'advance' : undefined;
}

export function hasEnded(phase: Phase): phase is EndPhase {
  return END_PHASES.some((each) => each === phase);
}

export function blankStatus(phase: Phase, message: string): Status {
  const counts = { step: 0, steps: 0, total: 0, updated: 0, inPlace: 0, recreated: 0 };
  return { phase, message, ...counts, held: false, notes: [], pods: [] };
}

export function summaryOfStatus(status: StatusSummary): StatusSummary {
  const { phase, message, step, steps, total, updated, inPlace, recreated, held, notes } = status;
  const { accepts, waitsUntil, signals, evidence, optionsFrom } = status;
  const counts = { step, steps, total, updated, inPlace, recreated };
  return {
    phase,
    message,
    ...counts,
    held,
    notes,
    accepts,
    waitsUntil,
    signals,
    evidence,
    optionsFrom,
  };
}

export type HookStage =
  'beforeRollout' | 'handOver' | 'beforeUpdate' | 'afterReady' | 'afterRollout' | 'beforeScaleIn';

/** What a pod answers to `leader.probe` and `leader.shard`. */
export interface Member {
  role: 'Leader' | 'Follower' | 'Unknown';
  shard?: string;
  /** Why its role is unknown. */
  why?: string;
}
