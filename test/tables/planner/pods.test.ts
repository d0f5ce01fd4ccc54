import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { KINDS } from '../../../core/api/target.js';
import { certainFailure } from '../../../core/change/certain-failures.js';
import { templateKey } from '../../../core/objects/template.js';
import { plan } from '../../../core/planner/plan.js';
import {
  type ClusterOptions,
  type DesiredOptions,
  NEW,
  NEW_ENV,
  NOW,
  OLD,
  RUN,
  clusterOf,
  desiredOf,
  missing,
  old,
  recreated,
  restarting,
  templateOf,
  unready,
  updated,
} from './builders.js';
import { planFor, planOn } from './outcome.js';

const two = { options: { maxUnavailable: 2 } };
const runsNew = JSON.stringify({ runs: templateKey(NEW) });
const hook = [{ http: { port: 8080 } }];

describe.for(KINDS)('the pods of a %s', (kind) => {
  /** A StatefulSet's pods go from the highest ordinal down, and the others by name. */
  const indexes = kind === 'StatefulSet' ? [2, 1, 0] : [0, 1, 2];
  const [first, second, third] = indexes.map((n) =>
    kind === 'Deployment' ? `app-old-${n}` : `app-${n}`,
  );
  const inOrder = (...pods: NonNullable<ClusterOptions['pods']>) => indexes.map((n) => pods[n]);

  test.for<[string, ClusterOptions, DesiredOptions, string[]]>([
    ['one goes at a time', {}, {}, [first]],
    ['maxUnavailable lets more go', {}, two, [first, second]],
    ['a percentage is rounded down', {}, { options: { maxUnavailable: '90%' } }, [first, second]],
    ['a budget of 20% of 3 is one pod', {}, { options: { maxUnavailable: '20%' } }, [first]],
    ['the next goes once the last is ready', { pods: inOrder(updated, old, old) }, {}, [second]],
    [
      'the window slides past a slow pod',
      { pods: inOrder(restarting, updated, old) },
      two,
      [third],
    ],
    [
      'one that is down goes first, and uses the budget',
      { pods: inOrder(old, old, unready) },
      {},
      [third],
    ],
    [
      'all that are down go, whatever the budget',
      { pods: inOrder(old, unready, unready), disruptionsAllowed: 0 },
      {},
      [second, third],
    ],
    ['a tighter PodDisruptionBudget holds', { disruptionsAllowed: 1 }, two, [first]],
    ['a step of 1% is one pod', {}, { ...two, mode: 'move', partitions: ['1%'] }, [first]],
    [
      'the largest partition counts',
      {},
      { ...two, mode: 'move', partitions: [2, 1] },
      [first, second],
    ],
    ['order.first comes first', {}, { options: { order: { first: [third] } } }, [third]],
    ['order.last comes last', {}, { options: { order: { last: [first] } } }, [second]],
    ['a skipped pod is passed over', {}, { options: { skip: [first] } }, [second]],
    ['a skipped node is passed over', {}, { options: { skip: [`n${indexes[0]}`] } }, [second]],
  ])('%s', ([, cluster, desired, pods]) => {
    expect(planFor(kind, cluster, desired).podWrites).toEqual(pods.map((pod) => `patch ${pod}`));
  });

  test.for<[string, ClusterOptions, DesiredOptions, string]>([
    [
      'a patched pod that still says Ready',
      { pods: inOrder(restarting, old, old) },
      {},
      `${first} to be ready`,
    ],
    [
      'a restarted pod that is not ready',
      { pods: inOrder({ ...updated, ready: false }, old, old) },
      {},
      `${first} to be ready`,
    ],
    [
      'a PodDisruptionBudget',
      { disruptionsAllowed: 0 },
      {},
      'PodDisruptionBudget quorum, which allows no disruption',
    ],
    [
      'a skipped pod that is down',
      { pods: inOrder(unready, old, old) },
      { options: { skip: [first] } },
      `room in the budget of 1 (${first} is not ready)`,
    ],
    [
      'pods younger than minReady, which are not broken',
      {},
      { options: { minReady: '48h' } },
      `${second} has not been ready for`,
    ],
    [
      'a controller that has not seen the spec',
      { status: { observedGeneration: 1 } },
      {},
      `the ${kind} controller to catch up`,
    ],
    [
      'a write that was turned down',
      {},
      { cooldown: { until: NOW + 1, why: 'the API server' } },
      'the API server',
    ],
  ])('wait for %s', ([, cluster, desired, why]) => {
    expect(planFor(kind, cluster, desired).next).toMatchObject({
      kind: 'wait',
      why: expect.stringContaining(why),
    });
  });

  test.for<[string, ClusterOptions, DesiredOptions]>([
    ['at the partition', { pods: inOrder(updated, old, old) }, { mode: 'move', partitions: [1] }],
    ['at a partition of 0', {}, { mode: 'move', partitions: [0] }],
    ['in a pause', {}, { mode: 'rest' }],
    ['in a stall', { pods: inOrder(restarting, old, old) }, { mode: 'stall' }],
  ])('none is started %s', ([, cluster, desired]) => {
    // A StatefulSet whose own strategy is OnDelete is never parked.
    const hold = kind === 'StatefulSet' ? { strategy: { type: 'OnDelete' } } : {};
    expect(planFor(kind, { ...cluster, hold }, desired).next).toEqual({ kind: 'reached' });
  });

  test('each is reported with its state', () => {
    const { pods, total, held } = planFor(kind, { pods: [old, restarting, updated] });
    expect([total, held]).toEqual([3, true]);
    expect(pods).toMatchObject([
      { state: 'Pending', method: 'InPlace', why: 'image of app' },
      { state: 'Updating', detail: 'waiting for it to be ready' },
      { state: 'Updated' },
    ]);
  });

  test('a wait with nothing under way fails at the timeout', () => {
    const after = (ms: number) =>
      planFor(
        kind,
        { disruptionsAllowed: 0 },
        { blockedSince: NOW - ms, options: { timeout: '1m' } },
      ).next;
    expect(after(59_999)).toMatchObject({ kind: 'wait', blocked: true, until: NOW + 1 });
    expect(after(60_000)).toMatchObject({
      kind: 'failed',
      why: expect.stringMatching(/^waited 1m for PodDis/),
    });
  });

  test('one that never becomes ready fails the rollout, and no other is touched', () => {
    const pods = inOrder({ ...updated, ready: false }, old, old);
    const { next } = planFor(
      kind,
      { pods, now: NOW + 3_600_000 },
      { options: { maxUnavailable: 2, timeout: '1m' } },
    );
    expect(next).toEqual({ kind: 'failed', why: `${first} is not ready after 1m`, mayPass: true });
  });

  describe('one that the controller put on the new template before the rollout', () => {
    const crashing = { waiting: 'CrashLoopBackOff', restarts: 5 };
    const pods = inOrder({ ...crashing, updated: true, record: runsNew }, old, old);

    test('fails the rollout at once if it crashes', () => {
      const why = `${first} has app crashing on app:2 (exit code unknown)`;
      expect(planFor(kind, { pods }).next).toEqual({ kind: 'failed', why, mayPass: true });
    });

    test('is waited for after advance, until it crashes again', () => {
      expect(planFor(kind, { pods }, { retriedAt: NOW }).next).toMatchObject({ kind: 'wait' });
    });

    test('is waited for if that template is the last good one', () => {
      const cluster = { pods: inOrder(crashing, old, old), new: OLD, hold: { abandoned: [] } };
      expect(planFor(kind, cluster).next.kind).not.toBe('failed');
    });
  });

  test('beforeUpdate hooks come first, but not for a pod that is down', () => {
    const options = { hooks: { beforeUpdate: hook } };
    expect(planFor(kind, {}, { options }).next).toMatchObject({
      calls: [{ stage: 'beforeUpdate', pod: first }],
    });
    const hooks = { [`beforeUpdate/${first}`]: 'passed' } as const;
    expect(planFor(kind, {}, { options, hooks }).podWrites).toEqual([`patch ${first}`]);
    expect(planFor(kind, { pods: inOrder(old, old, unready) }, { options }).podWrites).toEqual([
      `patch ${third}`,
    ]);
  });

  test('a change that restarts nothing runs no hook and uses no budget', () => {
    const labelled = { ...OLD, metadata: { labels: { app: 'app', team: 'data' } } };
    const options = { hooks: { beforeUpdate: hook, afterReady: hook } };
    const { podWrites } = planFor(kind, { new: labelled, disruptionsAllowed: 0 }, { options });
    expect(podWrites).toEqual([first, second, third].map((pod) => `patch ${pod}`));
    const pods = Array(3).fill({
      updated: true,
      record: JSON.stringify({ runs: templateKey(labelled), by: 'run' }),
    });
    expect(planFor(kind, { new: labelled, pods }, { options }).next).toMatchObject({
      name: 'handBack',
    });
  });

  test('one with the readiness gate leaves its Services first', () => {
    const gate = { readinessGates: [{ conditionType: KEYS.gate }] };
    const cluster = { old: templateOf('app:1', {}, gate), new: templateOf('app:2', {}, gate) };
    expect(planFor(kind, cluster).podWrites).toEqual([`closeGate ${first}`]);
  });

  test('InPlaceOnly fails on a change of the QoS class', () => {
    const burstable = templateOf('app:1', { resources: { requests: { cpu: '100m' } } });
    const { next } = planFor(kind, { new: burstable }, { options: { strategy: 'InPlaceOnly' } });
    expect(next).toMatchObject({ why: expect.stringContaining('BestEffort to Burstable') });
  });

  test.for([
    [NEW_ENV, expect.stringContaining('under several PodDisruptionBudgets')],
    [NEW, undefined],
  ])('two disruption budgets rule out recreation only (%#)', ([template, failure]) => {
    const cluster = clusterOf(kind, { new: template, disruptionsAllowed: 1 });
    cluster.budgets.push(cluster.budgets[0]);
    expect(certainFailure(plan(cluster, desiredOf(kind, {}, template), RUN))).toEqual(failure);
  });

  test('InPlaceOnly fails on a change that needs a new pod', () => {
    expect(planFor(kind, { new: NEW_ENV }, { options: { strategy: 'InPlaceOnly' } }).next).toEqual({
      kind: 'failed',
      why: `${first} needs recreation (env MODE of app), but the strategy is InPlaceOnly`,
    });
  });
});

