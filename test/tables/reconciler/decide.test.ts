import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { policyProblemOf } from '../../../core/managed/admission.js';
import { decide } from '../../../core/managed/decide.js';
import { templateKey } from '../../../core/objects/template.js';
import { closedBy } from '../../../core/update/readiness-gate.js';
import {
  NEW,
  NEW_ENV,
  NOW,
  OLD,
  RUN,
  old,
  recreated,
  templateOf,
  updated,
} from '../planner/builders.js';
import { BY_COMMAND, type Given, WORKER, observedOf, open, time } from './builders.js';

/** The state, and then each action with what tells it from others of its kind. */
function outcomeOf(given: Given): string {
  const { state, actions } = decide(observedOf(given));
  const ofState = actions.filter(({ kind }) => kind !== 'retrySilentWait');
  const words = ofState.map((action) => {
    const detail =
      action.reason ?? action.step?.kind ?? (action.kind === 'startRun' && action.run.type);
    return detail ? `${action.kind} ${detail}` : action.kind;
  });
  return [state.name, ...words].join(', ');
}

const START = 'Due, startRun rollout';
const done = { pods: [recreated, recreated, recreated] };
const onDelete = { holder: 'OnDelete' };
const other = { template: templateKey(OLD) };
const handled = (value: object) => ({ annotations: { [KEYS.handled]: JSON.stringify(value) } });
const wants = {
  annotations: { [KEYS.wanted]: '{"podManagementPolicy":"Parallel","sizes":{}}' },
  spec: { podManagementPolicy: 'OrderedReady' },
};
const forWish = { memo: { wanted: 'podManagementPolicy Parallel' } };
const rolledBack = { hold: { rollingBack: true }, run: { phase: 'RolledBack' } };
const lost = { run: RUN, phase: 'Paused', workflow: { state: 'Running', byWorker: true } };

describe.each(['guard', 'OnDelete'])('held by %s, a workload', (holder) => {
  test.for([
    ['that is up to date asks Temporal nothing', { ...done, run: null }, 'Idle'],
    ['that is behind asks for its runs', { run: null }, 'NeedsRuns, describeRun'],
    ['that has had no run gets one', {}, START],
    ['waits at the limit of rollouts', { observed: { mayStart: false } }, 'Queued'],
    [
      'gets no run from --no-watch',
      { observed: { worker: { ...WORKER, startsRuns: false } } },
      'Idle',
    ],
    ['with bad options gets an Event', { options: 'stepz: [1]' }, 'Idle, warn InvalidAnnotation'],
    ['with a damaged hold gets an Event', { hold: '{' }, 'Blocked, warn RolloutRefused'],
    ['that is up to date gets one for an immutable field', { ...done, ...wants }, START],
    ['gets one for it at once after a success', { ...done, ...wants, run: {} }, START],
    [
      'supersedes a run that knows nothing of it',
      { ...wants, run: open('Waiting') },
      'Obsolete, supersede',
    ],
    [
      'leaves alone the run that applies it',
      { ...wants, run: open('Waiting', forWish) },
      'Running',
    ],
    [
      'lets a rollback finish first',
      { ...wants, hold: { rollingBack: true }, run: open('RollingBack') },
      'Running',
    ],
    ['leaves its open run alone', { hold: {}, run: open('Waiting') }, 'Running'],
    ['waits for an ended run to close', { run: open('Succeeded') }, 'Closing, describeRun'],
    [
      'supersedes a run of another template',
      { run: open('Waiting', { memo: other }) },
      'Obsolete, supersede',
    ],
    [
      'lets a run that is not accepted read it',
      { run: open('Progressing', { step: 0, memo: other }) },
      'Running',
    ],
    [
      "lets a command's run write its hold",
      { hold: other, run: open('Progressing', BY_COMMAND) },
      'Running',
    ],
    [
      "supersedes a command's run that has stalled",
      { hold: other, run: open('Stalled', BY_COMMAND) },
      'Obsolete, supersede',
    ],
    [
      'ends the run of an earlier workload',
      { run: open('Waiting', { startedAt: time(1e6) }) },
      'Obsolete, supersede',
    ],
    [
      'gets a run after one of another template',
      { hold: other, run: { phase: 'Superseded', memo: other } },
      START,
    ],
    [
      'gets a run after one with other options',
      { hold: {}, run: { phase: 'Stalled', memo: { request: 'x' } } },
      START,
    ],
    [
      'waits after a refusal',
      { run: { phase: 'Refused', step: 0 } },
      'Tried, warn RolloutRefused, describeRun',
    ],
    ['is tried again later', { run: { phase: 'Refused', step: 0, closedAt: time(31) } }, START],
    [
      'and later still each time',
      { run: { phase: 'Refused', step: 0, closedAt: time(31), memo: { attempt: 2 } } },
      'Tried, warn RolloutRefused, describeRun',
    ],
    ['keeps the pods that a success skipped', { hold: {}, run: {} }, 'Tried'],
    [
      'stays terminated',
      { hold: {}, run: { state: 'Terminated', phase: 'Waiting', memo: { trigger: 'earlier' } } },
      'Tried',
    ],
    ['stays superseded by a person', { hold: {}, run: { phase: 'Superseded' } }, 'Tried'],
    [
      'until its spec changes',
      { hold: {}, run: { phase: 'Superseded', memo: { trigger: 'earlier' } } },
      START,
    ],
    [
      "leaves a command's run superseded",
      { hold: {}, run: { phase: 'Superseded', ...BY_COMMAND } },
      'Tried',
    ],
    [
      'gets a run when an aborted template returns',
      { run: { phase: 'RolledBack' }, observed: { outdatedRunId: RUN } },
      START,
    ],
    ['stays aborted before its hold', { run: { phase: 'RolledBack' } }, 'Tried'],
    [
      'stays as a run left it that has outlived retention',
      { hold: {}, shown: { ...lost, workflow: { state: 'Terminated' } } },
      'Tried',
    ],
    ['gets a run when Temporal has lost one', { hold: {}, shown: lost }, START],
    [
      'also once its object has noted the loss',
      { hold: {}, shown: { lost: { run: RUN, byWorker: true } } },
      START,
    ],
    [
      "gets none for a command's lost run",
      { hold: {}, shown: { ...lost, workflow: { state: 'Running' } } },
      'Tried',
    ],
    [
      "or for another task queue's run",
      { hold: {}, shown: { ...lost, taskQueue: 'other' } },
      'Tried',
    ],
    [
      'gets a run for a restored hold',
      { hold: { start: { id: RUN, since: 1, olderPods: [] } } },
      START,
    ],
  ])('%s', ([, given, outcome]) => {
    expect(outcomeOf({ holder, ...given })).toBe(outcome);
  });
});

