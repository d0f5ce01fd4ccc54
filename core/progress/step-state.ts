/* What a rollout's progress means for its pods, and how it moves from one step to the next. */
import type { Advance } from '../api/contract.js';
import { isFields } from '../api/json.js';
import type { Progress } from '../api/progress.js';
import {
  type Amount,
  EVERY_POD,
  type Step,
  amountsOf,
  isAmount,
  partitionOf,
  readSteps,
} from '../api/steps.js';
import { oneLine, shorten } from '../api/text.js';
import type { Mode } from './desired-state.js';

export type WaitingStep = Exclude<Step, { kind: 'partition' }>;

/** Each `advance` goes beyond those before it, so the hold need not keep them all. */
const MOST_ADVANCES = 10;

export const PODS_ARE_MOVING = 'pods are moving';

/** Empty until the request has been accepted. */
export function stepsOf({ steps }: Progress): Step[] {
  return steps ? readSteps(steps) : [];
}

/** The step that the rollout waits at, if any. The signal `pause` and a stall are not steps. */
export function waitingStepOf(progress: Progress): WaitingStep | undefined {
  const { abort, extraStep, catchingUp, index } = progress;
  if (abort !== undefined || extraStep === 'moving' || catchingUp) return undefined;
  if (extraStep === 'waiting') return { kind: 'pause' };
  const step = stepsOf(progress)[index];
  return step?.kind === 'partition' ? undefined : step;
}

export function modeOf(progress: Progress): Mode {
  if (progress.stall || progress.superseded) return 'stall';
  if (progress.paused || waitingStepOf(progress)) return 'rest';
  const isLast = progress.index >= stepsOf(progress).length - 1 && !progress.extraStep;
  return isLast || progress.abort !== undefined ? 'end' : 'move';
}

/** Whether the mode is `stall` only because the run was superseded. */
export function isOnlySuperseded({ superseded, stall }: Progress): boolean {
  return superseded === true && !stall;
}

export function partitionsOf(progress: Progress): Amount[] {
  const { abort, extraStep, index, advancedTo } = progress;
  if (abort !== undefined) return [EVERY_POD];
  const passed = stepsOf(progress).slice(0, extraStep ? index : index + 1);
  return [...passed.flatMap(amountsOf), ...advancedTo];
}

export function nextStep(progress: Progress): Progress {
  if (progress.catchingUp) return { ...progress, catchingUp: undefined };
  if (progress.extraStep === 'moving') return { ...progress, extraStep: 'waiting' };
  const index = Math.min(progress.index + 1, stepsOf(progress).length - 1);
  return { ...progress, extraStep: undefined, index };
}

/** The same step of another list. A step that waits lets the pods reach its new partition first. */
export function withSteps(progress: Progress, steps: Amount[]): Progress {
  const index = Math.min(progress.index, readSteps(steps).length - 1);
  const changed = { ...progress, steps, index, catchingUp: undefined };
  return { ...changed, catchingUp: waitingStepOf(changed) ? true : undefined };
}

/** Someone else's template may have undone the partition that the present step waits at. */
export function withoutStall(progress: Progress): Progress {
  const mayBeUndone = progress.stall?.external && waitingStepOf(progress);
  return { ...progress, stall: undefined, catchingUp: mayBeUndone ? true : progress.catchingUp };
}

/** The payload of `advance`, or what is wrong with it. */
export function readAdvance(payload: unknown): Advance | string {
  const given = payload ?? {};
  const problem = isFields(given)
    ? Object.entries(given).map(problemOfField).find(Boolean)
    : 'is not a JSON object';
  if (problem) return `its payload ${problem}. It may have step, to, by, reason and id`;
  const { step, to } = given as Advance;
  return { step, to };
}

/** `readSignal` has taken out `by`, `reason` and `id` already, unless they are not text. */
function problemOfField([key, value]: [string, unknown]): string | undefined {
  if (value === undefined) return undefined;
  if (key === 'step') {
    return Number.isInteger(value) ? undefined : 'has a "step" that is not a whole number';
  }
  if (key === 'to') {
    return isAmount(value) ? undefined : 'has a "to" that is neither a count nor a percent';
  }
  if (['by', 'reason', 'id'].includes(key)) return `has a value for "${key}" that is not text`;
  return `has the unknown key "${shorten(oneLine(key), 40)}"`;
}

/** The progress after `advance`, or why the signal is ignored. `total` is the number of pods. */
export function advance(progress: Progress, payload: unknown, total: number): Progress | string {
  const asked = readAdvance(payload);
  if (typeof asked === 'string') return asked;
  const { step, to } = asked;
  if (step !== undefined && step !== progress.index + 1) {
    return `it is for step ${step}, and this is step ${progress.index + 1}`;
  }
  if (!progress.stall && !progress.paused && !waitingStepOf(progress)) return PODS_ARE_MOVING;
  const resumed = { ...withoutStall(progress), paused: undefined };
  if (to !== undefined) return advanceTo(resumed, to, total);
  return waitingStepOf(progress) && !progress.stall ? nextStep(resumed) : resumed;
}

/** Skips every step that lies within the partition `to`. */
function advanceTo(progress: Progress, to: Amount, total: number): Progress | string {
  const count = partitionOf([to], total);
  if (count <= partitionOf(partitionsOf(progress), total)) {
    return `${to} is not beyond the present partition`;
  }
  const steps = stepsOf(progress);
  const beyond = steps.findIndex(
    (each, index) => index > progress.index && partitionOf(amountsOf(each), total) > count,
  );
  const index = Math.max(progress.index, (beyond < 0 ? steps.length - 1 : beyond) - 1);
  const advancedTo = [...progress.advancedTo, to].slice(-MOST_ADVANCES);
  return { ...progress, index, catchingUp: undefined, extraStep: 'moving', advancedTo };
}

/** Whether this `advance` asks for nothing but to go on from that step. */
export function isPlainAdvance(payload: unknown, at: number): boolean {
  if (payload === undefined || payload === null) return true;
  if (!isFields(payload)) return false;
  return Object.entries(payload).every(([key, value]) => key === 'step' && value === at);
}
