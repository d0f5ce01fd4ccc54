import { describe, expect, test } from 'vitest';
import { KEYS } from '../../core/api/keys.js';
import type { Pod } from '../../core/objects/objects.js';
import { evidenceOf, failingContainerOf } from '../../core/update/evidence.js';

const podOf = (...containerStatuses: object[]) =>
  ({ metadata: { name: 'app-0' }, spec: {}, status: { containerStatuses } }) as Pod;
const container = (name: string, state: object, exitCode?: number, ready = false) => ({
  name,
  ready,
  state,
  lastState: exitCode === undefined ? {} : { terminated: { exitCode } },
});
const waiting = (reason: string) => ({ waiting: { reason } });
const running = { running: {} };

test.for([
  ['crashes', [container('app', waiting('CrashLoopBackOff'), 137)], 'app', 137],
  ['keeps ending with success', [container('app', waiting('CrashLoopBackOff'), 0)], 'app', 0],
  ['was only stopped for its update', [container('app', running, 143)], 'app', undefined],
  ['never got its image', [container('app', waiting('ErrImagePull'), 137)], 'app', undefined],
  ['crashes with no probe', [container('app', running, 1, true)], 'app', 1],
  [
    'crashes beside one that waits for it',
    [container('app', running), container('db', running, 2)],
    'db',
    2,
  ],
] as const)('the evidence of a container that %s', ([, statuses, name, exitCode]) => {
  expect(evidenceOf(podOf(...statuses), [])).toMatchObject({ container: name, exitCode });
});

test.for([
  ['waits to restart', container('app', waiting('CrashLoopBackOff'), 1), 'previous'],
  ['runs again', container('app', running, 1), 'previous'],
  ['has just crashed again', container('app', { terminated: { exitCode: 1 } }, 1), 'previous'],
  [
    'has crashed for the first time',
    container('app', { terminated: { exitCode: 1 } }, 143),
    'current',
  ],
  ['runs and is not ready', container('app', running, 143), 'current'],
  ['never got its image', container('app', waiting('ErrImagePull'), 137), undefined],
] as const)('the log that is read of a container that %s', ([, status, log]) => {
  expect(failingContainerOf(podOf(status))?.log).toBe(log);
});

test('it has the latest five Warning Events, each once and on one line', () => {
  const events = [7, 1, 2, 3, 4, 5, 6, 7].map((second) => ({
    reason: 'Unhealthy',
    message: `probe\n${second}`,
    lastTimestamp: `2030-01-01T00:00:0${second}Z`,
  }));
  expect(evidenceOf(podOf(), events).events).toEqual(
    [3, 4, 5, 6, 7].map((n) => `Unhealthy: probe ${n}`),
  );
});

describe('evidence leaves out what happened before the update', () => {
  const at = (minute: number) => `2030-01-01T00:0${minute}:00Z`;
  const replaced = { id: 'old', image: 'app:1', restarts: 0, generation: 2 };
  const record = { containers: { app: { ...replaced, at: Date.parse(at(5)) + 300 } } };
  const patched = (...statuses: object[]): Pod => ({
    ...podOf(...statuses),
    metadata: { ...podOf().metadata, annotations: { [KEYS.record]: JSON.stringify(record) } },
  });
  const exited = (terminated: object) => ({
    ...container('app', running),
    lastState: { terminated: { exitCode: 137, ...terminated } },
  });
  const warning = (reason: string, times: object) => ({ reason, message: 'm', ...times });

  test('Events from before the patch, unless they still recur', () => {
    const events = [
      warning('FailedMount', { lastTimestamp: at(1) }),
      warning('Recurring', { eventTime: at(1), series: { lastObservedTime: at(6) } }),
      warning('BackOff', { lastTimestamp: at(5) }),
    ];
    expect(evidenceOf(patched(), events).events).toEqual(['BackOff: m', 'Recurring: m']);
  });

  test('Events from before the run, on a pod that it has not restarted', () => {
    const events = [1, 3].map((minute) => warning(`At${minute}`, { lastTimestamp: at(minute) }));
    expect(evidenceOf(podOf(), events, Date.parse(at(2))).events).toEqual(['At3: m']);
  });

  test('FailedScheduling, once the pod has a node', () => {
    const events = [warning('FailedScheduling', { eventTime: at(6) })];
    expect(evidenceOf(podOf(), events).events).toHaveLength(1);
    expect(evidenceOf({ ...podOf(), spec: { nodeName: 'n1' } } as Pod, events).events).toEqual([]);
  });

  test.for([
    ['an exit before it', { containerID: 'older', finishedAt: at(1) }, undefined],
    ['the kill of the replaced container', { containerID: 'old', finishedAt: at(6) }, undefined],
    ['but no exit of the new container', { containerID: 'new', finishedAt: at(6) }, 137],
  ] as const)('%s', ([, terminated, exitCode]) => {
    expect(evidenceOf(patched(exited(terminated)), []).exitCode).toBe(exitCode);
  });
});