test.for([
  ['its pods have not been listed', { observed: { cluster: undefined } }, 'NeedsPods'],
  ['its pods are old again after a success', { run: {} }, START],
  ['it is a paused Deployment', { kind: 'Deployment', spec: { paused: true } }, 'Idle'],
  ['a policy of its cannot count', { observed: { policyProblem: 'why' } }, 'Idle'],
  [
    'the guard stops no controller',
    { observed: { admission: { kind: 'ineffective', why: '' } } },
    'Idle, warn NotGuarded',
  ],
  [
    'it is scaled to zero with a new image',
    { kind: 'Deployment', pods: [] },
    'Idle, reportStatus, changeGuard lift',
  ],
  ['its rollback stands', rolledBack, 'Idle'],
  ['a pod is back on the rejected template', { ...rolledBack, pods: [old, old, recreated] }, START],
  [
    'that pod would have to be recreated',
    { ...rolledBack, new: NEW_ENV, pods: [old, old, recreated] },
    'Blocked, warn RolledBackTemplateRuns',
  ],
  [
    'its binding has been deleted',
    { hold: {}, run: open('Waiting'), observed: { binding: undefined } },
    'Running, changeGuard lift',
  ],
  [
    'its guard was lifted under a run',
    { holder: 'lifted', ...done, run: open('Waiting', { memo: { heldBy: 'guard' } }) },
    'Obsolete, tidy, supersede',
  ],
  [
    'that run has ended',
    { holder: 'lifted', ...done, run: { phase: 'Superseded' } },
    'Idle, tidy, changeGuard enforce',
  ],
  ['it stops being managed at rest', { options: null, ...done }, 'Idle, changeGuard lift'],
  [
    'it stops being managed in a rollout',
    { options: null, hold: {}, run: open('Waiting') },
    'Obsolete, supersede',
  ],
  [
    'that rollout has ended',
    { options: null, hold: {}, run: { phase: 'Superseded' } },
    'Due, startRun release',
  ],
  [
    'the release has failed',
    { options: null, hold: {}, run: { type: 'release', memo: { trigger: 'guard' } } },
    'ReleaseFailed, changeGuard lift',
  ],
  [
    'it is left with no guard',
    { options: null, holder: 'none', shown: { conditions: [{ type: 'Guarded' }] } },
    'Idle, deleteObject',
  ],
  [
    'the worker may not watch Roles',
    { holder: 'none', observed: { admission: undefined, forbidden: ['roles'] } },
    'Idle, warn NotGuarded',
  ],
  [
    "it is another installation's",
    { observed: { worker: { ...WORKER, installation: 'theirs' } } },
    'Idle',
  ],
])('a guarded workload, when %s', ([, given, outcome]) => {
  expect(outcomeOf(given)).toBe(outcome);
});

