import { App, expect, test } from './harness/index.js';

test('a rollout of one pod takes few activities, and few writes to Temporal', async ({
  worker,
}) => {
  const app = new App(worker, 1);
  app.set({ slow: true });
  const run = await app.rollout();
  await run.reaches(({ message }) => message.includes('to be ready'));
  app.set({ slow: false });
  await run.reaches('Succeeded');
  const events = (await run.history()).events!;
  const activities = events.flatMap(
    (event) => event.activityTaskScheduledEventAttributes?.activityType?.name ?? [],
  );
  expect(activities.filter((name) => name !== 'queueNotification')).toEqual([
    ...['prepareRollout', 'holdWorkload', 'updateInPlace'],
    ...['wait', 'handBack', 'finishRun'],
  ]);
  const count = (key: string) => events.filter((event) => event[key]).length;
  expect({
    memos: count('workflowPropertiesModifiedEventAttributes'),
    searchAttributes: count('upsertWorkflowSearchAttributesEventAttributes'),
    timers: count('timerStartedEventAttributes'),
  }).toEqual({ memos: 3, searchAttributes: 2, timers: 0 });
  expect(app.events).toEqual(['RolloutStarted', 'RolloutSucceeded']);
});
