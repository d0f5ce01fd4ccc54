import { expect, test } from 'vitest';
import { statefulSet } from '../harness/builders.js';
import type { Evidence } from '../harness/observer/evidence.js';
import { judge } from '../harness/observer/promises.js';

const up = { ready: true, open: true, settled: true };
const pods = ['cache-0', 'cache-1'];

const runs = (time, pod, image = 'cache:2') => [
  { time, pod, type: 'started', container: 'app', image, ...up, ready: false },
  { time, pod, type: 'ready', ...up },
];
const patched = (time, pod) => ({
  time,
  pod,
  type: 'patched',
  restarts: ['app'],
  ...up,
  settled: false,
});
const deleted = (time, pod) => ({ time, pod, type: 'deleting', ...up, settled: false });
const crashed = (time, pod) => ({ time, pod, type: 'crashed', ...up, ready: false });
const first = [patched(10_000, 'cache-1'), ...runs(11_000, 'cache-1')];
const second = [patched(12_000, 'cache-0'), ...runs(13_000, 'cache-0')];

/** Two pods that began on cache:1, and a set that was held from 9 s to 20 s and is now on cache:2. */
function evidence(story, more = {}) {
  const prologue = pods.flatMap((pod) => runs(0, pod, 'cache:1'));
  const workload = {
    ...statefulSet({
      replicas: 2,
      image: 'cache:2',
      spec: { updateStrategy: { type: 'RollingUpdate' } },
    }),
    status: { updatedReplicas: 2, readyReplicas: 2 },
  };
  return {
    kind: 'StatefulSet',
    entries: [...prologue, ...story].map((entry, index) => ({
      sequence: index + 1,
      uid: entry.pod,
      resourceVersion: `${entry.time}`,
      ...entry,
    })),
    since: prologue.length,
    samples: [0, 9000, 20_000].map((time) => ({
      time,
      resourceVersion: `${time}`,
      replicas: 2,
      firstOrdinal: 0,
      held: time === 9000,
    })),
    excused: new Set(),
    deletedClaims: [],
    before: workload,
    workload,
    pods: pods.map((name) => ({
      metadata: { name, uid: name, labels: { app: 'cache' } },
      spec: workload.spec.template.spec,
    })),
    ...more,
  } as unknown as Evidence;
}

const good = evidence([...first, ...second]);
const soFar = { truth: false, handBack: false };
const changed = (fields) => ({ ...good, workload: { ...good.workload, ...fields } });
const withPodSpec = (options) => {
  const { spec } = statefulSet(options).spec.template;
  return { ...good, pods: good.pods.map((pod, index) => (index ? pod : { ...pod, spec })) };
};
/** The template had these options at the mark, and cache-0 still has them. */
const stillOn = (options) => {
  const before = statefulSet({ ...options, spec: { updateStrategy: { type: 'RollingUpdate' } } });
  return { ...withPodSpec(options), before };
};
/** The hold was in the guard's Role from 9 s on, and the workload never had the annotation. */
const guarded = (given, last) => ({
  ...given,
  samples: given.samples.map((sample) => ({ ...sample, held: false })),
  guardSamples: [{ resourceVersion: '9000', held: true }, last],
});
const lifted = { resourceVersion: '20000', held: false };
const pausedAt = (until, passedSteps, runStart = 9000) => ({
  pauses: [{ passedSteps, runStart, until }],
});
const labelled = (labels) =>
  evidence([{ time: 10_000, pod: 'cache-0', type: 'patched', labels, ...up }]);
const volumes = [{ name: 'etc', emptyDir: {} }];
function withClaimForVolume() {
  const workload = structuredClone(good.workload);
  workload.spec.template.spec.volumes = volumes;
  workload.spec.volumeClaimTemplates = [{ metadata: { name: 'etc' } }];
  return { ...good, workload };
}

