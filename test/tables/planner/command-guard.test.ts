import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import type { Kind } from '../../../core/api/target.js';
import { chooseHolder } from '../../../core/hold/choose-holder.js';
import { whyAnothersToDrive } from '../../../core/hold/installation.js';
import { formatHold } from '../../../core/stored/hold-annotation.js';
import {
  type ClusterOptions,
  OWN_STRATEGY,
  clusterOf,
  holdOf,
  metadataOf,
  old,
  updated,
} from './builders.js';
import { planOn } from './outcome.js';

const holder = { kind: 'guard', writesSpec: true, temporary: true } as const;
const ROLE = 'PATCH roles/guard';
const done = { pods: [updated, updated, updated] };

function unheld(kind: Kind, changes: ClusterOptions = {}) {
  const field = kind === 'Deployment' ? 'strategy' : 'updateStrategy';
  const spec = { paused: undefined, [field]: OWN_STRATEGY[kind], ...changes.spec };
  return clusterOf(kind, { ...changes, spec, hold: null });
}

function guarded(kind: Kind, changes: ClusterOptions = {}) {
  const hold =
    changes.hold === null ? undefined : formatHold({ ...holdOf(kind), holder, installation: 'a' });
  const annotations = { [KEYS.temporary]: 'true', [KEYS.hold]: hold };
  const metadata = metadataOf('guard', 'app', { annotations, labels: { [KEYS.guard]: 'a' } });
  return { ...unheld(kind, changes), guard: { metadata, rules: [{ verbs: ['guard'] }] } };
}

describe('the holder of a command', () => {
  const onDelete = { spec: { updateStrategy: { type: 'OnDelete' } } };
  const surging = {
    spec: { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } },
  };
  const managed = { annotations: { [KEYS.rollout]: '{}' } };

  test.for([
    ['a StatefulSet', 'StatefulSet', {}, {}, holder],
    ['a DaemonSet', 'DaemonSet', {}, {}, holder],
    ['a Deployment', 'Deployment', {}, {}, holder],
    ['a worker with no guard', 'StatefulSet', {}, { mayMakeGuard: false }, { kind: 'spec' }],
    ['a hold in the spec', 'StatefulSet', {}, { earlier: holdOf('StatefulSet') }, { kind: 'spec' }],
    ['the strategy OnDelete', 'StatefulSet', onDelete, {}, { kind: 'spec' }],
    ['a DaemonSet with maxSurge', 'DaemonSet', surging, {}, { kind: 'spec' }],
    [
      'a change to maxSurge',
      'DaemonSet',
      {},
      { changed: unheld('DaemonSet', surging).workload },
      { kind: 'spec' },
    ],
    [
      'a Deployment with no replicas',
      'Deployment',
      { spec: { replicas: 0 } },
      {},
      { kind: 'spec' },
    ],
    ['a managed workload that is not guarded yet', 'StatefulSet', managed, {}, { kind: 'spec' }],
    [
      'OnDelete, managed, and no change',
      'StatefulSet',
      { ...onDelete, ...managed },
      { hasChange: false },
      { kind: 'OnDelete' },
    ],
    [
      "an earlier command's guard, and no change",
      'StatefulSet',
      {},
      { cluster: guarded('StatefulSet'), hasChange: false },
      holder,
    ],
  ] as const)('for %s', ([, kind, options, choice, expected]) => {
    const cluster = unheld(kind, options);
    const usual = { hasChange: true, byWorker: false, mayMakeGuard: true };
    expect(chooseHolder({ kind, cluster, changed: cluster.workload, ...usual, ...choice })).toEqual(
      expected,
    );
  });
});

describe.for(['StatefulSet', 'DaemonSet'] as const)("a command's guard on a %s", (kind) => {
  const uncounted = { updatedReplicas: 2, updatedNumberScheduled: 2 };

  test('first gives up its hold, so that the controller may count the pods', () => {
    const { sends, hold, patch } = planOn(guarded(kind, done), { holder });
    expect([sends, hold, patch['/rules/0/verbs']]).toEqual([ROLE, undefined, ['guard']]);
  });

  test.for([
    ['counted every pod', uncounted],
    ['seen the template', { observedGeneration: 1 }],
  ])('stays until the controller has %s', ([, status]) => {
    const { next } = planOn(guarded(kind, { ...done, hold: null, status }), { holder });
    expect(next.kind).toBe('wait');
  });

  test('is then lifted', () => {
    const { sends, patch } = planOn(guarded(kind, { ...done, hold: null }), { holder });
    expect([sends, patch['/rules']]).toEqual([ROLE, []]);
  });

  test('is not missed once every pod is updated, and only then', () => {
    expect(planOn(unheld(kind, done), { holder }).next.kind).toBe('reached');
    expect(planOn(unheld(kind), { holder }).next.why).toContain('lifted the guard');
  });

  test('can be taken over while it has a hold', () => {
    const target = { kind, namespace: 'default', name: 'app' };
    expect(whyAnothersToDrive(target, guarded(kind), 'b')).toContain('--take-over');
    expect(whyAnothersToDrive(target, guarded(kind), 'b', true)).toBeUndefined();
    expect(whyAnothersToDrive(target, guarded(kind, { hold: null }), 'b', true)).toBeDefined();
  });
});

describe("a StatefulSet under a command's guard", () => {
  const pods = [old, old, updated];
  const own = OWN_STRATEGY.StatefulSet;
  const at = (partition: number) => ({ type: 'RollingUpdate', rollingUpdate: { partition } });
  const annotations = { [KEYS.parked]: JSON.stringify({ partition: 2, own }) };
  const pausing = { holder, mode: 'rest', partitions: [1] } as const;

  test('is parked above its outdated pods at a pause', () => {
    const { patch } = planOn(guarded('StatefulSet', { pods }), pausing);
    expect([patch['/spec/updateStrategy'], patch['/metadata/annotations']]).toEqual([
      at(2),
      annotations,
    ]);
  });

  test('is not parked again after its owner has put the partition back', () => {
    expect(planOn(guarded('StatefulSet', { pods, annotations }), pausing).next.kind).toBe(
      'reached',
    );
  });

  test.for([
    ['its own strategy', at(2), own],
    ['a partition that its owner has set since', at(1), at(1)],
  ])('goes on with %s', ([, updateStrategy, expected]) => {
    const cluster = guarded('StatefulSet', { pods, annotations, spec: { updateStrategy } });
    const { patch } = planOn(cluster, { holder });
    expect([patch['/spec/updateStrategy'], patch['/metadata/annotations']]).toEqual([expected, {}]);
  });
});