describe.for(['StatefulSet', 'DaemonSet'] as const)("the method for a %s's pod", (kind) => {
  const cpu = (amount: string) => templateOf('app:1', { resources: { requests: { cpu: amount } } });
  const init = (image: string) =>
    templateOf('app:1', {}, { initContainers: [{ name: 'setup', image }] });

  test.for<[string, string, string, ClusterOptions, DesiredOptions?]>([
    ['image of app', 'patch', 'InPlace', {}],
    ['cpu of app', 'resize', 'InPlace', { old: cpu('1'), new: cpu('2') }],
    ['env MODE of app', 'evict', 'Recreate', { new: NEW_ENV }],
    [
      'image of init container setup',
      'evict',
      'Recreate',
      { old: init('setup:1'), new: init('setup:2') },
    ],
    [
      'image of app; the strategy is Recreate',
      'evict',
      'Recreate',
      {},
      { options: { strategy: 'Recreate' } },
    ],
    [
      'image of app; node n0 does not act on patches',
      'evict',
      'Recreate',
      {},
      { unresponsiveNodes: ['n0'] },
    ],
  ])('%s: %s', ([why, verb, method, cluster, desired]) => {
    const { next } = planFor(kind, { ...cluster, pods: [old] }, desired);
    expect(next).toMatchObject({ actions: [{ verb, method, why, pod: 'app-0', uid: 'app-0' }] });
  });

  test("with its revision pruned, the hold's copy tells it, and otherwise it is recreated", () => {
    const next = (goodRevision: string) => {
      const cluster = clusterOf(kind, { hold: { goodRevision } });
      return planOn({ ...cluster, revisions: cluster.revisions.slice(1) }).next;
    };
    expect(next('old')).toMatchObject({ actions: [{ method: 'InPlace' }] });
    expect(next('other')).toMatchObject({
      actions: [{ method: 'Recreate', why: expect.stringContaining('revision is gone') }],
    });
  });

  test('a rollback of pods alone patches back only those that were updated', () => {
    const cluster = {
      pods: [old, updated, old],
      hold: { holder: { kind: 'OnDelete' }, rollingBack: true },
    };
    expect(planFor(kind, cluster, { rollingBack: true }).next).toMatchObject({
      summary: 'app-1: in place, app app:2 → app:1',
    });
  });
});

