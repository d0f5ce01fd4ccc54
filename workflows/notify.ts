import {
  continueAsNew,
  defineSignal,
  isCancellation,
  log,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { EarlierNotifications } from '../activities/reporting/earlier-notifications.js';
import { NOTIFICATION_SIGNAL, type Notification } from '../core/api/notification.js';
import { activity } from './activities.js';
import { causeOf } from './ending.js';

const GIVE_UP_AFTER_MS = 24 * 3_600_000;

/**
 * Delivers one workload's notifications in order, and ends when none is left. It is a workflow of
 * its own, so that a URL that is down keeps no rollout open.
 */
export async function notify(carried?: Notification[]): Promise<void> {
  const queue: Notification[] = [];
  const seen = new Set<string>();
  const add = (notification?: Notification): void => {
    if (!notification || seen.has(notification.id)) return;
    seen.add(notification.id);
    queue.push(notification);
  };
  const { received, done } = await earlierNotifications();
  for (const id of done) seen.add(id);
  for (const each of [...(Array.isArray(carried) ? carried : []), ...received]) add(each);
  setHandler(defineSignal<[Notification?]>(NOTIFICATION_SIGNAL), add);
  for (let next = queue.shift(); next; next = queue.shift()) {
    await deliver(next);
    if (queue.length > 0 && workflowInfo().continueAsNewSuggested) await continueAsNew(queue);
  }
}

/** A reset sends no signal again, so the new run reads them from the old one's history. */
async function earlierNotifications(): Promise<EarlierNotifications> {
  const { runId, originalExecutionRunId } = workflowInfo();
  if (runId === originalExecutionRunId) return { received: [], done: [] };
  return activity('See what an earlier run has left').readEarlierNotifications();
}

async function deliver(notification: Notification): Promise<void> {
  const { event, time } = notification;
  const left = Date.parse(time) + GIVE_UP_AFTER_MS - Date.now();
  if (!(left > 0)) return log.warn('A notification was dropped, as it is too old', { event });
  try {
    await activity(`Post ${event}`, {
      startToCloseTimeout: '30s',
      scheduleToCloseTimeout: Math.min(left, GIVE_UP_AFTER_MS),
      retry: { initialInterval: '1s', maximumInterval: '1m' },
    }).postNotification(notification);
  } catch (error) {
    if (isCancellation(error)) throw error;
    log.warn('A notification was dropped', { event, cause: causeOf(error).message });
  }
}
