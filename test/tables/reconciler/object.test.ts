import { expect, test } from 'vitest';
import { decideObject } from '../../../controllers/workload/object-decision.js';
import { decide } from '../../../core/managed/decide.js';
import type { Observed } from '../../../core/managed/observed.js';
import { templateKey } from '../../../core/objects/template.js';
import { NOW, OLD, old, recreated } from '../planner/builders.js';
import { BY_COMMAND, type Given, WORKER, observedOf, open } from './builders.js';

const CONTEXT = { workersLease: { namespace: 'ops', name: 'workers' }, maxRollouts: 20 };
const done = { pods: [recreated, recreated, recreated] };

const actionsFor = (observed: Observed, context = {}) =>
  decideObject(observed, decide(observed), { ...CONTEXT, ...context }).actions;
const kindsFor = (observed: Observed) => actionsFor(observed).map(({ kind }) => kind);
const writeFor = (given: Given) => actionsFor(observedOf({ shown: {}, ...given })).at(-1);

/** The workload, with the object as a worker would have written it for `before`. */
function after(before: Given, given: Given = before): Observed {
  return observedOf({ ...given, shown: writeFor(before).status });
}

test.for([
  ['nothing has happened', done, 'Succeeded 3/3 Ready'],
  ['the workers are at their limit', { observed: { mayStart: false } }, 'Queued 0/3 Reconciling'],
  ['its run waits', { hold: {}, run: open('Waiting') }, 'Waiting 1/3 Reconciling'],
  ['its options are bad', { options: 'stepz: 1' }, 'Stalled 0/3 Stalled'],
  ['its run was refused', { run: { phase: 'Refused', step: 0 } }, 'Refused 1/3 Stalled'],
  [
    'its pods have the refused template',
    { ...done, run: { phase: 'Refused', step: 0 } },
    'Succeeded 3/3 Ready',
  ],
  [
    'its guard is lifted',
    { holder: 'lifted', pods: [old, recreated, recreated], run: { phase: 'Superseded' } },
    'Progressing 2/3 Reconciling',
  ],
  [
    'Kubernetes has finished',
    { holder: 'lifted', ...done, run: { phase: 'Superseded' } },
    'Succeeded 3/3 Ready',
  ],
])('the status when %s', ([, given, outcome]) => {
  const { phase, progress, conditions } = writeFor(given).status;
  const [{ type }] = conditions.filter(({ status }) => status === 'True');
  expect(`${phase} ${progress} ${type}`).toBe(outcome);
  expect(actionsFor(after(given))).toEqual([]);
});

test('one write has the run, the guard, its own time and the Lease', () => {
  const { status } = writeFor({ hold: {}, run: open('Waiting') });
  expect(status.conditions.map(({ type }) => type)).toEqual([
    'Ready',
    'Reconciling',
    'Stalled',
    'Guarded',
  ]);
  expect(status).toMatchObject({ workersLease: CONTEXT.workersLease, workloadGeneration: 2 });
  expect(Date.parse(status.reportedAt)).toBe(NOW);
});

test('an object at rest costs no call to Temporal and no watch', () => {
  const observed = after(done, { ...done, run: null });
  expect(decideObject(observed, decide(observed), CONTEXT)).toEqual({
    actions: [],
    needsPods: false,
  });
});

test('the condition Guarded does not wait for Temporal', () => {
  const { status, needsTemporal } = writeFor({ ...done, run: null });
  expect([status.conditions, needsTemporal]).toMatchObject([[{ reason: 'InForce' }], undefined]);
});

test('a worker that keeps no guards keeps the condition that it finds', () => {
  const given = { hold: {}, run: open('Stalled'), observed: { admission: undefined } };
  const [{ status }] = actionsFor(after({ hold: {}, run: open('Waiting') }, given));
  expect(status.conditions).toContainEqual(
    expect.objectContaining({ type: 'Guarded', status: 'True' }),
  );
});

test('a new phase is written at once, and other changes once a second', () => {
  const waiting = { hold: {}, run: open('Waiting') };
  const timingOf = (run: object) => actionsFor(after(waiting, { hold: {}, run }))[0].notBefore;
  expect(timingOf(open('Stalled'))).toBeUndefined();
  expect(timingOf(open('Waiting', { step: 2 }))).toBe(NOW + 1000);
});

test('a run that is about to be superseded does not speak for the newer template', () => {
  const run = open('Waiting', { memo: { template: templateKey(OLD) } });
  expect(writeFor({ run, shown: { workloadGeneration: 1 } }).status.workloadGeneration).toBe(1);
});

test('a signal is delivered before its generation is reported', () => {
  const observed = after({ hold: {}, run: open('Waiting') });
  observed.object.metadata.generation = 2;
  observed.object.spec = { signal: { name: 'advance' } };
  expect(kindsFor(observed)).toEqual(['deliverSignal']);
  const record = { name: 'advance', time: 'now', counted: true };
  const [{ status }] = actionsFor(observed, { answer: { uid: 'stay', generation: 2, record } });
  expect(status).toMatchObject({ observedGeneration: 2, signals: [record] });
});

test.for([
  ['is guarded', done, ['claimObject']],
  ["has had a command's run", { holder: 'none', options: null, run: BY_COMMAND }, ['claimObject']],
  ['has stopped being managed', { holder: 'none', options: null, run: {} }, []],
  ['has had nothing to do with Stayput', { holder: 'none', options: null }, []],
])('the missing object of a workload that %s', ([, given, kinds]) => {
  expect(kindsFor(observedOf(given))).toEqual(kinds);
});

test('of two installations, the one that guards the workload takes its object, and keeps it', () => {
  const theirs = { observed: { worker: { ...WORKER, installation: 'theirs' } } };
  const labelled = (given: Given) => {
    const observed = observedOf({ ...done, shown: {}, ...given });
    observed.object.metadata.labels = { 'stayput.dev/guard': 'theirs' };
    return observed;
  };
  expect(kindsFor(labelled({}))).toEqual(['claimObject']);
  expect(kindsFor(labelled(theirs))).toEqual([]);
  expect(
    kindsFor(observedOf({ shown: {}, run: { phase: 'Refused', step: 0 }, ...theirs })),
  ).toEqual([]);
  expect(kindsFor(labelled({ holder: 'OnDelete', run: { phase: 'Refused', step: 0 } }))).toEqual(
    [],
  );
  expect(kindsFor(labelled({ holder: 'OnDelete', run: {} }))).toEqual(['claimObject']);
});