test.each([
  ['one pod after the other', good, {}],
  ['a guard that has let go', guarded(good, lifted), {}],
  ['a second pod after the pause', good, pausedAt(7, [1, 'pause'])],
  [
    "someone's label at a pause",
    labelled({ role: 'leader' }),
    { ...soFar, ...pausedAt(5, ['pause']) },
  ],
  ['a pod of an earlier run', good, pausedAt(10, [1, 'pause'], 11_500)],
  ['a volume that admission added', withPodSpec({ podSpec: { volumes } }), {}],
  ['a claim in place of the volume of its name', withClaimForVolume(), {}],
  ['a crash too recent to be seen', evidence([crashed(9990, 'cache-0'), ...first]), soFar],
  [
    'the repair of a broken pod',
    evidence([crashed(1, 'cache-0'), crashed(1, 'cache-1'), ...first]),
    soFar,
  ],
  [
    "the test's own deletion",
    evidence([first[0], deleted(10_001, 'cache-0')], { excused: new Set(['cache-0']) }),
    soFar,
  ],
])('the observer accepts %s', (_, given, expected) => {
  expect(judge(given, expected)).toEqual([]);
});

test.each([
  ['Budget', 'two pods in flight', evidence([first[0], second[0]]), soFar],
  ['Budget', 'going on before minReady', good, { minReady: '2s' }],
  [
    'Budget',
    'going on beside a crashed pod',
    evidence([crashed(5000, 'cache-0'), ...first]),
    soFar,
  ],
  [
    'Budget',
    "going on beside the test's deletion",
    evidence([deleted(5000, 'cache-0'), ...first], { excused: new Set(['cache-0']) }),
    soFar,
  ],
  [
    'Budget',
    'a surge',
    evidence([{ time: 1, pod: 'web-x', type: 'added' }], { kind: 'Deployment' }),
    soFar,
  ],
  ['Once', 'a second restart', evidence([...first, patched(12_000, 'cache-1')]), soFar],
  ['Partitions', 'a pod beyond the step', good, { partition: 1 }],
  ['Partitions', 'a second pod at the pause', good, pausedAt(10, [1, 'pause'])],
  ['Partitions', 'a second pod at a pause by percent', good, pausedAt(10, ['50%', 'pause'])],
  ['Partitions', 'a pod before a pause that comes first', good, pausedAt(7, ['pause'])],
  [
    'Partitions',
    'a new revision label at a pause',
    labelled({ 'controller-revision-hash': 'new' }),
    { ...soFar, ...pausedAt(5, ['pause']) },
  ],
  ['Partitions', 'a pod that was to be skipped', good, { skip: ['cache-0'] }],
  ['Data', 'a deleted claim', { ...good, deletedClaims: ['data-cache-0'] }, {}],
  ['Truth', 'a pod on the old image', evidence(first), {}],
  ['Truth', 'another command', withPodSpec({ app: { command: ['old'] } }), {}],
  ['Truth', 'other arguments', withPodSpec({ app: { args: ['old'] } }), {}],
  ['Truth', 'a missing probe', withPodSpec({ probe: false }), {}],
  ['Truth', 'a volume that was to go', stillOn({ podSpec: { volumes } }), {}],
  ['Truth', 'a mount that was to go', stillOn({ claims: ['data'] }), {}],
  ['Truth', 'a container that was to go', stillOn({ containers: [{ name: 'old' }] }), {}],
  ['Hand-back', "a hold left in the guard's Role", guarded(good, { ...lifted, held: true }), {}],
  ['Hand-back', "a command's guard left behind", guarded(good, { ...lifted, temporary: true }), {}],
  [
    'Hand-back',
    'a pod replaced after the guard has let go',
    guarded(evidence([...first, deleted(21_000, 'cache-0')]), lifted),
    { truth: false },
  ],
  [
    'Truth',
    'a pod that is not ready',
    evidence([...first, ...second, crashed(14_000, 'cache-0')]),
    {},
  ],
  [
    'Hand-back',
    'another strategy',
    changed({ spec: { ...good.workload.spec, updateStrategy: { type: 'OnDelete' } } }),
    {},
  ],
  [
    'Hand-back',
    'a hold left behind',
    changed({ metadata: { annotations: { 'stayput.dev/hold': '{}' } } }),
    {},
  ],
  [
    'Hand-back',
    'a controller that disagrees',
    changed({ status: { updatedReplicas: 1, readyReplicas: 2 } }),
    {},
  ],
  [
    'Hand-back',
    'a pod replaced afterwards',
    evidence([...first, deleted(21_000, 'cache-0')]),
    { truth: false },
  ],
])('the observer sees %s broken by %s', (promise, _, given, expected) => {
  expect(judge(given, expected)).toEqual([expect.stringMatching(`^${promise}: `)]);
});

