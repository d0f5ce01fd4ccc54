import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { postNotification } from '../../../activities/reporting/notifications.js';
import type { Runtime } from '../../../activities/runtime.js';
import type { Notification } from '../../../core/api/notification.js';
import { inActivity } from './in-activity.js';

type Body = Record<string, string>;

const notification: Notification = {
  id: 'one',
  event: 'Stalled',
  time: '2026-01-01T00:00:00.000Z',
  target: { kind: 'StatefulSet', namespace: 'shop', name: 'cache' },
  type: 'rollout',
  workflowId: 'stayput/shop/statefulset/cache',
  runId: 'run',
  phase: 'Stalled',
  message: 'cache-1 crashes',
};

/** `answer` gives the receiver's status for a body. */
async function postTo(answer: (body: Body) => number, more: Partial<Notification> = {}) {
  inActivity();
  const [attempts, taken]: Body[][] = [[], []];
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as Body;
    attempts.push(body);
    const status = answer(body);
    if (status === 200) taken.push(body);
    response.writeHead(status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const policy = { notifyUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook` };
  const failure = await postNotification({ policy } as Runtime, { ...notification, ...more }).catch(
    (error: Error) => error,
  );
  return { attempts, taken, failure };
}

/** It makes `type` the type of its post, and knows only its own and those that start `custom_`. */
const mattermost = ({ text, type = '' }: Body) =>
  text && (type === '' || type.startsWith('custom_')) ? 200 : 400;

/** The words that Mattermost looks up among its users and `@channel`. */
const mentionsIn = (text: string) =>
  text.split(/[^\p{L}\p{N}_@]/u).filter((word) => /^_*@./.test(word));

const text = 'The rollout of StatefulSet shop/cache has stalled: cache-1 crashes';

test('a receiver that takes every field gets them in one post', async () => {
  expect((await postTo(() => 200)).attempts).toEqual([{ ...notification, link: null, text }]);
});

test.for([
  ['Mattermost', mattermost],
  ['a chat that knows no key but text', (body: Body) => (Object.keys(body).length > 1 ? 400 : 200)],
] as const)('%s gets the text, once', async ([, receiver]) => {
  expect(await postTo(receiver)).toMatchObject({ taken: [{ text }], failure: undefined });
});

test.for([
  [[400, 400], true],
  [[400, 503], false],
  [[413], true],
  [[422], true],
  [[429], false],
] as const)('after the answers %j, giving up is %s', async ([statuses, nonRetryable]) => {
  const answers: number[] = [...statuses];
  const { attempts, failure } = await postTo(() => answers.shift() ?? 200);
  expect(attempts).toHaveLength(statuses.length);
  expect(failure).toMatchObject({ type: 'NotDelivered', nonRetryable });
});

test('a reason mentions nobody in Mattermost, and addresses and digests stay whole', async () => {
  const kept = 'bob@example.com cache@sha256:0f';
  const message = `@channel see _@here_ and (@all), by ${kept}`;
  const [{ text }] = (await postTo(() => 200, { message })).taken;
  expect(mentionsIn(message)).toHaveLength(3);
  expect(mentionsIn(text)).toEqual([]);
  expect(text).toContain(kept);
});
