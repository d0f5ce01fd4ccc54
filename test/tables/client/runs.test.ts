import { expect, test } from 'vitest';
import {
  isAboutToWrite,
  isOfPresentTemplate,
  isStillAccurate,
} from '../../../client/choose-run.js';
import { addedNotes } from '../../../cli/view/changes.js';
import { reportFromMemo } from '../../../client/report.js';
import type { Run } from '../../../client/runs.js';
import type { Inspection } from '../../../core/api/contract.js';
import { type Status, blankStatus } from '../../../core/api/status.js';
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
