import type { Advance } from '../api/contract.js';
import { isFields } from '../api/json.js';
import type { Mode } from './desired-state.js';
import { type Amount, EVERY_POD, type Step, amountsOf, isAmount, partitionOf } from './steps.js';

export interface Stall {
  why: string;
  /** Someone else changed the workload, so trying again means applying the change again. */
  external?: boolean;
  /** Nothing has failed. The run is being stopped. */
  stopping?: boolean;
}

/** Where a rollout is in its steps, and what its signals ask. Runs in flight carry these keys. */
export interface StepState {
  steps: Step[];
  index: number;
  /** Partitions that `advance` asked for. */
  extra: Amount[];
  /** The rollout is moving to the last of `extra`, or waits there for `advance`. */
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

export type WaitingStep = Exclude<Step, { kind: 'partition' }>;

/** The step that the rollout waits at, if any. The signal `pause` and a stall are not steps. */
export function waitingStepOf(state: StepState): WaitingStep | undefined {
  if (state.abort !== undefined || state.detour === 'moving' || state.catchingUp) return undefined;
  const step: Step | undefined = state.detour ? { kind: 'pause' } : state.steps[state.index];
  switch (step?.kind) {
    case 'pause':
    case 'timer':
      return step;
    case 'partition':
    case undefined:
      return undefined;
    default:
      return step satisfies never;
  }
}

export function modeOf(state: StepState): Mode {
  if (state.stall || state.superseded) return 'stall';
  if (state.paused || waitingStepOf(state)) return 'rest';
  const last = state.index >= state.steps.length - 1 && !state.detour;
  return last || state.abort !== undefined ? 'end' : 'move';
}

/** Whether the mode is `stall` only because the run was superseded. */
export function isOnlySuperseded({ superseded, stall }: StepState): boolean {
  return superseded && (!stall || stall.stopping === true);
}

export function partitionsOf(state: StepState): Amount[] {
  if (state.abort !== undefined) return [EVERY_POD];
  const passed = state.steps.slice(0, state.detour ? state.index : state.index + 1);
  return [...passed.flatMap(amountsOf), ...state.extra];
}

export function nextStep(state: StepState): StepState {
  if (state.catchingUp) return { ...state, catchingUp: false };
  if (state.detour === 'moving') return { ...state, detour: 'waiting' };
  return {
    ...state,
    detour: undefined,
    index: Math.min(state.index + 1, state.steps.length - 1),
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

/** The state after `advance`, or why the signal is ignored. */
export function advance(state: StepState, payload: unknown, total: number): StepState | string {
  const asked = readAdvance(payload);
  if (typeof asked === 'string') return asked;
  const { step, to } = asked;
  if (step !== undefined && step !== state.index + 1) {
    return `it is for step ${step}, and this is step ${state.index + 1}`;
  }
  if (!state.stall && !state.paused && !waitingStepOf(state)) return 'pods are moving';
  const resumed = { ...state, paused: false, stall: undefined };
  // Someone else's template may have undone the partition that this step waits at.
  if (to === undefined && state.stall?.external && waitingStepOf(state)) {
    return { ...resumed, catchingUp: true };
  }
  if (to === undefined) return waitingStepOf(state) && !state.stall ? nextStep(resumed) : resumed;

  const count = partitionOf([to], total);
  if (count <= partitionOf(partitionsOf(state), total)) {
    return `${to} is not beyond the present partition`;
  }
  const beyond = state.steps.findIndex(
    (each, index) => index > state.index && partitionOf(amountsOf(each), total) > count,
  );
  const index = Math.max(state.index, (beyond < 0 ? state.steps.length - 1 : beyond) - 1);
  return { ...resumed, index, catchingUp: false, detour: 'moving', extra: [...state.extra, to] };
}

/** Whether this `advance` asks for nothing but to go on from that step. */
export function isPlainAdvance(payload: unknown, at: number): boolean {
  if (payload === undefined || payload === null) return true;
  if (!isFields(payload)) return false;
  return Object.entries(payload).every(([key, value]) => key === 'step' && value === at);
}