test('the observer sees a volume that no pod has, and a label and a variable that were to go', () => {
  const { spec } = statefulSet({ image: 'cache:2', podSpec: { volumes } }).spec.template;
  const story = [...first, ...second].map((entry) => ({ ...entry, env: { OLD: '1' } }));
  const given = evidence(story, {
    before: statefulSet({ labels: { old: '1' }, env: { OLD: '1' } }),
    workload: { ...good.workload, spec: { ...good.workload.spec, template: { spec } } },
  });
  given.pods[0].metadata.labels = { old: '1' };
  expect(judge(given, { handBack: false }).filter((line) => /cache-0/.test(line))).toEqual([
    'Truth: cache-0 still has old.',
    'Truth: cache-0 still runs with OLD.',
    "Truth: cache-0 lacks the template's volume etc.",
  ]);
});

test('no lag of its own writes excuses going on beside a pod that crashed long before', () => {
  const story = evidence([crashed(4000, 'cache-0'), ...first]);
  expect(judge(story, { ...soFar, lag: () => 60_000 })).toEqual([expect.stringMatching(/^Budget/)]);
});

test("another's doing counts only once a write that lagged could have seen it", () => {
  const story = evidence([crashed(9000, 'cache-0'), ...first]);
  expect(judge(story, { ...soFar, lag: () => 600 })).toEqual([]);
  expect(judge(story, { ...soFar, lag: () => 400 })).toEqual([expect.stringMatching(/^Budget/)]);
});

test('a pod whose ReplicaSet is already scaled down is no part of a surge', () => {
  const added = { time: 10_000, pod: 'new', type: 'added', ...up, ready: false };
  const verdict = (...story) => judge(evidence(story, { kind: 'Deployment' }), soFar);
  const marked = { time: 10_100, pod: 'cache-1', type: 'patched', ...up };
  const [ready, gone] = [runs(10_050, 'new'), deleted(10_200, 'cache-1')];
  expect(verdict(added, ...ready, gone)).toEqual([]);
  expect(verdict(added, ...ready, marked, gone)).toEqual([expect.stringContaining('surge')]);
});

const gone = (time, pod) => ({ ...deleted(time, pod), type: 'gone', ready: false });
const reborn = (time, pod) => runs(time, pod).map((entry) => ({ ...entry, uid: `${pod} again` }));
const both = [deleted(10_000, 'cache-1'), deleted(10_001, 'cache-0')];
const inTurn = [both[0], gone(10_100, 'cache-1'), ...reborn(11_000, 'cache-1')];

/** Someone wrote the workload at 9.5 s. */
function interfered(more = {}) {
  const interference = { writes: [{ at: 9500 }], absences: [], removedByStayput: new Set() };
  return { ...soFar, interference: { ...interference, ...more } };
}

test("an extra pod has its own turn only if the controller added it after another's write", () => {
  const story = [
    { time: 9600, pod: 'extra', type: 'added' },
    ...runs(9700, 'extra'),
    ...first,
    ...second,
    deleted(15_000, 'extra'),
  ];
  const once = (at) =>
    judge(
      evidence(story, { kind: 'Deployment' }),
      interfered({ writes: [{ at, heldAgainAt: at + 200 }], removedByStayput: new Set(['extra']) }),
    ).filter((line) => line.startsWith('Once'));
  expect(once(9500)).toEqual([]);
  expect(once(9800)).toEqual(['Once: 2 replicas were disrupted 3 times.']);
});

