import { activityInfo } from '@temporalio/activity';
import { isUnreadable } from '../core/api/payloads.js';
import { Refusal } from '../core/api/refusal.js';
import { upgradeFirstResult } from '../migrations/first-results.js';
import { lacksCodec, recordedCalls } from './history/read.js';

/**
 * When the user made the request, and in which run. A reset and a retry of the workflow keep both.
 */
export interface RequestOrigin {
  startedAt: string;
  /** The ID of that run. */
  askedIn?: string;
}

export function isRerun(askedIn: string | undefined): askedIn is string {
  return askedIn !== undefined && askedIn !== activityInfo().workflowExecution?.runId;
}

/**
 * What the calling activity returned in the run that the user started, if this run is a reset or
 * a retry of that one. The names in a request mean the pods and claims that had them at that time.
 */
export async function firstResult<T>(askedIn: string | undefined): Promise<T | undefined> {
  if (!isRerun(askedIn)) return undefined;
  const { activityType, workflowExecution } = activityInfo();
  const run = { workflowId: workflowExecution?.workflowId ?? '', runId: askedIn };
  const first = (await recordedCalls(run, activityType)).find(
    ({ outcome }) => outcome === 'completed',
  );
  if (isUnreadable(first?.result)) lacksCodec();
  if (first) return upgradeFirstResult(first) as T;
  throw new Refusal(
    'This workflow was reset or retried, and Temporal has no record of which pods and claims its first run meant. Nothing more is deleted. Send the request again.',
  );
}