describe('a StatefulSet', () => {
  test.for([
    ['OrderedReady', ['evict app-0']],
    ['Parallel', ['evict app-0', 'evict app-2']],
  ])('under %s, with its lowest pod down, recreates %j', ([podManagementPolicy, writes]) => {
    const cluster = { new: NEW_ENV, pods: [unready, old, old], spec: { podManagementPolicy } };
    expect(planFor('StatefulSet', cluster, two).podWrites).toEqual(writes);
  });

  test('leaves the pods below its own partition', () => {
    const hold = { strategy: { type: 'RollingUpdate', rollingUpdate: { partition: 2 } } };
    const { podWrites, pods } = planFor('StatefulSet', { hold }, two);
    expect(podWrites).toEqual(['patch app-2']);
    expect(pods?.map(({ state }) => state)).toEqual(['Skipped', 'Skipped', 'Pending']);
  });

  test.for([missing, { terminating: true }])('waits for a pod to come back (%#)', (pod) => {
    const { next } = planFor('StatefulSet', { new: NEW_ENV, pods: [old, old, pod] });
    expect(next).toMatchObject({ kind: 'wait', why: 'app-2 to be ready' });
  });
});

test('a DaemonSet goes one zone at a time', () => {
  const nodes = Object.fromEntries(
    ['a', 'b', 'a'].map((zone, n) => [`n${n}`, { labels: { zone } }]),
  );
  const options = { maxUnavailable: 3, order: { by: 'zone' } };
  expect(planFor('DaemonSet', { nodes }, { options }).podWrites).toEqual([
    'patch app-0',
    'patch app-2',
  ]);
});