test('a canary may be recreated only after the controller has started a second ReplicaSet', () => {
  const once = (addedAt, writtenAt) => {
    const story = [
      ...first,
      { time: addedAt, pod: 'new', type: 'added' },
      deleted(11_600, 'cache-0'),
      ...runs(12_000, 'new'),
      deleted(15_000, 'cache-1'),
    ].sort((a, b) => a.time - b.time);
    const writes = [{ at: writtenAt, heldAgainAt: writtenAt + 200 }];
    const expected = interfered({ writes, removedByStayput: new Set(pods) });
    return judge(evidence(story, { kind: 'Deployment' }), expected).filter((line) =>
      line.startsWith('Once'),
    );
  };
  expect(once(11_500, 11_400)).toEqual([]);
  const broken = [
    'Once: cache-1 was disrupted 2 times.',
    'Once: 2 replicas were disrupted 3 times.',
  ];
  expect(once(11_300, 11_400), 'Stayput added the pod').toEqual(broken);
  expect(once(9500, 9400), 'the canary was patched after that').toEqual(broken);
});

function scaled(kind, story, ...sizes) {
  const samples = [[0, 2], ...sizes].map(([time, replicas]) => ({
    ...{ time, resourceVersion: `${time}`, replicas, firstOrdinal: 0, held: true },
  }));
  return evidence(story, { kind, samples });
}

test.each([
  ['a rolling update', evidence([...inTurn, deleted(12_000, 'cache-0')]), interfered()],
  [
    "two pods under the user's budget of two",
    evidence(both),
    { ...interfered(), maxUnavailable: 2 },
  ],
  [
    'one pod beside one that a person deleted',
    evidence(both, { excused: new Set(['cache-1']) }),
    interfered(),
  ],
  ['one pod beside one that still says Ready', evidence([first[0], both[1]]), interfered()],
  [
    'the pods of a deleted workload',
    evidence(both),
    interfered({ writes: [], absences: [{ from: 9900, to: 10_500 }] }),
  ],
  ['scaling to zero', scaled('Deployment', both, [9900, 0]), interfered({ writes: [] })],
  [
    'scaling to zero that the controller acts on late',
    scaled('StatefulSet', both, [9000, 0], [9900, 2]),
    interfered({ writes: [] }),
  ],
])("after someone else's write, the observer accepts %s", (_, given, expected) => {
  expect(judge(given, expected)).toEqual([]);
});

test.each([
  ['No worse', 'a controller that stops both pods', evidence(both), interfered()],
  [
    'No worse',
    'a controller that goes on beside a pod that has long been down',
    evidence([patched(1000, 'cache-1'), both[1]]),
    interfered(),
  ],
  [
    'No worse',
    'both pods, long after a person deleted one',
    evidence(
      [
        deleted(1000, 'cache-1'),
        ...reborn(2000, 'cache-1'),
        { ...both[0], uid: 'cache-1 again' },
        both[1],
      ],
      { excused: new Set(['cache-1']) },
    ),
    interfered(),
  ],
  [
    'No worse',
    'both pods, after an update in place has finished',
    evidence([...first, deleted(11_500, 'cache-1'), deleted(11_501, 'cache-0')]),
    interfered(),
  ],
  [
    'Budget',
    "Stayput's own eviction beside the controller's",
    evidence([both[0], deleted(11_000, 'cache-0')]),
    interfered({ removedByStayput: new Set(['cache-0']) }),
  ],
  [
    'Budget',
    'removals before that write',
    evidence(both),
    interfered({ writes: [{ at: 10_500 }] }),
  ],
  [
    'Budget',
    'removals long after Stayput took hold again',
    evidence(both),
    interfered({ writes: [{ at: 1000, heldAgainAt: 2000 }] }),
  ],
  [
    'Partitions',
    'more removals than a scaling accounts for',
    scaled('Deployment', both, [9900, 1]),
    { ...interfered({ writes: [] }), partition: 0 },
  ],
  [
    'Hand-back',
    'a pod replaced just after a hand-back that followed that write',
    evidence([...first, deleted(21_000, 'cache-0')]),
    { ...interfered({ writes: [{ at: 9500, heldAgainAt: 19_000 }] }), handBack: true },
  ],
])(
  "after someone else's write, the observer sees %s broken by %s",
  (promise, _, given, expected) => {
    expect(judge(given, expected)).toEqual([expect.stringMatching(`^${promise}: `)]);
  },
);

