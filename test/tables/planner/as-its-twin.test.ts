import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { initialProgress } from '../../../core/api/progress.js';
import { afterGuard } from '../../../core/holders/guard/hidden-replicasets.js';
import { keepReplicas } from '../../../core/holders/guard/replicaset-sizes.js';
import { statusInItsPlace } from '../../../core/holders/guard/status-in-its-place.js';
import { hopelessBudgets } from '../../../core/kinds/disruption-budgets.js';
import { templateKey } from '../../../core/objects/template.js';
import { storedHold } from '../../../core/stored/read-hold.js';
import {
  NEW,
  NOW,
  OLD,
  clusterOf,
  holdOf,
  metadataOf,
  missing,
  old,
  recreated,
  restarting,
  templateOf,
  unready,
  updated,
} from './builders.js';
import { guardedOf, holder, planGuarded } from './guarded.js';
import { planOn } from './outcome.js';

const record = { [KEYS.record]: JSON.stringify({ runs: templateKey(NEW) }) };
const MARKED_NEW = { ...NEW, metadata: { ...NEW.metadata, annotations: record } };

describe('a pod on a node that is not ready', () => {
  const nodes = { n0: { ready: false } };
  test.for([
    ['DaemonSet', {}, ['evict app-0']],
    ['DaemonSet', { strategy: 'InPlaceOnly' }, []],
    ['StatefulSet', {}, []],
  ] as const)('of a %s with %j', ([kind, options, writes]) => {
    expect(planGuarded(kind, { pods: [unready, old, old], nodes }, { options }).podWrites).toEqual(
      writes,
    );
  });
});

describe("a DaemonSet's node that has no pod, and that its status does not count", () => {
  const tainted = (key, effect = 'NoSchedule') => ({ taints: [{ key, effect }] });
  const writesWith = (n2) => {
    const given = { pods: [updated, old], nodes: { n2 } };
    return planGuarded('DaemonSet', given).podWrites;
  };

  test.for([
    ['has just joined', {}],
    ['has just returned', tainted('node.kubernetes.io/unreachable')],
    ['is cordoned', tainted('node.kubernetes.io/unschedulable')],
  ] as const)('uses the budget if it %s', ([, node]) => {
    expect(writesWith(node)).toEqual([]);
  });

  test.for([
    ['is dead', { ready: false, ...tainted('node.kubernetes.io/unreachable') }],
    ['is set aside for others', tainted('example.com/gpu')],
    ['has no network', tainted('node.kubernetes.io/network-unavailable')],
    ['is out of service', tainted('node.kubernetes.io/out-of-service')],
  ] as const)('holds nothing back if it %s', ([, node]) => {
    expect(writesWith(node)).toEqual(['patch app-1']);
  });
});

test.for([
  ['has made none', undefined, [], 'keepAsRevision'],
  ['has fewer pods in its own', [], [recreated], 'keepAsRevision'],
  ['has more pods in its own', [recreated, recreated], [recreated], 'hideReplicaSet'],
  ['has every pod in its own', [recreated, recreated], [], 'deleteDuplicate'],
])(
  'what becomes of a hidden ReplicaSet once the guard is lifted, if the controller %s',
  ([, own, hidden, write]) => {
    const replicaSets = [
      { name: 'app-old', template: OLD, pods: [old] },
      { name: 'app-hidden', template: MARKED_NEW, pods: hidden },
      ...(own ? [{ name: 'app-new', template: NEW, pods: own }] : []),
    ];
    const requests = afterGuard(guardedOf('Deployment', { replicaSets }));
    expect(requests.map((each) => each.write)).toEqual([{ kind: write, replicaSet: 'app-hidden' }]);
  },
);

const relabelled = { ...OLD, metadata: { labels: { app: 'app', version: '2' } } };

test.for([
  ['its updated pod is not ready', { pods: [old, old, { ...updated, ready: false }] }, true],
  ['its updated pod serves', { pods: [old, old, updated] }, false],
  ['only a label changes', { new: relabelled, pods: [old, old] }, false],
  ['only a label changes, and a pod is stuck', { new: relabelled, pods: [old, unready] }, true],
] as const)('whether a Deployment with Recreate leaves in place when %s', ([, given, stopsAll]) => {
  const spec = { strategy: { type: 'Recreate' } };
  const { hold } = planGuarded('Deployment', { ...given, pods: [...given.pods], spec });
  expect(hold?.replicaSets?.spansSets ?? false).toBe(stopsAll);
});

