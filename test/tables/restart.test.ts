import { expect, test } from 'vitest';
import { fingerprint } from '../../core/api/fingerprint.js';
import { describePodFailure } from '../../core/reasons/pod.js';
import { observePod } from '../../core/update/pod-observation.js';
import { checkRestart, containerFailureOf } from '../../core/update/restart-check.js';

const old = { id: 'A', digest: 'sha256:a', image: 'cache:1', restarts: 0, at: 0, generation: 2 };
// cache:2 was patched in, had not taken effect, and is being patched back.
const back = { ...old, image: 'cache:2', generation: 3, unsure: true, running: true, origin: old };

/** Each status is `observedGeneration containerID digest restartCount`; `-` is a node that reports none. */
function checkAfter(replacement, statuses, now = 0) {
  let observation, pod;
  for (const line of statuses) {
    const [generation, containerID, digest, restarts] = line.split(' ');
    const observedGeneration = generation === '-' ? undefined : Number(generation);
    const container = {
      name: 'app',
      containerID,
      imageID: `cache@sha256:${digest}`,
      restartCount: Number(restarts),
      state: { running: {} },
    };
    pod = {
      metadata: {
        annotations: { 'stayput.dev/update': JSON.stringify({ containers: { app: replacement } }) },
      },
      spec: {
        terminationGracePeriodSeconds: 30,
        containers: [{ name: 'app', image: replacement === old ? 'cache:2' : 'cache:1' }],
      },
      status: {
        observedGeneration,
        conditions: [{ type: 'Ready', status: 'True', observedGeneration }],
        containerStatuses: [container],
      },
    };
    observation = observePod(observation, pod, 0);
  }
  return checkRestart(pod, 'app', observation, { now, timeout: 600_000, retriedAt: 0 }).kind;
}

test.for([
  ['the node has not seen the patch', old, ['1 A a 0'], 'pending'],
  ['the node has seen it, and the old container is still ready', old, ['2 A a 0'], 'pending'],
  ['the old image crashed just before the patch', old, ['1 B a 1'], 'pending'],
  ['a new container follows the acknowledgement', old, ['2 A a 0', '2 B a 1'], 'replaced'],
  ['the acknowledgement was missed, and the digest is new', old, ['2 B b 1'], 'replaced'],
  ['the acknowledgement was missed, and the digest is the same', old, ['2 B a 1'], 'unconfirmed'],
  ['a node with no generation shows a new digest', old, ['- A a 0', '- B b 1'], 'replaced'],
  ['a node with no generation shows the same digest', old, ['- A a 0', '- B a 1'], 'unconfirmed'],
  ['patched back before the node acted', back, ['3 A a 0'], 'replaced'],
  ['the same, on a node that may be stopping it unseen', back, ['- A a 0'], 'unconfirmed'],
  ['patched back, and the abandoned image starts first', back, ['3 B b 1'], 'unconfirmed'],
  ['the same, with an abandoned tag of the same digest', back, ['3 B a 1'], 'unconfirmed'],
  [
    'patched back, and the old digest returns after the abandoned one',
    back,
    ['3 C a 2'],
    'replaced',
  ],
])('%s', ([, replacement, statuses, expected]) => {
  expect(checkAfter(replacement, statuses)).toBe(expected);
});

test('time alone proves a container after its grace period and a minute for the pull', () => {
  expect([89_999, 90_000].map((now) => checkAfter(old, ['2 B a 1'], now))).toEqual([
    'unconfirmed',
    'replaced',
  ]);
});

/** Each status is `reason restartCount`, and comes `everyMs` after the one before. */
function failureAfter(record, statuses, { everyMs = 1000, named = 'cache:2' } = {}) {
  let [observation, failure, now] = [undefined, undefined, 0];
  for (const [reason, restarts] of statuses.map((line) => line.split(' '))) {
    const message = reason === 'ErrImagePull' ? 'failed to pull' : `image "${named}"`;
    const state = reason === 'running' ? { running: {} } : { waiting: { reason, message } };
    const lastState = { terminated: { exitCode: 1 } };
    const status = { name: 'app', restartCount: Number(restarts ?? 0), state, lastState };
    const pod = {
      metadata: { annotations: record && { 'stayput.dev/update': JSON.stringify(record) } },
      spec: { containers: [{ name: 'app', image: 'cache:2' }] },
      status: { containerStatuses: [status] },
    };
    now += everyMs;
    observation = observePod(observation, pod, now);
    failure = containerFailureOf(pod, status, true, { at: 0, since: 1 }, { ...observation, now });
  }
  return failure && describePodFailure(failure);
}

const patched = { by: 'run', containers: { app: { ...old, restarts: 7 } } };
const settled = { by: 'run', settled: true };
const crashing = 'has app crashing on cache:2 (exit code 1)';
const failedPull = ['ErrImagePull', 'ImagePullBackOff'];

test.for([
  ['two exits after a patch', patched, ['CrashLoopBackOff 9'], undefined],
  ['three exits after a patch', patched, ['CrashLoopBackOff 10'], crashing],
  ['two exits of a new pod', undefined, ['CrashLoopBackOff 1'], undefined],
  ['three exits of a new pod', undefined, ['CrashLoopBackOff 2'], crashing],
  ['one exit after the update was over', settled, ['running 8', 'CrashLoopBackOff 8'], undefined],
  ['three exits after it', settled, ['running 8', 'running 9', 'CrashLoopBackOff 10'], crashing],
  ['two failed pulls', patched, [...failedPull, ...failedPull], undefined],
  [
    'one failed pull, shown often',
    patched,
    [...failedPull, 'CrashLoopBackOff', 'ImagePullBackOff', 'CrashLoopBackOff', 'ImagePullBackOff'],
    undefined,
  ],
  [
    'three failed pulls',
    patched,
    [...failedPull, ...failedPull, ...failedPull],
    'cannot pull cache:2 for app (ImagePullBackOff)',
  ],
  [
    'a name that no try can pull',
    patched,
    ['InvalidImageName'],
    'cannot pull cache:2 for app (InvalidImageName)',
  ],
])('a few tries come before a failure: %s', ([, record, statuses, expected]) => {
  expect(failureAfter(record, statuses)).toBe(expected);
});

test("a minute of back-off fails a pull, unless the back-off is the last image's", () => {
  const statuses = ['ImagePullBackOff', 'ImagePullBackOff'];
  expect(failureAfter(patched, statuses, { everyMs: 60_000 })).toContain('cannot pull');
  expect(failureAfter(patched, statuses, { everyMs: 60_000, named: 'cache:1' })).toBeUndefined();
});

test('fingerprints, which are stored in clusters, ignore key order and nulls', () => {
  expect(fingerprint({ b: [1, 2], a: { c: null } })).toBe(fingerprint({ a: {}, b: [1, 2] }));
  expect(fingerprint({ a: {}, b: [1, 2] })).toMatchInlineSnapshot(`"0k50c1h0j09eud"`);
});
