import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { rollbackWrite } from '../../../core/hold/rollback.js';
import { preconditionOf } from '../../../core/holders/precondition.js';
import { templateKey } from '../../../core/objects/template.js';
import { storedHold } from '../../../core/stored/read-hold.js';
import {
  type ClusterOptions,
  NEW,
  NEW_ENV,
  NOW,
  OLD,
  RUN,
  clusterOf,
  desiredOf,
  holdOf,
  metadataOf,
  old,
  recreated,
  updated,
} from './builders.js';
import { guardedOf, holder, planGuarded } from './guarded.js';
import { planOn } from './outcome.js';

const ROLE = 'PATCH roles/guard';

const VERBS = '/rules/0/verbs';

describe.for(['StatefulSet', 'DaemonSet'] as const)('a guarded %s', (kind) => {
  const done = { pods: [updated, updated, updated] };

  test('is updated although its status is of an earlier template', () => {
    const stale = { status: { observedGeneration: 1, updateRevision: 'old' } };
    expect(planGuarded(kind, stale).podWrites).toHaveLength(1);
  });

  test('waits at a pause with no write to its spec', () => {
    const { next } = planGuarded(
      kind,
      { pods: [old, old, updated] },
      { mode: 'rest', partitions: [1] },
    );
    expect(next.kind).toBe('reached');
  });

  test('ends by taking the hold, and its verb, off the Role', () => {
    const { sends, hold, patch } = planGuarded(kind, done);
    expect([sends, hold, patch[VERBS]]).toEqual([ROLE, undefined, ['guard']]);
  });

  test('stays held after a rollback, while it has the template that failed', () => {
    const { sends, hold, patch } = planGuarded(
      kind,
      { hold: { rollingBack: true } },
      { rollingBack: true },
    );
    expect([sends, hold?.writer, patch[VERBS]]).toEqual([ROLE, 'none', ['guard', 'hold']]);
  });

  test('is not rolled back from a template that was never tried', () => {
    const rollBack = (cluster) => rollbackWrite(cluster, desiredOf(kind), storedHold(cluster), RUN);
    expect(rollBack(guardedOf(kind)).hold.template).toBe(templateKey(NEW));
    expect(() => rollBack(guardedOf(kind, { spec: { template: NEW_ENV } }))).toThrow(
      'has changed again',
    );
  });

  test('cannot be held by a write that was prepared before an earlier rollout', () => {
    const withRole = (resourceVersion: string) => {
      const guard = {
        metadata: metadataOf('guard', 'app', { resourceVersion }),
        rules: [{ verbs: ['guard'] }],
      };
      return preconditionOf({ ...clusterOf(kind, { hold: null }), guard });
    };
    expect(withRole('7')).toBe(withRole('7'));
    expect(withRole('7')).not.toBe(withRole('9'));
  });

  test('does not take a lifted guard for its own hand-back', () => {
    const { next } = planOn(clusterOf(kind, { ...done, hold: null }), { holder });
    expect(next).toMatchObject({ kind: 'failed', external: true });
    expect(next.why).toContain('lifted the guard');
  });
});

test.for([
  ['has left', {}, 'ends'],
  ['repels it', { n2: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } }, 'ends'],
  ['is there', { n2: {} }, 'wait'],
  [
    'is cordoned',
    { n2: { taints: [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }] } },
    'wait',
  ],
])('a guarded DaemonSet whose frozen status counts a node that %s', ([, nodes, expected]) => {
  const { next, sends } = planGuarded('DaemonSet', { pods: [updated, updated, undefined], nodes });
  expect(sends === ROLE ? 'ends' : next.kind).toBe(expected);
});

describe('after', () => {
  const first = (changes: ClusterOptions) => {
    const status = { readyReplicas: 3, replicas: 3, ...changes.status };
    const { workload } = clusterOf('StatefulSet', {
      pods: [updated, updated, updated],
      hold: null,
      ...changes,
      status,
    });
    return [
      {
        kind: 'StatefulSet',
        workload: { ...workload, metadata: { ...workload.metadata, name: 'first', uid: 'first' } },
      },
    ];
  };
  const rejected = {
    [KEYS.handled]: JSON.stringify({ template: templateKey(NEW), rejected: true }),
  };

  test.for([
    ['is up to date', first({}), 'first', {}, 'writePods'],
    ['is named with its kind', first({}), 'sts/first', {}, 'writePods'],
    ['may not have been written yet', first({}), 'first', { settledAt: NOW + 1 }, 'wait'],
    ['is held', first({ hold: {} }), 'first', {}, 'wait'],
    ['has an old pod', first({ pods: [old, updated, updated] }), 'first', {}, 'wait'],
    ['has a pod down', first({ status: { readyReplicas: 2 } }), 'first', {}, 'wait'],
    [
      'has a spec that its controller has not seen',
      first({ status: { observedGeneration: 1 } }),
      'first',
      {},
      'wait',
    ],
    ['was rolled back', first({ annotations: rejected }), 'first', {}, 'failed'],
    ['is of another kind', first({}), 'deploy/first', {}, 'failed'],
    ['does not exist', [], 'first', {}, 'failed'],
  ])('with a predecessor that %s', ([, neighbours, name, desired, kind]) => {
    const cluster = { ...guardedOf('StatefulSet'), neighbours };
    const { next } = planOn(cluster, { holder, options: { after: [name] }, ...desired });
    expect(next.kind).toBe(kind);
  });
});

