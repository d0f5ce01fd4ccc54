import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import type { ClusterState } from '../../../core/kinds/cluster-state.js';
import { templateKey } from '../../../core/objects/template.js';
import {
  type ClusterOptions,
  type DesiredOptions,
  NEW,
  NEW_ENV,
  OLD,
  clusterOf,
  holdOf,
  metadataOf,
  missing,
  old,
  recreated,
  templateOf,
  updated,
} from './builders.js';
import { planFor, planOn } from './outcome.js';

const REVISION = 'deployment.kubernetes.io/revision';
const rolling = (maxSurge: number, maxUnavailable: number) => ({
  type: 'RollingUpdate',
  rollingUpdate: { maxSurge, maxUnavailable },
});
const markedTemplate = {
  ...NEW_ENV,
  metadata: {
    ...NEW_ENV.metadata,
    annotations: { [KEYS.record]: JSON.stringify({ runs: templateKey(NEW_ENV) }) },
  },
};

/** The cluster after the API server has applied the planner's request. */
function applied(cluster: ClusterState, { request, patch }: ReturnType<typeof planOn>) {
  const { workload, revisions } = structuredClone({
    workload: cluster.workload,
    revisions: cluster.revisions,
  });
  const { method, path, body } = request!;
  const object = [workload, ...revisions].find(({ metadata }) =>
    path.endsWith(`/${metadata.name}`),
  );
  for (const [at, value] of Object.entries(patch)) {
    const [, part, field] = at.split('/');
    object![part][field] = value ?? undefined;
  }
  if (method === 'DELETE') revisions.splice(revisions.indexOf(object!), 1);
  if (method === 'POST') {
    const { metadata, spec } = body as never;
    const stored = metadataOf(metadata.name, 'app', metadata);
    revisions.push({ metadata: stored, spec, status: { observedGeneration: 2 } } as never);
  }
  return { ...cluster, workload, revisions };
}

describe('the hand-back of a Deployment that was updated in place', () => {
  const patched = { name: 'app-old', template: OLD, pods: [updated, updated] };

  /** Every write up to the end. Each is planned from the cluster alone, as after a crash. */
  function handBack(options: ClusterOptions) {
    let cluster = clusterOf('Deployment', options);
    const writes: string[] = [];
    for (let step = planOn(cluster); step.request && writes.length < 10; step = planOn(cluster)) {
      writes.push(
        `${step.sends}: ${(step.next as { summary: string }).summary.split(' ', 3).join(' ')}`,
      );
      cluster = applied(cluster, step);
    }
    expect(planOn(cluster)).toMatchObject({ next: { kind: 'reached' }, held: false });
    const history = cluster.revisions.map(({ metadata, spec }: never) => ({
      revision: metadata.annotations[REVISION],
      replicas: spec.replicas,
      image: spec.template.spec.containers[0].image,
      annotations: spec.template.metadata.annotations,
    }));
    return { writes, history };
  }

  const [setTemplate, keepOld, note, makeLatest, lift] = [
    'PATCH replicasets/app-old: Have ReplicaSet app-old',
    'POST replicasets: Keep the old',
    'PATCH deployments/app: Note that every',
    'PATCH replicasets/app-old: Make ReplicaSet app-old',
    'PATCH deployments/app: Give the workload',
  ];

  test('leaves the history that the controller would have made', () => {
    expect(handBack({ replicaSets: [patched] })).toEqual({
      writes: [setTemplate, keepOld, note, makeLatest, lift],
      history: [
        { revision: '2', replicas: 2, image: 'app:2' },
        { revision: '1', replicas: 0, image: 'app:1' },
      ],
    });
  });

  test('keeps no old template with a revisionHistoryLimit of 0', () => {
    const { writes } = handBack({ replicaSets: [patched], spec: { revisionHistoryLimit: 0 } });
    expect(writes).toEqual([setTemplate, note, makeLatest, lift]);
  });

  test('deletes an empty ReplicaSet that has the same template', () => {
    const { writes } = handBack({
      replicaSets: [{ name: 'app-twin', template: NEW, pods: [] }, patched],
    });
    const deletion = 'DELETE replicasets/app-twin: Delete the empty';
    expect(writes).toEqual([setTemplate, keepOld, note, deletion, makeLatest, lift]);
  });

  test('makes the ReplicaSet of an abandoned surge an ordinary revision', () => {
    const { writes, history } = handBack({
      replicaSets: [patched, { name: 'app-bad', template: markedTemplate, pods: [] }],
    });
    const keep = 'PATCH replicasets/app-bad: Keep ReplicaSet app-bad';
    expect(writes).toEqual([setTemplate, keepOld, note, keep, makeLatest, lift]);
    expect(history.map(({ revision }) => revision)).toEqual(['4', '3', '1']);
  });

  test('at last removes the copy of the hold that the controller made', () => {
    // It copies annotations only to a ReplicaSet that has the Deployment's template.
    const { writes } = handBack({
      replicaSets: [{ ...patched, template: NEW, annotations: { [KEYS.hold]: '{}' } }],
      hold: { replicaSets: { destination: 'app-old', spansSets: false, bases: {}, templates: {} } },
    });
    expect(writes.slice(-2)).toEqual([lift, 'PATCH replicasets/app-old: Remove the copy']);
  });
});

