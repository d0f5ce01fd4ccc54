import type { Advance } from '../api/contract.js';
import type { Mode } from './desired-state.js';
import { type Amount, type Step, isAmount, partitionOf } from './steps.js';

export interface Stall {
  why: string;
  /** Someone else changed the workload, so trying again means applying the change again. */
  foreign?: boolean;
}

/** Where a rollout is in its steps, and what its signals ask. Plain data, to outlive a run. */
export interface StepState {
  steps: Step[];
  index: number;
  /** Partitions that `advance` asked for. */
  extra: Amount[];
  /** The latest of them is being moved to, or waited at. */
  detour?: 'moving' | 'waiting';
  /** Pods are brought to the partition again before the present step waits. */
  catchingUp?: boolean;
  paused: boolean;
  stall?: Stall;
  /** Why it rolls back, once it does. */
  abort?: string;
  superseded: boolean;
}

export function initialStepState(): StepState {
  return { steps: [], index: 0, extra: [], paused: false, superseded: false };
}

/** What the steps themselves wait at, whatever the signals say. */
export function waitingStepOf(course: StepState): Exclude<Step, { kind: 'partition' }> | undefined {
  if (course.abort !== undefined || course.detour === 'moving' || course.catchingUp)
    return undefined;
  const step = course.detour ? ({ kind: 'pause' } as const) : course.steps[course.index];
  return step?.kind === 'partition' ? undefined : step;
}

export function modeOf(course: StepState): Mode {
  if (course.stall || course.superseded) return 'stall';
  if (course.paused || waitingStepOf(course)) return 'rest';
  const last = course.index >= course.steps.length - 1 && !course.detour;
  return last || course.abort !== undefined ? 'end' : 'move';
}

export function partitionsOf(course: StepState): Amount[] {
  if (course.abort !== undefined) return ['100%'];
  const passed = course.steps.slice(0, course.detour ? course.index : course.index + 1);
  return [
    ...passed.flatMap((step) => (step.kind === 'partition' ? [step.amount] : [])),
    ...course.extra,
  ];
}

export function nextStep(course: StepState): StepState {
  if (course.catchingUp) return { ...course, catchingUp: false };
  if (course.detour === 'moving') return { ...course, detour: 'waiting' };
  return {
    ...course,
    detour: undefined,
    index: Math.min(course.index + 1, course.steps.length - 1),
  };
}

/** The payload of `advance`, or what is wrong with it. */
export function readAdvance(payload: unknown): Advance | string {
  const given = payload ?? {};
  const { step, to, ...unknown } = given as Advance;
  const wellFormed =
    (step === undefined || Number.isInteger(step)) && (to === undefined || isAmount(to));
  if (typeof given !== 'object' || !wellFormed || Object.keys(unknown).length > 0) {
    return 'its payload must be { step: a number, to: a count or percent }';
  }
  return { step, to };
}

/** The course after `advance`, or why the signal is ignored. */
export function advance(course: StepState, payload: unknown, total: number): StepState | string {
  const asked = readAdvance(payload);
  if (typeof asked === 'string') return asked;
  const { step, to } = asked;
  if (step !== undefined && step !== course.index + 1)
    return `it is for step ${step}, and this is step ${course.index + 1}`;
  if (!course.stall && !course.paused && !waitingStepOf(course)) return 'pods are moving';
  const going = { ...course, paused: false, stall: undefined };
  // Someone else's template may have undone the partition that this step waits at.
  if (to === undefined && course.stall?.foreign && waitingStepOf(course))
    return { ...going, catchingUp: true };
  if (to === undefined) return waitingStepOf(course) && !course.stall ? nextStep(going) : going;

  const count = partitionOf([to], total);
  if (count <= partitionOf(partitionsOf(course), total))
    return `${to} is not beyond the present partition`;
  const beyond = course.steps.findIndex(
    (each, index) =>
      index > course.index &&
      each.kind === 'partition' &&
      partitionOf([each.amount], total) > count,
  );
  const index = Math.max(course.index, (beyond < 0 ? course.steps.length - 1 : beyond) - 1);
  return { ...going, index, catchingUp: false, detour: 'moving', extra: [...course.extra, to] };
}
