import { describe, expect, test } from 'vitest';
import {
  isAboutToWrite,
  isOfPresentTemplate,
  isStillAccurate,
} from '../../../client/choose-run.js';
import { addedNotes } from '../../../cli/view/changes.js';
import { podsOfRollout, withPods } from '../../../client/open-run.js';
import { reportFromMemo } from '../../../client/report.js';
import type { Run } from '../../../client/runs.js';
import type { Inspection } from '../../../core/api/contract.js';
import {
  type MethodKind,
  type PodState,
  type PodStatus,
  type Status,
  blankStatus,
} from '../../../core/api/status.js';
import { idOf, scaleId, subjectOfId } from '../../../core/api/subject.js';

const target = { kind: 'StatefulSet', name: 'cache', namespace: 'fleet' } as const;
const status = (fields: Partial<Status>) => ({
  ...blankStatus('Succeeded', 'all updated'),
  step: 1,
  ...fields,
});
const run = (fields: Partial<Run>): Run => ({
  id: 'id',
  runId: 'r',
  type: 'rollout',
  state: 'Running',
  startedAt: '',
  subject: target,
  memo: {},
  ...fields,
});
const inspection = (fields: Partial<Inspection>): Inspection => ({
  target,
  template: 'b',
  held: false,
  upToDate: false,
  watched: false,
  status: status({}),
  revisions: [],
  ...fields,
});

test('a workflow ID names its subject, even on a queue with slashes', () => {
  expect(subjectOfId('eu/1', idOf('eu/1', target))).toEqual(target);
  expect(subjectOfId('eu/1', scaleId('eu/1', target))).toEqual(target);
  expect(subjectOfId('eu/1', idOf('eu/1', { fleet: 'statefulset' }))).toEqual({
    fleet: 'statefulset',
  });
  expect(subjectOfId('eu/1', 'my-own-id')).toBeUndefined();
});

test("a terminated run's stale memo is not passed off as its state", () => {
  const memo = { status: status({ phase: 'Progressing', updated: 1, total: 3 }) };
  const { phase, message } = reportFromMemo(run({ state: 'Terminated', memo }));
  expect(phase).toBe('Terminated');
  expect(message).toMatch(/terminated.*1 of 3 updated.*stayput release sts\/cache -n fleet/);
});

test('a run that was terminated in a stall keeps the cause, and asks for no signal', () => {
  const cause = '1 of 3 updated; cache-2 has app crashing on cache:2 (exit code 1)';
  const stall = `${cause}. Send advance to try again, or abort to roll back.`;
  const memo = { status: status({ phase: 'Stalled', message: stall }) };
  const { message } = reportFromMemo(run({ state: 'Terminated', memo }));
  expect(message).toContain(`Stalled, ${cause}. The workload may still be held`);
});

describe("a large workload's pods", () => {
  const pod = (name: string, state: PodState, method: MethodKind = 'None') =>
    ({ name, node: 'n1', state, method, why: '' }) as const;
  const pods = [pod('a', 'Updated'), pod('b', 'Pending', 'InPlace')];
  const found = inspection({ status: status({ pods }) });
  const states = (all: PodStatus[]) => all.map(({ state, method }) => `${state} ${method}`);

  test('keep the method that was seen while they were updated', () => {
    const seen = [pod('a', 'Updating', 'Recreate')];
    expect(states(podsOfRollout(found, { template: 'b' }, seen))).toEqual([
      'Updated Recreate',
      'Pending InPlace',
    ]);
  });

  test('count against the new template in a rollback, and not at all against a third', () => {
    expect(states(podsOfRollout(found, { template: 'c', fallback: 'b' }, []))).toEqual([
      'Pending None',
      'Updated InPlace',
    ]);
    expect(podsOfRollout(found, { template: 'c', fallback: 'a' }, [])).toEqual([]);
  });

  test('have the status in the memo, where it has one', () => {
    const memo = { status: status({ total: 2 }), pods: [pod('b', 'Failed', 'InPlace')] };
    const report = withPods(reportFromMemo(run({ memo })), pods);
    expect(states(report.pods)).toEqual(['Updated None', 'Failed InPlace']);
  });
});

test('a rollback belongs to the template that it returns to, unless the owner went back', () => {
  const rolledBack = run({ memo: { template: 'c', fallback: 'b' } });
  expect(isOfPresentTemplate(rolledBack, inspection({}))).toBe(true);
  expect(isOfPresentTemplate(rolledBack, inspection({ watched: true }))).toBe(false);
  expect(isOfPresentTemplate(run({ memo: { template: 'a' } }), inspection({}))).toBe(false);
});

test('a rollout that is still pulling images has yet to write its template', () => {
  const pulling = (held: boolean) => run({ memo: { template: 'c', status: status({ held }) } });
  expect(isAboutToWrite(pulling(false), inspection({}))).toBe(true);
  expect(isAboutToWrite(pulling(true), inspection({}))).toBe(false);
  expect(isAboutToWrite(pulling(false), inspection({ watched: true }))).toBe(false);
});

test('an old success counts only while the workload bears it out', () => {
  const skipped = { name: 'cache-0', node: '', state: 'Skipped', method: 'None', why: '' } as const;
  expect(isStillAccurate(status({}), inspection({ upToDate: true }))).toBe(true);
  expect(isStillAccurate(status({}), inspection({ held: true }))).toBe(false);
  expect(isStillAccurate(status({ pods: [skipped] }), inspection({ held: true }))).toBe(true);
});

test.for([
  [['a'], ['a'], []],
  [['a'], ['a', 'a'], ['a']],
  [['a', 'b'], ['b', 'c'], ['c']],
  [['a', 'b'], ['c', 'a', 'b'], ['c']],
])('from the notes %j to %j, %j were added', ([before, after, added]) => {
  expect(addedNotes(before, after)).toEqual(added);
});