test("a Deployment's ReplicaSet gets the new template before a pod is evicted", () => {
  const first = planFor('Deployment', { new: NEW_ENV });
  expect([first.sends, first.patch['/spec/template'].spec]).toEqual([
    'PATCH replicasets/app-old',
    NEW_ENV.spec,
  ]);
  const replicaSets = [
    { name: 'app-old', template: first.patch['/spec/template'], pods: [old, old, old] },
  ];
  expect(planFor('Deployment', { new: NEW_ENV, replicaSets }).podWrites).toEqual([
    'evict app-old-0',
  ]);
});

describe.for(KINDS)('replace, in a %s', (kind) => {
  const pod = kind === 'Deployment' ? 'app-old-1' : 'app-1';
  const replace = (pods: ClusterOptions['pods'], more: ClusterOptions = {}) => {
    const purpose = { kind: 'replace', pods: { [pod]: pod }, claims: {} } as const;
    return planFor(kind, { old: NEW, hold: null, pods, ...more }, { purpose }).next;
  };

  test('evicts only the pod that was named, and needs no hold', () => {
    expect(replace([old, old, old])).toMatchObject({
      summary: `${pod}: recreate (asked for)`,
      actions: [{ verb: 'evict', pod, method: 'Recreate', why: 'asked for' }],
    });
  });

  test('keeps to the budgets', () => {
    expect(replace([unready, old, old])).toMatchObject({
      why: expect.stringContaining('room in the budget'),
    });
    expect(replace([old, old, old], { disruptionsAllowed: 0 })).toMatchObject({
      why: expect.stringContaining('quorum'),
    });
  });

  test('waits for its successor, and never evicts that', () => {
    expect(replace([old, { ...recreated, ready: false }, old])).toMatchObject({
      why: `${pod} to be ready`,
    });
    expect(replace([old, recreated, old])).toEqual({ kind: 'reached' });
  });
});