describe('a Deployment with Recreate starts no old pod beside a new one', () => {
  const strategy = { type: 'Recreate' };

  test('when it is scaled out during a stall', () => {
    const annotations = { 'deployment.kubernetes.io/desired-replicas': '3' };
    const step = { partitions: ['100%'], addsNewPods: false };
    const held = { ...holdOf('Deployment').replicaSets, destination: 'app-new', spansSets: true };
    const cluster = guardedOf('Deployment', {
      replicaSets: [
        { name: 'app-old', template: OLD, pods: [] },
        { name: 'app-new', template: NEW, pods: [recreated, recreated], annotations },
      ],
      spec: { replicas: 3, strategy },
      hold: { replicaSets: { ...held, step } },
    });
    expect(keepReplicas(cluster, storedHold(cluster))?.path).toMatch(/app-new$/);
  });

  test('since its ReplicaSet gets the template before its only pod does', () => {
    const { sends, patch } = planGuarded('Deployment', {
      replicaSets: [
        { name: 'app-old', template: OLD, pods: [old] },
        { name: 'app-new', template: MARKED_NEW, pods: [] },
      ],
      spec: { replicas: 1, strategy },
    });
    expect([sends, patch['/spec/template']?.spec]).toEqual(['PATCH replicasets/app-old', NEW.spec]);
  });
});

describe('a pod whose unready container the change would not restart', () => {
  const given = { new: relabelled, pods: [unready, old] };
  test.for([
    ['StatefulSet', {}, 'evict app-0'],
    ['DaemonSet', {}, 'evict app-0'],
    ['StatefulSet', { strategy: 'InPlaceOnly' }, 'patch app-0'],
  ] as const)('of a %s with %j', ([kind, options, write]) => {
    expect(planGuarded(kind, given, { options }).podWrites[0]).toBe(write);
  });

  test('stays if the workload is not managed', () => {
    expect(planOn(clusterOf('StatefulSet', given)).podWrites[0]).toBe('patch app-0');
  });

  test('stays if it has only just been created', () => {
    const pods = [{ ...unready, recreated: true }, old];
    expect(planGuarded('StatefulSet', { ...given, pods }).podWrites[0]).toBe('patch app-0');
  });
});

test('broken pods of the last good template are updated no faster than the budget', () => {
  const broken = { pods: [unready, unready, unready], spec: { podManagementPolicy: 'Parallel' } };
  expect(planGuarded('StatefulSet', broken).podWrites).toEqual(['patch app-2']);
  // Its own controller replaces all of them at once.
  expect(planGuarded('DaemonSet', broken).podWrites).toHaveLength(3);
});

describe.for([
  ['is not ready', {}],
  ['is on a dead node', { n0: { ready: false } }],
] as const)('a pod of the last good template that %s', ([, nodes]) => {
  const bad = templateOf('app:bad');
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } };
  const annotations = { 'deployment.kubernetes.io/desired-replicas': '2' };
  const replicaSets = {
    ...holdOf('Deployment').replicaSets!,
    destination: 'app-new',
    spansSets: true,
    step: { partitions: ['100%'], addsNewPods: true },
  };
  const planWith = (stuck, started) =>
    planGuarded('Deployment', {
      replicaSets: [
        { name: 'app-old', template: OLD, pods: [unready, old], annotations },
        { name: 'app-stuck', template: bad, pods: stuck, annotations },
        { name: 'app-new', template: MARKED_NEW, pods: started, annotations },
      ],
      nodes,
      spec: { replicas: 2, strategy },
      hold: { strategy, abandoned: [bad, NEW].map(templateKey), replicaSets },
    });

  test('stays while a broken pod of a failed release can go', () => {
    expect(planWith([{ ...unready, node: 'n2' }], []).podWrites).toEqual(['retire app-stuck-0']);
  });

  test.for([
    [missing, 0],
    [{ ...recreated, ready: false, node: 'n2' }, 0],
    [{ ...recreated, node: 'n2' }, 1],
  ] as const)('goes only once a new pod serves: %j', ([pod, retired]) => {
    expect(
      planWith([], [pod]).podWrites.filter((write) => write === 'retire app-old-0'),
    ).toHaveLength(retired);
  });
});

