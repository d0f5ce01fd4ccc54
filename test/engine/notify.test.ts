import { randomUUID } from 'node:crypto';
import { ApplicationFailure } from '@temporalio/activity';
import { vi } from 'vitest';
import { NOTIFICATION_SIGNAL, NOTIFY_WORKFLOW } from '../../core/api/notification.js';
import { resetToStart } from '../harness/played-worker.js';
import { expect, test } from './harness/index.js';

test('after a reset, each notification is still posted once and in order', async ({ worker }) => {
  const { client, taskQueue, scripts } = worker;
  const workflowId = randomUUID();
  const posted: string[] = [];
  const receiver = { takes: 0, refused: false };
  const notify = (id: string) =>
    client.workflow.signalWithStart(NOTIFY_WORKFLOW, {
      workflowId,
      taskQueue,
      signal: NOTIFICATION_SIGNAL,
      signalArgs: [{ id, event: 'Waiting', time: new Date().toISOString() }],
    });
  scripts.set(workflowId, {
    async postNotification({ id }) {
      receiver.refused = posted.length >= receiver.takes;
      if (receiver.refused) throw ApplicationFailure.retryable('It is down.');
      posted.push(id);
    },
  });
  for (const id of ['a', 'b', 'c']) await notify(id);
  receiver.takes = 1;
  await vi.waitUntil(() => posted.length === 1 && receiver.refused, 30_000);
  await resetToStart(client, workflowId);
  await notify('d');
  receiver.takes = Infinity;
  await client.workflow.result(workflowId);
  expect(posted).toEqual(['a', 'b', 'c', 'd']);
});