test('consent to lose a claim does not cover the next claim of that name', () => {
  const agreed = { deletedClaims: ['data-cache-0'] };
  const losing = (count) => ({ ...good, deletedClaims: Array(count).fill('data-cache-0') });
  expect(judge(losing(1), agreed)).toEqual([]);
  expect(judge(losing(2), agreed)).toEqual(['Data: data-cache-0 was deleted again.']);
});

const marked = { name: 'other', uid: '1', labels: { 'stayput.dev/replace': 'true' } };

test.each([
  ['left alone', {}, undefined],
  ['annotated by a controller', { annotations: { bound: 'yes' } }, undefined],
  ['gone', undefined, 'deleted'],
  ['terminating', { deletionTimestamp: 'now' }, 'deleted'],
  ['replaced', { uid: '2' }, 'deleted'],
  ['written by Stayput', { managedFields: [{ manager: 'stayput' }] }, 'changed'],
  ['stripped of a label', { labels: {} }, 'changed'],
])('the observer judges a bystander that is %s', (_, change, harm) => {
  const now = change && { metadata: { ...marked, ...change } };
  const bystanders = [{ path: 'pods/other', before: { metadata: marked }, now }];
  expect(judge({ ...good, bystanders } as Evidence)).toEqual(
    harm ? [`No new power: pods/other was ${harm}.`] : [],
  );
});

test('a surge may be one larger only where that is expected, and once the strategy says so', () => {
  const added = (pod) => ({ time: 10_000, pod, type: 'added', ...up, ready: false });
  const raisedAt = (time, ...story) => {
    const given = evidence(story, { kind: 'Deployment' });
    const raised = { ...given.samples[1], time, resourceVersion: `${time}`, maxSurge: 2 };
    return { ...given, samples: [given.samples[0], raised] };
  };
  const expecting = { ...soFar, mayRaiseSurge: true };
  const surge = [expect.stringContaining('surge allows')];
  expect(judge(raisedAt(9000, added('a')), expecting)).toEqual([]);
  expect(judge(raisedAt(9000, added('a')), soFar)).toEqual(surge);
  expect(judge(raisedAt(11_000, added('a')), expecting)).toEqual(surge);
  expect(judge(raisedAt(9000, added('a'), added('b')), expecting)).toEqual(surge);
});

test('a pod that Stayput has replaced by a surge excuses nothing that the controller does', () => {
  const surge = [...runs(9000, 'extra'), deleted(9100, 'cache-1')];
  const story = [...surge, deleted(10_000, 'cache-0'), deleted(10_001, 'extra')];
  const expected = interfered({ removedByStayput: new Set(['cache-1']) });
  expect(judge(evidence(story), expected)).toEqual([expect.stringMatching(/^No worse: /)]);
});

test('a starting pod is no part of a surge if the controller gives it up, but is if Stayput does', () => {
  const added = { time: 10_000, pod: 'new', type: 'added', ...up, ready: false };
  const story = [
    added,
    ...runs(10_050, 'new'),
    ...runs(10_100, 'cache-1'),
    deleted(10_200, 'cache-1'),
  ];
  const given = evidence(story, { kind: 'Deployment' });
  expect(judge(given, interfered())).toEqual([]);
  expect(judge(given, interfered({ removedByStayput: new Set(['cache-1']) }))).toEqual([
    expect.stringContaining('surge allows'),
  ]);
});