test.for([
  ['its template was rolled back', handled({ template: templateKey(NEW), rejected: true }), 'Idle'],
  ['it has had another since', handled({ ...other, rejected: true }), 'Idle, forgetRejection'],
  ['its run has outlived retention', handled({ template: templateKey(NEW) }), 'Tried'],
  ['it was released', { run: { phase: 'Superseded' } }, 'Tried'],
  [
    'it was terminated and released',
    { run: { state: 'Terminated', memo: { trigger: 'earlier' } } },
    'Tried',
  ],
  [
    'its controller has not seen its spec',
    { hold: other, status: { observedGeneration: 1 } },
    'Idle',
  ],
  [
    'it stops being managed',
    { options: null, ...handled(other), shown: { conditions: [{ type: 'Guarded' }] } },
    'Idle, removeMarks',
  ],
])('a workload with OnDelete, when %s', ([, given, outcome]) => {
  expect(outcomeOf({ ...onDelete, ...given })).toBe(outcome);
});

describe('a pod with the label replace', () => {
  const labelled = (given: Given, metadata = {}) =>
    outcomeOf({
      ...{ holder: 'none', options: null, ...given },
      firstPod: { labels: { app: 'app', [KEYS.replace]: 'true' }, ...metadata },
      observed: { labelledSince: new Map([['app-0', NOW - 10_000]]) },
    });
  const refused = { type: 'replace', phase: 'Refused', memo: { trigger: 'app-0' } };
  const everyPod = { ...NEW, metadata: { labels: { [KEYS.replace]: 'true' } } };

  test.for([
    ['is replaced', {}, 'Due, startRun replace'],
    ['waits for an open run', { run: open('Waiting') }, 'Running'],
    ['waits for a rollout that is due', { ...onDelete, options: '{}' }, START],
    ['loses the label after a refusal', { run: refused }, 'NotReplaced, giveUpReplacing'],
    [
      'is tried again if labelled since',
      { run: { ...refused, closedAt: time(20) } },
      'Due, startRun replace',
    ],
    [
      'or if its run was superseded',
      { run: { ...refused, phase: 'Superseded' } },
      'Due, startRun replace',
    ],
    [
      'is not replaced if every new pod would have it',
      { new: everyPod },
      'NotReplaced, giveUpReplacing',
    ],
  ])('%s', ([, given, outcome]) => expect(labelled(given)).toBe(outcome));

  test('does not start a run for an owner that it only claims', () => {
    expect(labelled({}, { ownerReferences: [{ uid: 'other', controller: true }] })).toBe('Idle');
  });
});