test.for([
  ['has every pod of the old size', '3', {}, undefined],
  ['lost a replica to a surge that was then called off', '4', {}, 4],
  ['has the template that the Deployment went back to', '3', { new: OLD }, 4],
])(
  'Stayput scales a lone ReplicaSet that %s only if its controller cannot',
  ([, sizedFor, more, replicas]) => {
    const annotations = { 'deployment.kubernetes.io/desired-replicas': sizedFor };
    const hidden = { ...NEW, metadata: { ...NEW.metadata, annotations: { [KEYS.record]: '{}' } } };
    const replicaSets = [
      { name: 'app-old', template: OLD, pods: [old, old, old], annotations },
      { name: 'app-new', template: more.new ? NEW : hidden, pods: [] },
    ];
    const cluster = { replicaSets, spec: { replicas: 4 }, ...more };
    const { patch } = planGuarded('Deployment', cluster, { mode: 'rest', partitions: [0] });
    expect(patch['/spec/replicas']).toBe(replicas);
  },
);

test('after any scaling, a guarded surge at a pause settles with no new pod beyond its step', () => {
  const hidden = {
    ...NEW_ENV,
    metadata: {
      ...NEW_ENV.metadata,
      annotations: { [KEYS.record]: JSON.stringify({ runs: templateKey(NEW_ENV) }) },
    },
  };
  const replicaSets = {
    ...holdOf('Deployment', OLD, NEW_ENV).replicaSets,
    destination: 'app-new',
    spansSets: true,
  };
  const count = (max: number) => fc.integer({ min: 1, max });
  const property = fc.property(count(8), count(4), count(14), (olds, step, replicas) => {
    const sizedFor = { 'deployment.kubernetes.io/desired-replicas': String(olds + step) };
    const sets = [
      { name: 'app-old', template: OLD, pods: Array(olds).fill(old), annotations: sizedFor },
      {
        name: 'app-new',
        template: hidden,
        pods: Array(step).fill(recreated),
        annotations: sizedFor,
      },
    ];
    for (let writes = 0; writes <= 4; writes++) {
      const cluster = {
        new: NEW_ENV,
        replicaSets: sets,
        spec: { replicas },
        hold: { replicaSets: { ...replicaSets, step: { partitions: [step], addsNewPods: true } } },
      };
      const { sends, patch } = planGuarded('Deployment', cluster, {
        mode: 'rest',
        partitions: [step],
      });
      const set = sets.find(({ name }) => sends === `PATCH replicasets/${name}`);
      if (!set) break;
      set.pods = Array(patch['/spec/replicas']).fill(set === sets[0] ? old : recreated);
      set.annotations = patch['/metadata/annotations'];
      expect(sets[1].pods.length).toBeLessThanOrEqual(step);
      expect(sets[0].pods.length + sets[1].pods.length).toBeGreaterThanOrEqual(
        Math.min(replicas, olds + step),
      );
    }
    const updatedPods = Math.min(step, replicas);
    expect(sets.map(({ pods }) => pods.length)).toEqual([replicas - updatedPods, updatedPods]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.for([
  ['has not been told to go yet', [old], undefined],
  ['is terminating', [{ ...old, terminating: true }], undefined],
  ['has gone', [], 1],
])('under Recreate, a new pod starts only if the old one has gone: it %s', ([, pods, replicas]) => {
  const annotations = { [KEYS.record]: JSON.stringify({ runs: templateKey(NEW_ENV) }) };
  const hidden = { ...NEW_ENV, metadata: { ...NEW_ENV.metadata, annotations } };
  const held = holdOf('Deployment', OLD, NEW_ENV).replicaSets;
  const step = { partitions: ['100%'], addsNewPods: true };
  const { patch } = planGuarded('Deployment', {
    new: NEW_ENV,
    replicaSets: [
      { name: 'app-old', template: OLD, pods, replicas: 0 },
      { name: 'app-new', template: hidden, pods: [] },
    ],
    spec: { replicas: 1, strategy: { type: 'Recreate' } },
    hold: { replicaSets: { ...held, destination: 'app-new', spansSets: true, step } },
  });
  expect(patch['/spec/replicas']).toBe(replicas);
});

test.for([
  ['goes on', { mode: 'move' }, 'app-new'],
  ['is superseded', { mode: 'stall', onlySuperseded: true }, 'app-new'],
  [
    'is superseded at its step',
    { mode: 'stall', onlySuperseded: true, partitions: [1] },
    'app-old',
  ],
  ['has stalled', { mode: 'stall' }, 'app-old'],
])('a surge that is a replica short, and %s, fills the gap', ([, desired, filled]) => {
  const record = { [KEYS.record]: JSON.stringify({ runs: templateKey(NEW_ENV) }) };
  const hidden = { ...NEW_ENV, metadata: { ...NEW_ENV.metadata, annotations: record } };
  const annotations = { 'deployment.kubernetes.io/desired-replicas': '3' };
  const held = holdOf('Deployment', OLD, NEW_ENV).replicaSets;
  const cluster = {
    new: NEW_ENV,
    replicaSets: [
      { name: 'app-old', template: OLD, pods: [old], annotations },
      { name: 'app-new', template: hidden, pods: [recreated], annotations },
    ],
    spec: { replicas: 3 },
    hold: { replicaSets: { ...held, destination: 'app-new', spansSets: true } },
  };
  const next = (hold) =>
    planGuarded('Deployment', { ...cluster, hold }, { partitions: [3], ...desired });
  const storing = next(cluster.hold);
  expect(storing.sends).toBe(ROLE);
  const { sends, patch } = next(storing.hold);
  expect([sends, patch['/spec/replicas']]).toEqual([`PATCH replicasets/${filled}`, 2]);
});
