import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { initialProgress } from '../../../core/api/progress.js';
import { KINDS } from '../../../core/api/target.js';
import { templateKey } from '../../../core/objects/template.js';
import { NO_WRITER } from '../../../core/stored/hold.js';
import {
  type ClusterOptions,
  type DesiredOptions,
  NEW,
  NOW,
  OWN_STRATEGY,
  clusterOf,
  holdOf,
  old,
  restarting,
  templateOf,
  updated,
} from './builders.js';
import { planFor, planOn } from './outcome.js';

const allUpdated = { pods: [updated, updated, updated] };
const release = (force: boolean) => ({ purpose: { kind: 'release', force } }) as const;

describe.for(KINDS)('the hold of a %s', (kind) => {
  const lifted =
    kind === 'Deployment' ? { paused: undefined } : { updateStrategy: OWN_STRATEGY[kind] };
  const workload = `PATCH ${kind.toLowerCase()}s/app`;

  test.for<[string, ClusterOptions, DesiredOptions, string]>([
    [
      'an unconfirmed write',
      {},
      { unconfirmed: ['app-2'] },
      'Make sure that no late write reaches app-2',
    ],
    [
      'an unconfirmed write, even with no hold',
      { hold: null },
      { unconfirmed: ['app-2'] },
      'Make sure that no late write reaches app-2',
    ],
    [
      'another run of the workflow',
      { hold: { writer: 'earlier' } },
      {},
      'Take over from the previous run',
    ],
    ['a run that may still write', { hold: { writer: '' } }, {}, 'Take over from the previous run'],
    [
      'a hold with no writer and pods to update',
      { hold: { writer: NO_WRITER } },
      {},
      'Take over from the previous run',
    ],
  ])('%s is fenced before anything is written', ([, cluster, desired, summary]) => {
    const { next, request } = planFor(kind, cluster, desired);
    expect(next).toMatchObject({ kind: 'writeWorkload', name: 'fence', summary });
    expect(request).toBeUndefined();
  });

  test.for<[string, ClusterOptions]>([
    [`removed the annotation ${KEYS.hold}`, { hold: null }],
    [`removed the annotation ${KEYS.hold}`, { hold: null, ...allUpdated }],
    [`removed the annotation ${KEYS.hold}`, { hold: null, spec: lifted }],
    [`damaged the annotation ${KEYS.hold} (it is not JSON)`, { hold: '{' }],
    ['lifted the hold', { spec: lifted }],
    ['replaced the hold', { hold: { rollout: 'another' } }],
    ['changed the template', { spec: { template: templateOf('app:3') } }],
  ])('someone who %s is not fought (%#)', ([what, cluster]) => {
    const { next, request, pods } = planFor(kind, cluster, { template: templateKey(NEW) });
    const mayPass = what === 'changed the template' || undefined;
    expect(next).toEqual({
      kind: 'failed',
      why: expect.stringContaining(what),
      external: true,
      mayPass,
    });
    expect(request).toBeUndefined();
    // The pods' statuses go on, unless they would be about someone else's template.
    expect(pods?.length).toBe(what === 'changed the template' ? undefined : 3);
  });

  test('tells a workflow that was reset of its rollback', () => {
    const progress = { ...initialProgress(), revision: 2, abort: 'aborted' };
    expect(planFor(kind, { hold: { rollingBack: true, progress } })).toMatchObject({
      laterProgress: progress,
      next: { kind: 'failed', why: expect.stringContaining('reset'), external: true },
    });
  });

  test("is not trusted over a pod's damaged record", () => {
    expect(planFor(kind, { pods: [old, old, { record: '{' }] }).next).toMatchObject({
      why: expect.stringContaining(`damaged annotation ${KEYS.record}`),
      external: true,
    });
  });

  test('is kept until the last pod is ready', () => {
    expect(planFor(kind, { pods: [updated, restarting, updated] }).next.kind).toBe('wait');
    expect(planFor(kind, allUpdated).next).toMatchObject({ name: 'handBack' });
  });

  test('is not written while an earlier write is turned down', () => {
    const cooldown = { until: NOW + 1, why: 'the API server' };
    expect(planFor(kind, allUpdated, { cooldown })).toMatchObject({
      next: { kind: 'wait' },
      request: undefined,
    });
  });

  test('stays, with no writer, while its own strategy would replace a skipped pod', () => {
    const [pods, desired] = [[updated, updated, old], { options: { skip: ['n2'] } }];
    const parked = kind === 'StatefulSet' ? { parkedAt: 3 } : {};
    const { next, sends, hold, patch } = planFor(kind, { pods, hold: parked }, desired);
    expect(next).toMatchObject({
      summary: expect.stringMatching(/^Stay held: .* replace app-(old-)?2$/),
    });
    expect([sends, hold?.writer]).toEqual([workload, NO_WRITER]);
    expect(Object.keys(patch)).toEqual(['/metadata/resourceVersion', '/metadata/annotations']);
    expect(planFor(kind, { pods, hold }, desired)).toMatchObject({
      next: { kind: 'reached' },
      held: true,
    });
  });

  test('once handed back, ends the rollout when every pod is ready', () => {
    const after = (pods: ClusterOptions['pods']) =>
      planFor(kind, { pods, hold: null, spec: lifted });
    expect(after(allUpdated.pods)).toMatchObject({ next: { kind: 'reached' }, held: false });
    expect(after([updated, updated, { ...updated, ready: false }]).next.kind).toBe('wait');
  });

  test('release touches no pod, and lifts it over outdated pods only by force', () => {
    const cluster = {
      pods: [old, old, updated],
      hold: kind === 'StatefulSet' ? { parkedAt: 2 } : {},
    };
    expect(planFor(kind, cluster, release(false)).hold?.writer).toBe(NO_WRITER);
    const { sends, patch } = planFor(kind, cluster, release(true));
    const spec =
      kind === 'Deployment'
        ? { '/spec/strategy': OWN_STRATEGY[kind], '/spec/paused': null }
        : { '/spec/updateStrategy': OWN_STRATEGY[kind] };
    expect([sends, patch]).toEqual([
      workload,
      { '/metadata/resourceVersion': '7', '/metadata/annotations': {}, ...spec },
    ]);
  });

  test('release waits for a restart under way, and is done once there is no hold', () => {
    expect(planFor(kind, { pods: [old, old, restarting] }, release(true)).next.kind).toBe('wait');
    expect(planFor(kind, { hold: null, spec: lifted }, release(false)).next).toEqual({
      kind: 'reached',
    });
  });
});