describe('what Kubernetes would do by itself', () => {
  const gated = templateOf('app:2', {}, { readinessGates: [{ conditionType: KEYS.gate }] });
  const withGate = (run: object | null, condition?: object) => {
    const observed = observedOf({ holder: 'none', options: null, new: gated, ...done, run });
    observed.cluster.pods[0].status.conditions = condition
      ? [{ type: KEYS.gate, ...condition }]
      : [];
    const actions = decide(observed).actions.filter(({ kind }) => kind !== 'retrySilentWait');
    return actions.map(({ kind, needsTemporal }) => [kind, needsTemporal]);
  };
  const closed = (id: string) => ({ status: 'False', reason: 'Draining', message: closedBy(id) });
  const own = closed('q/default/statefulset/app');

  test.for([
    ['a new pod', null, undefined, [['openGates', undefined]]],
    ['a pod that an ended run closed', { state: 'Terminated' }, own, [['openGates', true]]],
    ['a pod that an open run closed', open('Progressing'), own, []],
    ['a pod that some run closed', null, own, [['describeRun', true]]],
    ["a pod that another task queue's run closed", {}, closed('other'), []],
  ])('the gate of %s', ([, run, condition, actions]) => {
    expect(withGate(run, condition)).toEqual(actions);
  });

  const scaledUp = { kind: 'Deployment', spec: { replicas: 5 } };
  const marked = { annotations: { [KEYS.removable]: 'true' } };
  test.for([
    ['a Deployment is scaled before its rollout', scaledUp, 'heal, reportStatus'],
    ['a Deployment is scaled at a pause', { ...scaledUp, hold: {} }, 'heal, reportStatus'],
    ['a StatefulSet is scaled in', { hold: {}, spec: { replicas: 2 } }, 'markSurplus'],
    ['a marked pod is wanted again', { hold: {}, firstPod: marked }, 'markSurplus'],
    [
      'a status is frozen after the hand-back',
      { pods: [updated, updated, updated], status: { readyReplicas: 2 } },
      'wakeController',
    ],
  ])('needs neither Temporal nor a turn when %s', ([, given, kind]) => {
    const observed = observedOf({ ...given, run: null, observed: { mayStart: false } });
    const { actions, needsPods } = decide(observed);
    expect(
      actions
        .filter((action) => !action.needsTemporal)
        .map((action) => action.kind)
        .join(', '),
    ).toBe(kind);
    expect([needsPods, decide({ ...observed, cluster: undefined }).needsPods]).toEqual([
      true,
      true,
    ]);
  });

  test('a controller is woken less often while rollouts are queued', () => {
    const frozen = { pods: [updated, updated, updated], status: { readyReplicas: 2 }, run: null };
    const [idle, busy] = [true, false].map((mayStart) =>
      decide(observedOf({ ...frozen, observed: { mayStart } })).actions.find(
        ({ kind }) => kind === 'wakeController',
      ),
    );
    expect(busy).toEqual({ ...idle, repeatAfterMs: 30_000 });
    expect(idle.repeatAfterMs).toBeUndefined();
  });

  test('a workload at rest needs no watch of its pods', () => {
    expect(decide(observedOf({ ...done, run: null })).needsPods).toBe(false);
  });
});

test('a worker that has lost a right changes no guard and ends no run, but goes on healing', () => {
  const observed = { forbidden: ['rolebindings'], binding: undefined };
  const run = open('Stalled', { memo: { heldBy: 'guard' } });
  const given = { kind: 'Deployment', spec: { replicas: 5 }, hold: {}, run, observed };
  expect(outcomeOf(given)).toBe('Running, heal, reportStatus, warn NotGuarded');
  const noRole = { forbidden: ['roles'], role: undefined, guard: undefined };
  expect(outcomeOf({ ...given, observed: noRole })).toBe('Running, warn NotGuarded');
});

test('a step that gives a guard up is confirmed by a fresh read, and waits if the options are gone', () => {
  const [lift] = decide(observedOf({ options: null, ...done })).actions;
  expect(lift).toMatchObject({ confirm: true, afterMs: 2000 });
  const [byHand] = decide(observedOf({ ...done, observed: { binding: undefined } })).actions;
  expect(byHand).toMatchObject({ step: { kind: 'lift' }, confirm: true });
});

test.for([
  ['since the last run', 5, 'kubectl-set'],
  ["of the last run's template, after which a field was only removed", 31, undefined],
])('the latest write that Kubernetes has recorded is one %s', ([, secondsAgo, manager]) => {
  const origin = { manager: 'kubectl-set', time: time(secondsAgo) };
  const run = { memo: { template: templateKey(OLD) } };
  const [{ run: started }] = decide(observedOf({ run, observed: { origin } })).actions;
  expect(started.memo.origin.manager).toBe(manager);
});

test('a run says who changed the template, and which attempt it is', () => {
  const origin = { manager: 'helm', time: time(5) };
  const run = { phase: 'Refused', step: 0, closedAt: time(3600), memo: { attempt: 3 } };
  const [{ run: started }] = decide(observedOf({ run, observed: { origin } })).actions;
  expect(started).toMatchObject({ byWorker: { holder: 'guard' }, memo: { origin, attempt: 4 } });
});

