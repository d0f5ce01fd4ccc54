import {
  ContinueAsNew,
  TemporalFailure,
  makeContinueAsNewFunc,
  setCurrentDetails,
  workflowInfo,
} from '@temporalio/workflow';
import type { RequestOrigin } from '../activities/consent.js';
import { blankStatus } from '../core/api/status.js';
import { noteSubject } from './details.js';
import { causeOf, failWith, orRefuse } from './ending.js';
import { UNREADABLE_BECAUSE, isUnreadable } from './payload-converter.js';
import { readSettings, updateSearchAttributes } from './reporting.js';

/** What a run hands to the next when it continues as new. */
export interface CarriedOver {
  /** The ID of the run that saved it. */
  savedBy?: string;
}

type Origin = Pick<
  ReturnType<typeof workflowInfo>,
  'continuedFromExecutionRunId' | 'attempt' | 'cronSchedule'
>;

/**
 * The second argument of a workflow, if the run before passed it. Any client can pass one, and a
 * retry or a cron run also counts as continued although it has the arguments that the client gave.
 */
export function carriedOver<T extends CarriedOver>(
  given: T | null | undefined,
  { continuedFromExecutionRunId: previous, attempt, cronSchedule }: Origin = workflowInfo(),
): T | undefined {
  if (!previous || !given) return undefined;
  return given.savedBy !== previous && (attempt > 1 || cronSchedule) ? undefined : given;
}

/** Continues as new with the present memo. By default the SDK passes the one that the run began with. */
export function continueWithMemo<T extends CarriedOver>(input: unknown, saved: T): Promise<never> {
  return makeContinueAsNewFunc({ memo: workflowInfo().memo })(input, saved);
}

/** When, and in which run, the user sent the request. A reset or a retry does not renew consent. */
export function requestOrigin(): Required<RequestOrigin> {
  const info = workflowInfo();
  // Each run of a cron schedule is a request of its own.
  const askedIn = info.cronSchedule ? info.originalExecutionRunId : info.firstExecutionRunId;
  return { startedAt: info.startTime.toISOString(), askedIn };
}

/**
 * Runs a workflow on a request. Temporal retries a workflow task that throws for ever, with the
 * workload locked and no signal handled, so an error in our own code fails the workflow instead.
 */
export async function runRequest<T>(request: unknown, run: () => Promise<T>): Promise<T> {
  if (isUnreadable(request)) failWith(blankStatus('Refused', `The request ${UNREADABLE_BECAUSE}.`));
  try {
    noteSubject(request);
    return await run();
  } catch (error) {
    if (error instanceof TemporalFailure || error instanceof ContinueAsNew) throw error;
    const message = `${causeOf(error).message}. The workload may still be held: see stayput status`;
    return failWith(blankStatus('Stalled', message));
  }
}

/** A workflow that is one activity, whose failure is a refusal. */
export function singleActivity<T>(request: unknown, ask: () => Promise<T>): Promise<T> {
  return runRequest(request, () => orRefuse(ask));
}

/** The same, for a run that the Temporal UI lists among its workload's, with details on its result. */
export function listedActivity<T>(
  request: unknown,
  ask: () => Promise<T>,
  detailsOf: (result: T) => string,
): Promise<T> {
  return singleActivity(request, async () => {
    const settingsRead = readSettings().then(updateSearchAttributes);
    const result = await ask().finally(() => settingsRead);
    setCurrentDetails(detailsOf(result));
    return result;
  });
}
