import { defineQuery, defineSignal } from '@temporalio/workflow';
import { type Advance, STATUS_QUERY } from '../core/api/contract.js';
import type { Status, StatusSummary } from '../core/api/status.js';

export const pauseSignal = defineSignal('pause');
export const resumeSignal = defineSignal('resume');
export const advanceSignal = defineSignal<[Advance?]>('advance');
export const abortSignal = defineSignal('abort');
export const supersedeSignal = defineSignal('supersede');
export const statusQuery = defineQuery<Status>(STATUS_QUERY);

export interface Progress {
  id: string;
  status: StatusSummary;
  /** Whether the rollout has been aborted. An earlier release left it out. */
  aborted?: boolean;
}

/** From a rollout to the workflow whose child it is, since workflows cannot query each other. */
export const progressSignal = defineSignal<[Progress]>('progress');
