import { Context } from '@temporalio/activity';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { withBoundedRetries } from '../../../activities/failures.js';
import { createActivities } from '../../../activities/index.js';
import type { Runtime } from '../../../activities/runtime.js';
import { createTurns } from '../../../activities/turns.js';
import type { Claim } from '../../../core/objects/objects.js';
import { consentOf } from '../../../core/volumes/claims.js';
import { KubeError, Unreachable } from '../../../kube/errors.js';
import { carriedOver } from '../../../workflows/entry.js';

const target = { kind: 'StatefulSet', namespace: 'shop', name: 'cache' };
const LOCK = 'stayput/shop/statefulset/cache';

/** Stands for what the Temporal server says of an activity's caller. Its sleeps move the clock. */
function calledBy(workflowType: string, workflowId: string): void {
  vi.useFakeTimers({ toFake: ['Date'] });
  const info = {
    taskQueue: 'stayput',
    workflowType,
    workflowExecution: { workflowId, runId: 'r' },
  };
  const context = {
    info,
    heartbeat: () => undefined,
    log: { error: () => undefined },
    cancellationSignal: new AbortController().signal,
    sleep: async (ms: number) => void vi.setSystemTime(Date.now() + ms),
  };
  vi.spyOn(Context, 'current').mockReturnValue(context as unknown as Context);
}

afterEach(() => void (vi.restoreAllMocks(), vi.useRealTimers()));

/** With no Kubernetes client, an activity that got past the check would fail in another way. */
function activitiesFor(namespaces: string[]) {
  const policy = { namespaces, allowExec: true };
  const all = createActivities({ policy, inTurn: createTurns() } as Runtime);
  return all as unknown as Record<string, (...args: unknown[]) => Promise<unknown>>;
}

const [inScope, outOfScope] = [activitiesFor(['shop']), activitiesFor(['other'])];
const LOCKLESS = {
  makePlan: 'plan',
  inspectWorkload: 'inspect',
  nextStatus: 'follow',
  pinPods: 'pin',
  unpinPods: 'unpin',
};
const WORKFLOWS: Record<string, string> = {
  ...LOCKLESS,
  postNotification: 'notify',
  nextDisruptionStep: 'disruption',
  ...{ readEarlierNotifications: 'notify', readEarlierFleet: 'fleet', awaitMember: 'fleet' },
  ...{ prepareReplace: 'replace', prepareRelease: 'release', checkFleet: 'fleet' },
  ...{ prepareScale: 'scale', setReplicas: 'scale', awaitBatch: 'scale', settleClaims: 'scale' },
};
const WITHOUT_CLUSTER = [
  'checkFleet',
  'workerSettings',
  'ignored',
  'readEarlierRun',
  'readEarlierFleet',
  'readEarlierNotifications',
  'awaitMember',
  'queueNotification',
  'postNotification',
];
const GIVEN_A_TARGET = [
  ...['holdWorkload', 'findHold', 'watchChecks', 'replaceStatefulSet', 'awaitGrowth'],
  ...['finishRun', 'callHook', 'clearPrePull', 'recordEvent', 'stalled', 'readObjectSignal'],
];
const INPUTS: Record<string, object> = {
  prepareReplace: { target, pods: ['cache-0'] },
  prepareScale: { target, replicas: 1 },
  ...Object.fromEntries(GIVEN_A_TARGET.map((name) => [name, target])),
};
const refusal = (text: string) => ({ type: 'Refused', message: expect.stringContaining(text) });

describe.each(Object.keys(inScope))('%s', (name) => {
  const workflow = WORKFLOWS[name] ?? 'rollout';
  const input = INPUTS[name] ?? { target };

  test("is refused to a hook, and to a workflow that is not Stayput's", async () => {
    calledBy('rollout', LOCK);
    const hookInput = { stage: 'afterReady', pod: 'cache-0', uid: 'u', target };
    await expect(inScope[name](hookInput)).rejects.toMatchObject(refusal("Stayput's own"));
    calledBy('other', LOCK);
    await expect(inScope[name](input)).rejects.toMatchObject(refusal("Stayput's own"));
  });

  if (WITHOUT_CLUSTER.includes(name)) return;
  test('is refused outside --namespaces', async () => {
    calledBy(workflow, ['scale', 'disruption'].includes(workflow) ? `${LOCK}/${workflow}` : LOCK);
    await expect(outOfScope[name](input)).rejects.toMatchObject(refusal('limited to'));
  });

  if (name in LOCKLESS) return;
  test('is refused without the lock', async () => {
    calledBy(workflow, 'west/shop/statefulset/cache');
    await expect(inScope[name](input)).rejects.toMatchObject(refusal('must have the ID'));
  });
});

test.each([
  [new TypeError('no length'), { type: 'Unexpected', nonRetryable: true }],
  [new KubeError(403, 'forbidden'), { type: 'Unexpected', nonRetryable: true }],
  [new KubeError(404, 'not found'), { type: 'Unexpected', nonRetryable: true }],
  [new KubeError(422, 'invalid'), { type: 'Unexpected', nonRetryable: true }],
  [new KubeError(401, 'unauthorized'), { type: 'Unreachable', nonRetryable: false }],
  [new Unreachable('no route'), { type: 'Unreachable', nonRetryable: false }],
  [new KubeError(503, 'unavailable'), { code: 503 }],
])('an activity that keeps failing with %s ends as %j', async (error, failure) => {
  calledBy('rollout', LOCK);
  await expect(withBoundedRetries(() => Promise.reject(error))).rejects.toMatchObject(failure);
});

test('a run whose ID is too long to be the lock may write nothing', async () => {
  const long = { ...target, kind: 'Deployment', name: 'w'.repeat(253) };
  calledBy('rollout', `stayput/shop/deployment/${long.name}`);
  await expect(inScope.holdWorkload(long)).rejects.toMatchObject(refusal('must have the ID'));
});

test('a 403 that passes does not fail the activity', async () => {
  calledBy('rollout', LOCK);
  const work = vi.fn().mockRejectedValueOnce(new KubeError(403, 'starting')).mockResolvedValue(1);
  expect(await withBoundedRetries(work)).toBe(1);
});

const previous = { continuedFromExecutionRunId: 'previous', attempt: 1 };
test.each([
  ['a first run', { attempt: 1 }, { savedBy: 'previous' }, false],
  ['a retry', { ...previous, attempt: 2 }, {}, false],
  ['a retry of a continued run', { ...previous, attempt: 2 }, { savedBy: 'earlier' }, false],
  ['a cron run', { ...previous, cronSchedule: '@daily' }, {}, false],
  ['a continued run', previous, { savedBy: 'previous' }, true],
  ['a continued cron run', { ...previous, cronSchedule: '@daily' }, { savedBy: 'previous' }, true],
  ['a run that an earlier release continued', previous, {}, true],
])('the second argument of %s', (_, origin, given, counts) => {
  expect(carriedOver(given, origin)).toBe(counts ? given : undefined);
});

test('a name alone does not cover a claim that was made while the request waited', () => {
  const madeAt = (creationTimestamp: string) => ({ metadata: { creationTimestamp } }) as Claim;
  const claims = new Map([
    ['old', madeAt('2026-01-01T00:00:00Z')],
    ['new', madeAt('2026-01-01T00:01:00Z')],
  ]);
  const { names } = consentOf({ deleteClaims: ['old', 'new'] }, claims, '2026-01-01T00:00:00Z');
  expect(names).toEqual(['old']);
});
