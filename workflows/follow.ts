import {
  ApplicationFailure,
  isCancellation,
  setCurrentDetails,
  workflowInfo,
} from '@temporalio/workflow';
import type { Followed } from '../activities/reporting/follow.js';
import type { InspectInput } from '../core/api/requests.js';
import { type Status, summaryOfStatus } from '../core/api/status.js';
import { escapeMarkdown } from '../core/api/text.js';
import { LONG_WAIT, activity } from './activities.js';
import { failAsRefused, refusedBy } from './ending.js';
import { type CarriedOver, carriedOver, continueWithMemo, runRequest } from './entry.js';
import { tellParent } from './parent.js';

/**
 * Stands in for a rollout that someone else has started, as the child of a user's workflow. It
 * passes that rollout's progress on, and ends as it does.
 */
export function follow(
  request: InspectInput,
  saved?: CarriedOver & { followed?: Followed },
): Promise<Status> {
  return runRequest(request, async () => {
    for (let { followed } = carriedOver(saved) ?? {}; ;) {
      const { continueAsNewSuggested, runId } = workflowInfo();
      if (continueAsNewSuggested) await continueWithMemo(request, { savedBy: runId, followed });
      const summary = followed ? 'Wait for its next status' : 'Find the rollout';
      const next = await activity(summary, LONG_WAIT).nextStatus(request, followed).catch(refuse);
      const { phase, message, signals = [] } = next.status;
      setCurrentDetails(`**${phase}**: ${escapeMarkdown(message)}`);
      ({ followed } = next);
      if (!followed && phase === 'Succeeded') return next.status;
      if (!followed) throw ApplicationFailure.nonRetryable(message, phase, next.status);
      const aborted = signals.some(({ name, counted }) => name === 'abort' && counted);
      await tellParent(summaryOfStatus(next.status), aborted).catch(() => undefined);
    }
  });
}

function refuse(error: unknown): never {
  if (isCancellation(error)) throw error;
  failAsRefused(refusedBy(error), error);
}
