import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderPlan } from '../../../cli/view/plan.js';
import { renderList } from '../../../cli/view/runs.js';
import { renderStatus } from '../../../cli/view/status.js';
import { Unreachable } from '../../../client/errors.js';
import { withCurrentState } from '../../../client/current-state.js';
import { type RunReport, reportFromMemo } from '../../../client/report.js';
import { readMemo, readStatus } from '../../../client/stored.js';
import type { Inspection } from '../../../core/api/contract.js';
import { type PodStatus, blankStatus } from '../../../core/api/status.js';

const target = { kind: 'StatefulSet', name: 'cache', namespace: 'prod' } as const;
const run = { id: 'id', runId: 'r', type: 'rollout', state: 'Completed', startedAt: '' } as const;
const memo = { template: 'new', fallback: 'old' };
const pod: PodStatus = {
  name: 'cache-0',
  node: 'n1',
  state: 'Updated',
  method: 'InPlace',
  why: '',
};

const ended = (fields: Partial<RunReport> = {}): RunReport => ({
  ...blankStatus('Succeeded', 'as it ended'),
  ...{ target, run, step: 1, total: 3, updated: 3, ...fields },
});
const found = (fields: Partial<Inspection> = {}, counts = {}): Inspection => ({
  ...{ target, template: 'new', held: false, upToDate: true, watched: false, revisions: [] },
  status: { ...blankStatus('Waiting', 'as it is'), total: 3, updated: 3, ...counts },
  ...fields,
});
const [rolledBack, behind] = [ended({ phase: 'RolledBack' }), { upToDate: false }];
const lifted = ended({ phase: 'Superseded', updated: 1 });
const refused = ended({ phase: 'Refused', step: 0 });
const terminated = ended({ phase: 'Terminated', held: true });

test.each<[string, RunReport, Inspection, string, string]>([
  ['nothing has changed', ended(), found(), 'Succeeded', 'as it ended'],
  ['a pod is down', ended(), found(behind), 'Waiting', 'as it is'],
  ['it was scaled', ended(), found({}, { total: 5 }), 'Succeeded', 'up to date'],
  ['it has another template', ended(), found({ template: 'x' }), 'Succeeded', 'up to date'],
  [
    'its annotation has a typo',
    ended(),
    found({ ...behind, template: 'x', problem: 'stepz' }),
    'Stalled',
    'stepz',
  ],
  [
    'a pod is still skipped',
    ended({ updated: 2 }),
    found({ ...behind, held: true }, { updated: 2 }),
    'Succeeded',
    'as it ended',
  ],
  [
    'it is queued',
    ended(),
    found({ ...behind, template: 'x', queued: 'in line' }),
    'Progressing',
    'in line',
  ],
  ['its rollback stands', rolledBack, found({ template: 'old' }), 'RolledBack', 'as it ended'],
  [
    'a pod is back on the rejected template',
    rolledBack,
    found({ ...behind, watched: true, onTemplate: ['cache-0'] }),
    'RolledBack',
    'rolled back: cache-0',
  ],
  ['it is still held', terminated, found({ ...behind, held: true }), 'Terminated', 'as it ended'],
  ['its own controller has finished', terminated, found(), 'Succeeded', 'up to date'],
  ['its guard was lifted, and Kubernetes has finished', lifted, found(), 'Succeeded', 'up to date'],
  ['Kubernetes has got further', lifted, found(behind, { updated: 2 }), 'Waiting', 'as it is'],
  ["a command's request was refused", refused, found(), 'Refused', 'as it ended'],
])('the status after a run, when %s', (_when, report, inspection, phase, message) => {
  expect(withCurrentState(report, memo, inspection)).toMatchObject({
    phase,
    message: expect.stringContaining(message),
    run,
  });
});

test.each([
  ['pods run another', found({ ...behind, onTemplate: [] }), 'Refused'],
  ['all pods are starting on it', found({ ...behind, onTemplate: ['a', 'b', 'c'] }), 'Waiting'],
  ['the workload is up to date', found(), 'Succeeded'],
])("the status after a worker's run of a template was refused, when %s", (_when, now, phase) => {
  expect(withCurrentState(refused, { ...memo, trigger: 'spec' }, now).phase).toBe(phase);
});

test('a pod that has moved is shown on its present node', () => {
  const now = found({}, { pods: [{ ...pod, node: 'n2', method: 'None' }] });
  expect(withCurrentState(ended({ pods: [pod] }), memo, now).pods).toEqual([
    { ...pod, node: 'n2' },
  ]);
});

test('with no worker, the last report says that it may be out of date', () => {
  const report = withCurrentState(ended(), memo, new Unreachable('No worker'));
  expect(report.phase).toBe('Succeeded');
  expect(renderList([report]).join()).toMatch(/may be out of date.*No worker/);
});

test('any memo or result can be shown, and steers no terminal', () => {
  const odd = fc.oneof(fc.jsonValue(), fc.constantFrom('\x1b[2J', 'Stalled', -1, 2));
  const fields = (...keys: string[]) =>
    fc.dictionary(fc.constantFrom(...keys), odd, { noNullPrototype: true });
  const status = fields(
    'phase',
    'step',
    'steps',
    'total',
    'updated',
    'notes',
    'pods',
    'members',
  ).map((given) => ({ phase: 'Waiting', message: '\x9b', ...given }));
  const property = fc.property(
    fields('change', 'reason', 'status', 'pods', 'members', 'origin'),
    status,
    (given, brief) => {
      const stored = readMemo({ status: brief, ...given });
      const report = reportFromMemo({ ...run, state: 'Terminated', subject: target, memo: stored });
      const lines = [...renderList([report]), ...renderStatus({ ...report, ...readStatus(brief) })];
      expect(lines.join('')).not.toMatch(/\p{Cc}/u);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a surge's plan names the surge", () => {
  const plan = { target, message: '', diff: [], steps: [], pods: [pod], hints: [], warnings: [] };
  expect(renderPlan({ ...plan, maxUnavailable: 0, surge: 1 })).toContain(
    'Budget: a surge of 1 extra pod at a time, with no pod unavailable.',
  );
});