describe('a surge', () => {
  interface Surge {
    /** The replicas of the old and of the new ReplicaSet. A number stands for ready pods. */
    sets: [old: number | ClusterOptions['pods'], home?: number | ClusterOptions['pods']];
    replicas?: number;
    own?: object;
    /** The strategy that the hold has written. */
    live?: object;
    marked?: boolean;
    /** Release 0.1 wrote the hold, and with it the strategy Recreate. */
    released?: boolean;
    /** The new ReplicaSet is the older of the two, as in a rollback. */
    homeIsOlder?: boolean;
    /** The replicas of a ReplicaSet that the controller made from the new template. */
    rival?: number;
    /** The old pods have the readiness gate. */
    gated?: boolean;
    /** The old ReplicaSet reports that it cannot create a pod. */
    overQuota?: boolean;
  }

  function surge(given: Surge, desired: DesiredOptions = {}) {
    const { sets, replicas = 4, own = rolling(1, 0), live, marked, released } = given;
    const [from, home] = [old, recreated].map((pod, n) =>
      typeof sets[n] === 'number' ? Array(sets[n]).fill(pod) : sets[n],
    );
    const readinessGates = [{ conditionType: KEYS.gate }];
    const oldTemplate = given.gated ? templateOf('app:1', {}, { readinessGates }) : OLD;
    const replicaSets = [
      { name: 'app-old', template: oldTemplate, pods: from!, overQuota: given.overQuota },
      ...(home
        ? [{ name: 'app-new', template: marked ? markedTemplate : NEW_ENV, pods: home }]
        : []),
    ];
    if (given.rival !== undefined) {
      const pods = Array(given.rival).fill(recreated);
      replicaSets.push({ name: 'app-rival', template: NEW_ENV, pods });
    }
    if (given.homeIsOlder) replicaSets.reverse();
    const held = {
      ...holdOf('Deployment', oldTemplate, NEW_ENV).replicaSets!,
      destination: 'app-new',
      spansSets: true,
      strategy: released ? { type: 'Recreate' } : live,
    };
    const strategy = released ? { type: 'Recreate' } : (live ?? own);
    return planFor(
      'Deployment',
      {
        old: oldTemplate,
        new: NEW_ENV,
        replicaSets,
        hold: { strategy: own, replicaSets: held },
        spec: { replicas, strategy },
      },
      desired,
    );
  }
  const upTo = (partition: number): DesiredOptions => ({ mode: 'move', partitions: [partition] });

  test('begins with an empty ReplicaSet of the new template', () => {
    const { sends, request } = surge({ sets: [4] });
    expect(sends).toBe('POST replicasets');
    expect(request?.body).toMatchObject({
      metadata: {
        name: 'app-new',
        annotations: { [REVISION]: '2' },
        ownerReferences: [{ uid: 'app' }],
      },
      spec: { replicas: 0, template: { spec: NEW_ENV.spec } },
    });
  });

  test.for<[string, Surge, DesiredOptions, string, number]>([
    ['starts the extra pod of a step', { sets: [4, 0] }, upTo(1), 'app-new', 1],
    [
      'starts maxSurge pods for the last step',
      { sets: [4, 0], own: rolling(2, 0) },
      {},
      'app-new',
      2,
    ],
    [
      'moves back unready replicas beyond the step',
      { sets: [3, [recreated, missing]] },
      upTo(1),
      'app-new',
      1,
    ],
    [
      'moves an old replica that can get no pod',
      { sets: [[old, old, old, missing], 1], overQuota: true },
      upTo(3),
      'app-new',
      2,
    ],
    [
      'of release 0.1 keeps its extra replica out of a full step',
      { sets: [3, 1], released: true },
      upTo(1),
      'app-old',
      4,
    ],
  ])('%s', ([, given, desired, name, replicas]) => {
    const { sends, patch } = surge(given, desired);
    expect([sends, patch['/spec/replicas']]).toEqual([`PATCH replicasets/${name}`, replicas]);
  });

  test.for<[string, Surge, DesiredOptions, object]>([
    ['lowers maxSurge to the step', { sets: [4, 0], own: rolling(3, 0) }, upTo(1), rolling(1, 0)],
    [
      'has no extra pod in a step where one may be down',
      { sets: [4, 0], own: rolling(1, 1) },
      upTo(1),
      rolling(0, 1),
    ],
    [
      'never writes two zeros',
      { sets: [4, 0] },
      { ...upTo(1), options: { maxUnavailable: 1 } },
      rolling(0, 1),
    ],
    [
      'raises maxSurge again for a large gain',
      { sets: [20, 1], replicas: 20, own: rolling(5, 0), live: rolling(1, 0), marked: true },
      {},
      rolling(5, 0),
    ],
    [
      'breaks a tie that the controller would undo',
      { sets: [3, 2], marked: true, homeIsOlder: true },
      {},
      rolling(2, 0),
    ],
    [
      'of release 0.1 gets RollingUpdate back, for the pods that it has',
      { sets: [3, 2], released: true },
      {},
      rolling(1, 0),
    ],
    [
      'of release 0.1 gets RollingUpdate back in a pause too',
      { sets: [3, 1], own: rolling(1, 1), released: true },
      { mode: 'rest' },
      rolling(0, 1),
    ],
  ])('%s', ([, given, desired, strategy]) => {
    const { sends, patch, hold } = surge(given, desired);
    expect([sends, patch['/spec/strategy']]).toEqual(['PATCH deployments/app', strategy]);
    expect(hold).toMatchObject({
      strategy: given.own ?? rolling(1, 0),
      replicaSets: { strategy },
    });
  });

  test.for([0, 1])(
    'hides the new ReplicaSet from the controller for the last step, at %i pods',
    (pods) => {
      const { sends, patch } = surge({ sets: [4, pods] });
      expect(sends).toBe('PATCH replicasets/app-new');
      expect(patch['/spec/template'].metadata.annotations).toEqual(
        markedTemplate.metadata.annotations,
      );
      expect(patch['/metadata/annotations'][REVISION]).toBe('0');
    },
  );

  test.for<[string, Surge, string | undefined]>([
    ['is full', { sets: [0, 0], rival: 4 }, 'app-rival'],
    ['is the only one with that template', { sets: [4], rival: 1 }, 'app-rival'],
    ['is larger than its own', { sets: [2, 1], rival: 2 }, 'app-rival'],
    ['is no larger than its own', { sets: [3, 1], rival: 1 }, undefined],
    ['is empty', { sets: [4, 0], rival: 0 }, undefined],
  ])("chooses a destination when the controller's ReplicaSet %s", ([, given, destination]) => {
    expect(surge({ ...given, marked: true }).hold?.replicaSets?.destination).toBe(destination);
  });

  test('does not hide it for an earlier step', () => {
    expect(Object.keys(surge({ sets: [4, 0] }, upTo(1)).patch)).toEqual([
      '/metadata/resourceVersion',
      '/spec/replicas',
    ]);
  });

  test('removes an old pod only once the extra one is ready', () => {
    expect(surge({ sets: [4, [{ ...recreated, ready: false }]], marked: true }).next).toMatchObject(
      { why: 'app-new-0 to be ready' },
    );
    expect(surge({ sets: [4, 1], marked: true }).podWrites).toEqual(['retire app-old-0']);
  });

  describe('a drained pod that is no longer in the batch', () => {
    const drained = { draining: true };
    const given = { replicas: 3, own: rolling(0, 2), marked: true, gated: true };
    const scaled: Surge = {
      ...given,
      sets: [
        [old, drained, drained],
        [missing, missing],
      ],
    };

    test('stays out of its Services while the controller is about to delete it', () => {
      expect(surge(scaled).podWrites).toEqual([]);
    });

    test('joins them again in a stall', () => {
      expect(surge(scaled, { mode: 'stall' }).podWrites).toEqual([
        'openGate app-old-1',
        'openGate app-old-2',
      ]);
    });

    test('joins them again once the controller has caught up', () => {
      const { podWrites } = surge({ ...given, sets: [[old, drained], 1] }, upTo(1));
      expect(podWrites).toEqual(['openGate app-old-1']);
    });
  });

  test.for<[string, Surge, DesiredOptions, string]>([
    ['at its step', { sets: [4, 1] }, upTo(1), 'reached'],
    ['in a pause', { sets: [4, 0] }, { mode: 'rest' }, 'reached'],
    ['in a stall', { sets: [4, 1] }, { mode: 'stall' }, 'reached'],
    [
      'while an old pod is about to be created',
      { sets: [[old, old, old, missing], 1] },
      upTo(3),
      'wait',
    ],
    ['until the controller has restored the total', { sets: [4, 2] }, {}, 'wait'],
  ])('writes nothing %s', ([, given, desired, kind]) => {
    expect(surge(given, desired).next.kind).toBe(kind);
  });

  test.for<[string, Surge]>([
    ['this release', { sets: [0, 4], own: rolling(3, 0), live: rolling(1, 0) }],
    ['release 0.1', { sets: [0, 4], own: rolling(3, 0), released: true }],
  ])("of %s ends with the Deployment's own strategy", ([, given]) => {
    expect(surge(given).patch).toMatchObject({
      '/spec/strategy': rolling(3, 0),
      '/spec/paused': null,
    });
  });
});
