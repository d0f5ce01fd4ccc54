import { defineQuery, defineSignal, defineUpdate } from '@temporalio/workflow';
import { type Advance, STATUS_QUERY, type Signature } from '../core/api/contract.js';
import type { SignalRecord, Status, StatusSummary } from '../core/api/status.js';

export const pauseSignal = defineSignal<[Signature?]>('pause');
export const resumeSignal = defineSignal<[Signature?]>('resume');
export const advanceSignal = defineSignal<[Advance?]>('advance');
export const abortSignal = defineSignal<[Signature?]>('abort');
export const supersedeSignal = defineSignal<[Signature?]>('supersede');
export const statusQuery = defineQuery<Status>(STATUS_QUERY);

// Each does what the signal of its name does, and answers whether that counted.
export const pauseUpdate = defineUpdate<SignalRecord, [Signature?]>('pause');
export const resumeUpdate = defineUpdate<SignalRecord, [Signature?]>('resume');
export const advanceUpdate = defineUpdate<SignalRecord, [Advance?]>('advance');
export const abortUpdate = defineUpdate<SignalRecord, [Signature?]>('abort');
export const supersedeUpdate = defineUpdate<SignalRecord, [Signature?]>('supersede');

export interface Progress {
  id: string;
  status: StatusSummary;
  /** Whether the rollout has been aborted. */
  aborted: boolean;
  /** Rises with each, since Temporal may deliver two signals out of order. */
  sequence: number;
}

/** From a rollout to the workflow whose child it is, since workflows cannot query each other. */
export const progressSignal = defineSignal<[Progress]>('progress');
