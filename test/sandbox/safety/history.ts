import { defaultPayloadConverter } from '@temporalio/common';
import type { Run } from '../../harness/index.js';

/** What each activity of that name answered, as the Temporal UI shows it. */
export async function answersOf(run: Run, activity: string): Promise<unknown[]> {
  const events = (await run.history()).events ?? [];
  const scheduled = events
    .filter((event) => event.activityTaskScheduledEventAttributes?.activityType?.name === activity)
    .map(({ eventId }) => `${eventId}`);
  return events.flatMap(({ activityTaskCompletedEventAttributes: completed }) => {
    const [payload] = completed?.result?.payloads ?? [];
    const wanted = payload && scheduled.includes(`${completed?.scheduledEventId}`);
    return wanted ? [defaultPayloadConverter.fromPayload(payload)] : [];
  });
}

/** The summaries of its activities and timers, as Markdown. */
export async function summariesOf(run: Run): Promise<string[]> {
  const events = (await run.history()).events ?? [];
  return events.flatMap(({ userMetadata }) =>
    userMetadata?.summary
      ? [defaultPayloadConverter.fromPayload<string>(userMetadata.summary)]
      : [],
  );
}

/** What the Temporal UI shows as Current Details, as Markdown. */
export async function currentDetailsOf({ handle }: Run): Promise<string> {
  const metadata = await handle.query<{ currentDetails: string }>('__temporal_workflow_metadata');
  return metadata.currentDetails;
}
