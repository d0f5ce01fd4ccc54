import { msToTs } from '@temporalio/common';
import { expect, test } from 'vitest';
import { ranAhead } from '../../worker/late-queries.js';

const [SCHEDULED, STARTED, COMPLETED, TIMED_OUT] = [
  'Scheduled',
  'Started',
  'Completed',
  'TimedOut',
].map((state) => `workflowTask${state}`);
const SIGNALLED = 'workflowExecutionSignaled';
const FIRST_TASK = ['workflowExecutionStarted', SCHEDULED, STARTED, COMPLETED];

// Each event's time is its ID, and the first task started at 3.
test.for([
  ['the last task', [], 3, 3, false],
  ['a task that others have followed', [SIGNALLED, SCHEDULED, STARTED, COMPLETED], 3, 3, false],
  ['a task that has not started', [SIGNALLED, SCHEDULED], 6, 3, true],
  ['one that has been completed since', [SIGNALLED, SCHEDULED, STARTED, COMPLETED], 6, 3, true],
  ['a task that is under way', [SIGNALLED, SCHEDULED, STARTED], 7, 7, true],
  ['a task that timed out', [SIGNALLED, SCHEDULED, STARTED, TIMED_OUT], 7, 7, true],
  ['a task that is not in the history', [SIGNALLED], 7, 7, true],
  ['an earlier attempt of a task', [SIGNALLED, SCHEDULED, STARTED, COMPLETED], 7, 6, true],
  ['a run that has closed', [SIGNALLED, SCHEDULED, 'workflowExecutionTerminated'], 6, 3, false],
])('whether a workflow ran ahead on %s', async ([, later, eventId, time, expected]) => {
  const events = [...FIRST_TASK, ...later].map((type, index) => ({
    eventId: index + 1,
    eventTime: msToTs(index + 1),
    [`${type}EventAttributes`]: {},
  }));
  expect(await ranAhead({ runId: 'run', eventId, time }, events.reverse())).toBe(expected);
});