test.for([
  ['counts', { all: [{}], count: true }, undefined],
  ['has no check of its author', { all: [{}], count: false }, 'ours.guard-authors'],
  ['has lost its CRD', { all: undefined, count: true }, 'CRD'],
])('a policy that %s', ([, { all, count }, problem]) => {
  const { workload } = observedOf({ options: null });
  const policy = { metadata: { name: 'all', namespace: 'default' }, spec: { selector: {} } };
  expect(policyProblemOf(workload, { all: all && [policy], count }, 'ours')).toEqual(
    problem && expect.stringContaining(problem),
  );
});

describe("a command's own guard", () => {
  const holder = { kind: 'guard', writesSpec: true, temporary: true };
  const changed = { spec: { template: NEW_ENV } };
  const ended = { state: 'Terminated', phase: 'Waiting', ...BY_COMMAND };

  const lifted = ({ metadata }) => ({
    metadata: { ...metadata, annotations: { ...metadata.annotations, [KEYS.lifted]: 'true' } },
  });

  type Change = (observed: ReturnType<typeof observedOf>) => object;

  /** After how long a worker removes it. */
  function removalOf({ hold = {}, ...given }: Given, change: Change = () => ({})) {
    const stored = hold && typeof hold === 'object' ? { holder, ...hold } : (hold ?? undefined);
    const observed = observedOf({ options: null, run: ended, ...given, hold: stored });
    for (const { metadata } of [observed.role, observed.binding]) {
      metadata.annotations = { ...metadata.annotations, [KEYS.temporary]: 'true' };
    }
    const { actions } = decide({ ...observed, ...change(observed) });
    const removal = actions.find(({ kind }) => kind === 'removeTemporaryGuard');
    return removal ? (removal.afterMs ?? 0) : 'never';
  }

  test.for([
    ['stays after its run was terminated', {}, 'never'],
    ['stays for skipped pods', { hold: { writer: 'none' } }, 'never'],
    ['stays with a damaged hold', { hold: '{', ...changed }, 'never'],
    [
      "keeps another's template from an open run",
      { ...changed, run: open('Stalled', BY_COMMAND) },
      'never',
    ],
    ['stays while Temporal has not answered', { ...changed, run: null }, 'never'],
    ['stays if a rollback was cut short before its write', { hold: other }, 'never'],
    ['goes with a template that came after the run', { hold: { writer: 'none' }, ...changed }, 0],
    ["waits for the next command, after another's template", changed, 60_000],
    ['goes if its run died before removing it', { hold: null }, 60_000],
  ])('%s', ([, given, expected]) => {
    expect(removalOf(given)).toBe(expected);
  });

  test.for([
    ['lost its binding', () => ({ binding: undefined }), 0],
    ['lost its Role', () => ({ role: undefined, guard: undefined }), 2000],
    ['is being made', ({ role }) => ({ role: { ...role, rules: [] }, guard: undefined }), 60_000],
    ['was lifted', ({ role }) => ({ role: lifted(role), guard: undefined }), 2000],
    [
      "is another installation's",
      () => ({ binding: undefined, worker: { ...WORKER, installation: 'b' } }),
      'never',
    ],
  ])('that %s', ([, change, expected]) => {
    expect(removalOf({ run: open('Waiting', BY_COMMAND) }, change)).toBe(expected);
  });
});

test("an open run's wait is checked once after each change, and a closed run's never", () => {
  const checkOf = (given: Given, resourceVersion = '7') => {
    const observed = observedOf({ hold: {}, ...given });
    observed.workload.metadata.resourceVersion = resourceVersion;
    return decide(observed).actions.find(({ kind }) => kind === 'retrySilentWait');
  };
  const waiting = { run: open('Waiting') };
  expect(checkOf(waiting)).toMatchObject({ afterMs: 3000, repeatAfterMs: Infinity });
  expect(checkOf(waiting, '8').basis).not.toBe(checkOf(waiting).basis);
  expect(checkOf({ run: {} })).toBeUndefined();
});

test("a pinned workload's nodes are recorded until its state has them", () => {
  const pins = { metadata: { uid: 'pins' }, spec: { policy: 'Preferred' } };
  const decideWith = (state: object) =>
    decide(observedOf({ holder: 'none', options: null, observed: { pins: state } }));
  const [{ records }] = decideWith(pins).actions;
  expect(records.status.pods).toEqual({ 'app-0': 'n0', 'app-1': 'n1', 'app-2': 'n2' });
  expect(decideWith({ ...pins, ...records })).toMatchObject({
    actions: [{ kind: 'grantPinRole' }],
    needsPods: true,
  });
});
