/* Where a run's status goes: its memo, its search attributes, the Temporal UI and its worker. */
import {
  CancellationScope,
  type Sinks,
  condition,
  defineUpdate,
  proxySinks,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type { WorkerSettings } from '../activities/reporting/worker-settings.js';
import { ACCEPTED_UPDATE } from '../core/api/contract.js';
import {
  type FleetStatus,
  type Memo,
  type StatusSummary,
  blankStatus,
  hasEnded,
  neededSignal,
  podsForMemo,
  summaryOfStatus,
} from '../core/api/status.js';
import { keyOf } from '../core/api/target.js';
import { DISRUPTION_WORKFLOW, type SearchAttribute, fitted } from '../core/api/temporal-names.js';
import { BEST_EFFORT, activity } from './activities.js';
import { detailsOf, ownSubject } from './details.js';

/** A sink leaves nothing in the history. The worker keeps the Rollout object true with it. */
export interface StatusSinks extends Sinks {
  rolloutObject: { statusChanged(status: StatusSummary): void };
}

const { rolloutObject } = proxySinks<StatusSinks>();

// Temporal gives each run its own copy of a module's variables.
let settings: WorkerSettings | undefined;
let recorded: StatusSummary | undefined;
let indexed = '';

/** Called first by each workflow that has a status. */
export function startReporting(): void {
  const isAccepted = (): boolean => !!recorded && (recorded.step > 0 || hasEnded(recorded.phase));
  setHandler(defineUpdate(ACCEPTED_UPDATE), () => condition(isAccepted), {
    description: 'Completes once the request has been accepted or refused.',
    unfinishedPolicy: 'ABANDON',
  });
  setCurrentDetails(detailsOf(blankStatus('Progressing', 'starting')));
}

/** Until a run knows its worker's settings, it sets no search attribute and notifies nobody. */
export function useSettings(given: WorkerSettings): void {
  settings = given;
  if (recorded) updateSearchAttributes();
}

/** Asks for the settings, unless another activity has brought them. */
export async function readSettings(): Promise<void> {
  if (settings) return;
  const summary = 'See which search attributes exist, and whether to notify';
  const { workerSettings } = activity(summary, BEST_EFFORT);
  await CancellationScope.nonCancellable(workerSettings).then(useSettings, () => undefined);
}

export function workerNotifies(): boolean {
  return settings?.notifies === true;
}

/** Shows a status without adding to the history. */
export function showStatus(status: StatusSummary): void {
  setCurrentDetails(detailsOf(status));
  rolloutObject.statusChanged(status);
}

/** Shows a status, and stores it in the memo, with `more`, where it can be read with no worker. */
export function recordStatus(status: StatusSummary & Partial<FleetStatus>, more?: Memo): void {
  const { pods, members, previousRevision } = status;
  recorded = summaryOfStatus(status);
  upsertMemo({
    ...more,
    status: recorded,
    ...(members ? { members } : pods && { pods: podsForMemo(pods) }),
    ...(previousRevision !== undefined && { previousRevision }),
    historyLength: workflowInfo().historyLength,
  });
  updateSearchAttributes();
  showStatus(recorded);
}

/** Sets the search attributes that are registered, whenever one of their values has changed. */
export function updateSearchAttributes(): void {
  if (!settings) return;
  const subject = ownSubject();
  const target = subject && 'kind' in subject ? subject : undefined;
  const takesSignals = workflowInfo().workflowType !== DISRUPTION_WORKFLOW;
  const values: Record<SearchAttribute, string | undefined> = {
    StayputPhase: recorded?.phase,
    StayputNamespace: target?.namespace,
    StayputWorkload: target && fitted(keyOf(target)),
    StayputNeeds: recorded && takesSignals ? neededSignal(recorded) : undefined,
  };
  const pairs = settings.searchAttributes.map((name) => ({
    key: { name, type: 'KEYWORD' as const },
    // Null removes the attribute.
    value: values[name] || null,
  }));
  if (pairs.length === 0 || JSON.stringify(pairs) === indexed) return;
  indexed = JSON.stringify(pairs);
  upsertSearchAttributes(pairs);
}