test('a status that reads as finished is judged by what the pods had started by then', () => {
  const finishedAt = (time) => {
    const all = evidence([
      ...pods.map((pod) => ({ time: 1, pod, type: 'added', ...up })),
      ...first,
      ...second,
    ]);
    const sample = { ...all.samples[1], time, resourceVersion: `${time}` };
    const finished = { ...sample, readsAsFinished: true, container: 'app', image: 'cache:2' };
    return judge({ ...all, samples: all.samples.toSpliced(2, 0, finished) }, { managed: true });
  };
  expect(finishedAt(13_500)).toEqual([]);
  expect(finishedAt(12_500)).toEqual([
    'Truth: it read as rolled out while cache-0 did not run cache:2.',
  ]);
});

/** `most` is the most replicas that anyone asked of the new ReplicaSet. */
function judgeSurge(story, { maxSurge, most }) {
  const spec = { strategy: { rollingUpdate: { maxSurge } } };
  const more = { kind: 'Deployment', before: { spec }, mostReplicas: new Map([['new', most]]) };
  return judge(evidence(story, more), soFar);
}

test('a pod beyond the surge is excused only if nobody asked its ReplicaSet for it', () => {
  const labels = { 'pod-template-hash': 'new' };
  const added = ['a', 'b'].map((pod) => ({ time: 10_000, pod, type: 'added', labels }));
  const withReplicas = (most) => judgeSurge(added, { maxSurge: 1, most });
  expect(withReplicas(1)).toEqual([]);
  expect(withReplicas(2)).toEqual(['Budget: b made 4 pods; surge allows 3.']);
});

test('the removal of a pod that was created twice is not a second disruption', () => {
  const labels = { 'pod-template-hash': 'new' };
  const created = (time, pod) =>
    [{ time, pod, type: 'added' }, ...runs(time, pod)].map((entry) => ({ ...entry, labels }));
  const story = [
    ...created(10_000, 'a'),
    deleted(11_000, 'cache-0'),
    ...created(12_000, 'b'),
    ...created(12_000, 'c'),
    deleted(13_000, 'c'),
    deleted(14_000, 'cache-1'),
  ];
  const withReplicas = (most) => judgeSurge(story, { maxSurge: 2, most });
  expect(withReplicas(2)).toEqual([]);
  expect(withReplicas(3)).toEqual(['Once: 2 replicas were disrupted 3 times.']);
});

test("a Parallel StatefulSet's controller may overlook a lower pod that it is replacing, and no other", () => {
  const parallel = {
    before: statefulSet({
      replicas: 2,
      policy: 'Parallel',
      spec: { updateStrategy: { type: 'RollingUpdate' } },
    }),
  };
  const upwards = [deleted(10_000, 'cache-0'), deleted(10_001, 'cache-1')];
  const downwards = [deleted(10_000, 'cache-1'), deleted(10_001, 'cache-0')];
  const broken = [expect.stringMatching(/^No worse: /)];
  expect(judge(evidence(upwards, parallel), interfered())).toEqual([]);
  expect(judge(evidence(downwards, parallel), interfered())).toEqual(broken);
  expect(judge(evidence(upwards), interfered())).toEqual(broken);
});

test('a pod that becomes ready while it is removed is part of a surge unless it was marked before', () => {
  const mark = (time) => ({ time, pod: 'cache-1', type: 'patched', restarts: [], ...up });
  const added = { time: 10_000, pod: 'new', type: 'added', ...up, ready: false };
  const leaves = [...runs(10_050, 'new'), ...runs(10_100, 'cache-1'), deleted(10_200, 'cache-1')];
  const judged = (...story) => judge(evidence(story, { kind: 'Deployment' }), soFar);
  const surge = [expect.stringContaining('surge allows')];
  expect(judged(mark(9990), added, ...leaves)).toEqual([]);
  expect(judged(added, ...leaves)).toEqual(surge);
  expect(judged(added, mark(10_010), ...leaves)).toEqual(surge);
  expect(judged(mark(9990), added, mark(10_010), ...leaves)).toEqual(surge);
  expect(judged(mark(9990), added, ...leaves.slice(0, -1))).toEqual(surge);
});
