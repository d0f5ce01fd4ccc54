/* What the workflow `disruption` and its activity tell each other. */
import type { Options } from '../api/spec.js';
import type { Target } from '../api/target.js';
import type { HookCall, HookState } from '../progress/hook-calls.js';
import type { DisruptionWait } from './waits.js';

export interface DisruptionState {
  target: Target;
  /** By `hookKey`. A failure is forgotten when its hooks are due again. */
  hooks: Record<string, HookState>;
  /** The UIDs of the pods whose hand-over has been tried. A cordon alone gets one try. */
  tried: string[];
  /** When a worker last asked for the workflow. A cordon alone counts for `timeout` from then. */
  askedAt: number;
  /** The message of the last wait. Only another is reported before `reportBy`. */
  heard?: string;
  reportBy?: number;
}

export type DisruptionStep =
  | { kind: 'hooks'; call: HookCall; options: Options; message: string }
  | { kind: 'removed'; message: string }
  /** `isStalled`: a scale-in's hook has failed, or its wait has outlasted `timeout`. */
  | { kind: 'wait'; message: string; waits: DisruptionWait[]; isStalled: boolean }
  | { kind: 'done' };