test.for([
  ['no pod may be down', { maxUnavailable: 0 }, [3, 3], 0, true],
  ['no pod may be down, but one can be added', { maxUnavailable: 0 }, [3, 3], 1, false],
  ['one pod may be down', { maxUnavailable: 1 }, [2, 3], 0, false],
  ['every pod is needed', { minAvailable: 3 }, [3, 3], 0, true],
  ['more pods are needed than a surge gives', { minAvailable: 5 }, [5, 3], 1, true],
  ['another workload shares it', { minAvailable: 5 }, [5, 5], 0, false],
  ['it has not been counted yet', { maxUnavailable: 0 }, [0, 0], 0, false],
] as const)(
  'whether a disruption budget is hopeless when %s',
  ([, limit, [desiredHealthy, expectedPods], surge, isHopeless]) => {
    const budget = {
      metadata: metadataOf('quorum'),
      spec: { selector: {}, ...limit },
      status: { desiredHealthy, expectedPods },
    };
    expect(
      hopelessBudgets({ ...clusterOf('StatefulSet'), budgets: [budget] }, 3, surge),
    ).toHaveLength(Number(isHopeless));
  },
);

test("a pod under another controller's readiness gate is recreated, unless minReady is set", () => {
  const gated = (image: string) =>
    templateOf(image, {}, { readinessGates: [{ conditionType: 'example.com/target' }] });
  const given = { old: gated('app:1'), new: gated('app:2') };
  expect(planGuarded('StatefulSet', given).podWrites).toEqual(['evict app-2']);
  expect(planGuarded('StatefulSet', given, { options: { minReady: '0s' } }).podWrites).toEqual([
    'patch app-2',
  ]);
});

describe('a stall that may pass', () => {
  const recovers = (pods: object[], mayPass = true) => {
    const progress = { ...initialProgress(), steps: [], stall: { why: 'it cannot pull', mayPass } };
    return (
      planOn(guardedOf('StatefulSet', { pods }), { holder, mode: 'stall', progress }).recovered ===
      true
    );
  };
  test.for([
    ['ends once the pod is ready', [old, old, updated], true, true],
    ['lasts while it is not', [old, old, { ...updated, ready: false }], true, false],
    ['lasts if someone is to be asked', [old, old, updated], false, false],
  ] as const)('%s', ([, pods, mayPass, expected]) => {
    expect(recovers([...pods], mayPass)).toBe(expected);
  });

  test('is what another template causes, since that may be taken back', () => {
    const changed = { spec: { template: templateOf('app:3') } };
    const cluster = guardedOf('StatefulSet', changed);
    expect(planOn(cluster, { holder }).next).toMatchObject({ kind: 'failed', mayPass: true });
  });
});

describe("a guarded Deployment's status", () => {
  const moving = { ...initialProgress(), steps: [] };
  const at = (pods: object[], progress: object = moving, status = {}, now = NOW) =>
    statusInItsPlace(
      guardedOf('Deployment', {
        pods,
        hold: { progress },
        status,
        now,
        spec: { progressDeadlineSeconds: 60 },
      }),
    );
  const reasonOf = (due) => due.status.conditions.find(({ type }) => type === 'Progressing').reason;

  test('does not count a restarting pod as ready', () => {
    expect(at([old, old, restarting]).status).toMatchObject({
      replicas: 3,
      updatedReplicas: 1,
      readyReplicas: 2,
      observedGeneration: 2,
    });
  });

  test('does not read as finished before the hold has ended', () => {
    expect(at([updated, updated, updated]).status).toMatchObject({
      updatedReplicas: 3,
      availableReplicas: 3,
      observedGeneration: 1,
    });
  });

  test.for([
    [{}, 'ProgressDeadlineExceeded'],
    [{ external: true }, 'ProgressDeadlineExceeded'],
    [{ external: true, mayPass: true }, 'ReplicaSetUpdated'],
  ] as const)(
    'at a stall with %j is %s, and fails by the deadline at the latest',
    ([flags, reason]) => {
      const stalled = { ...moving, stall: { why: 'helm changed the template', ...flags } };
      const pods = [old, old, updated];
      const due = at(pods, stalled);
      expect(reasonOf(due)).toBe(reason);
      const { status } = at(pods, stalled, due.status, NOW + 100_000) ?? due;
      expect(status.conditions[1]).toMatchObject({
        reason: 'ProgressDeadlineExceeded',
        message: expect.stringContaining('helm changed the template'),
      });
    },
  );

  test('fails at the progress deadline while a pod is awaited, and never at a pause', () => {
    const pods = [old, old, { ...updated, ready: false }];
    const { status } = at(pods);
    const waiting = at(pods, moving, status, NOW + 1000);
    expect([waiting.notBefore - NOW, reasonOf(waiting)]).toEqual([
      61_000,
      'ProgressDeadlineExceeded',
    ]);
    expect(at(pods, moving, waiting.status, NOW + 100_000)).toBeUndefined();
    expect(reasonOf(at(pods, { ...moving, paused: true }, status, NOW + 100_000))).toBe(
      'ReplicaSetUpdated',
    );
  });
});
