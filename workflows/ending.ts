import { ActivityFailure, ApplicationFailure, TemporalFailure } from '@temporalio/workflow';
import type { RefusalFacts } from '../core/api/refusal.js';
import { type Status, blankStatus } from '../core/api/status.js';
import { recordStatus } from './reporting.js';

/** An activity's error, without Temporal's wrapping. */
export function causeOf(error: unknown): { message: string; type?: string; details?: unknown[] } {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (!(error instanceof TemporalFailure)) {
    return { message: `Stayput met an unexpected error (${String(error)})`, type: 'Unexpected' };
  }
  if (!(cause instanceof ApplicationFailure)) {
    return { message: (cause as Error | undefined)?.message ?? 'unknown' };
  }
  return {
    message: cause.message,
    type: cause.type ?? undefined,
    details: cause.details ?? undefined,
  };
}

function refusalFacts(error: unknown): RefusalFacts | undefined {
  return causeOf(error).details?.[1] as RefusalFacts | undefined;
}

export function isWorkloadMissing(error: unknown): boolean {
  return refusalFacts(error)?.workloadMissing === true;
}

/** Whether asking again would bring the same answer, unlike after an outage. */
export function isPermanent(error: unknown): boolean {
  const { type } = causeOf(error);
  return type === 'Refused' || type === 'Unexpected';
}

/** Fails the workflow with its status as the detail, and leaves that status in the memo. */
export function failWith(status: Status, type: string = status.phase): never {
  recordStatus(status);
  throw ApplicationFailure.nonRetryable(status.message, type, status);
}

/** The status of a workflow whose request did not pass an activity's checks. Rethrows other errors. */
export function refusedBy(error: unknown): Status {
  if (!(error instanceof ActivityFailure)) throw error;
  const { message, details } = causeOf(error);
  const unconfirmedClaims = (details?.[0] as string[] | null | undefined) ?? undefined;
  const { claimUids } = refusalFacts(error) ?? {};
  return { ...blankStatus('Refused', message), unconfirmedClaims, claimUids };
}

/** Its type tells a client whether sending the request again could help. */
export function failAsRefused(status: Status, error: unknown): never {
  failWith(status, isPermanent(error) ? 'Refused' : 'Unreachable');
}

/** Runs the checks that come before any write. If they do not pass, that ends the workflow. */
export async function orRefuse<T>(
  check: () => Promise<T>,
  onRefusal?: (status: Status) => void,
): Promise<T> {
  try {
    return await check();
  } catch (error) {
    const status = refusedBy(error);
    onRefusal?.(status);
    failAsRefused(status, error);
  }
}