describe.for(['StatefulSet', 'DaemonSet'] as const)('the hand-back of a %s', (kind) => {
  const nextStrategy = { type: 'OnDelete' };

  test('is one conditional write of its own strategy, which removes the hold', () => {
    expect(planFor(kind, { ...allUpdated, annotations: { team: 'data' } }).patch).toEqual({
      '/metadata/resourceVersion': '7',
      '/metadata/annotations': { team: 'data' },
      '/spec/updateStrategy': OWN_STRATEGY[kind],
    });
  });

  test('waits until the controller counts every updated pod', () => {
    const status = { updatedReplicas: 2, updatedNumberScheduled: 2 };
    expect(planFor(kind, { ...allUpdated, status }).next).toMatchObject({
      kind: 'wait',
      why: `the ${kind} controller to catch up`,
    });
  });

  test.for([
    [false, nextStrategy],
    [true, OWN_STRATEGY[kind]],
  ] as const)(
    "gives the change's strategy, except in a rollback (%s)",
    ([rollingBack, strategy]) => {
      const cluster = { ...allUpdated, hold: { nextStrategy, rollingBack } };
      expect(planFor(kind, cluster, { rollingBack }).patch['/spec/updateStrategy']).toEqual(
        strategy,
      );
    },
  );

  test('that is managed notes the rejected template, and leaves the spec alone', () => {
    const hold = { holder: { kind: 'OnDelete' }, rollingBack: true, strategy: nextStrategy };
    const annotations = { [KEYS.rollout]: '{}' };
    const handled = JSON.stringify({ template: templateKey(NEW), rejected: true });
    expect(planFor(kind, { hold, annotations }, { rollingBack: true }).patch).toEqual({
      '/metadata/resourceVersion': '7',
      '/metadata/annotations': { ...annotations, [KEYS.handled]: handled },
    });
  });
});

describe("a StatefulSet's native partition", () => {
  const partition = (at: number) => ({ type: 'RollingUpdate', rollingUpdate: { partition: at } });
  const pods = [old, old, updated];
  const parked = { pods, hold: { parkedAt: 2 }, spec: { updateStrategy: partition(2) } };

  test.for<[number, ClusterOptions, DesiredOptions]>([
    [2, { pods }, { mode: 'rest' }],
    [2, { pods }, { mode: 'stall' }],
    [3, {}, { mode: 'rest' }],
    [3, { pods: [updated, old, old] }, { mode: 'rest' }],
    [2, { pods: [updated, old, updated] }, { options: { skip: ['app-1'] } }],
  ])('is set to %i, above every old pod (%#)', ([at, cluster, desired]) => {
    const { next, patch, hold } = planFor('StatefulSet', cluster, desired);
    expect(next).toMatchObject({ name: 'park' });
    expect([patch['/spec/updateStrategy'], hold?.parkedAt]).toEqual([partition(at), at]);
  });

  test.for<[string, ClusterOptions]>([
    ['twice', parked],
    ['with no old pod', allUpdated],
    ['when its own strategy is OnDelete', { pods, hold: { strategy: { type: 'OnDelete' } } }],
    [
      'when a lost pod would come back on a third revision',
      { pods, status: { currentRevision: 'older' } },
    ],
    ['before the controller counts the updated pods', { pods, status: { updatedReplicas: 0 } }],
  ])('is not set %s', ([, cluster]) => {
    expect(planFor('StatefulSet', cluster, { mode: 'rest' }).next).toEqual({ kind: 'reached' });
  });

  test('gives way to OnDelete before the next pod is touched', () => {
    const { next, patch, hold } = planFor('StatefulSet', parked);
    expect(next).toMatchObject({ name: 'unpark' });
    expect([patch['/spec/updateStrategy'], hold]).toEqual([
      { type: 'OnDelete' },
      holdOf('StatefulSet'),
    ]);
  });

  test('that someone has changed is a lifted hold', () => {
    const { next } = planFor('StatefulSet', { ...parked, spec: { updateStrategy: partition(5) } });
    expect(next).toMatchObject({ why: expect.stringContaining('lifted the hold') });
  });
});

test('a write to the workload is void after a change of its spec, but not of its status', () => {
  const basisWith = (change: (workload) => void) => {
    const cluster = clusterOf('DaemonSet', { hold: { writer: '' } });
    change(cluster.workload);
    return (planOn(cluster).next as { basis: string }).basis;
  };
  const basis = basisWith(() => undefined);
  expect(basisWith(({ status }) => (status.numberReady = 1))).toBe(basis);
  expect(basisWith(({ metadata }) => metadata.generation++)).not.toBe(basis);
});
