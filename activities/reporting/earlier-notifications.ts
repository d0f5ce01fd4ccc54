import { NOTIFICATION_SIGNAL, type Notification } from '../../core/api/notification.js';
import { callsOf, eventsOf } from '../../core/progress/run-history.js';
import { ownAndReplacedRuns } from '../history/read.js';

export interface EarlierNotifications {
  /** Oldest first. */
  received: Notification[];
  /** The IDs of those that have been delivered or dropped. */
  done: string[];
}

/** What had reached the runs of `notify` that the calling run has replaced by a reset. */
export async function readEarlierNotifications(): Promise<EarlierNotifications> {
  const earlier: EarlierNotifications = { received: [], done: [] };
  for await (const { events } of ownAndReplacedRuns()) {
    const signals = eventsOf(events, 'signal').filter(({ name }) => name === NOTIFICATION_SIGNAL);
    const posts = callsOf(events, 'postNotification').filter(({ outcome }) => outcome);
    earlier.received.unshift(...signals.flatMap(({ payload }) => (payload as Notification) ?? []));
    earlier.done.push(...posts.map(({ args }) => (args[0] as Notification).id));
  }
  return earlier;
}
