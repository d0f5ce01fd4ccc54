import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderChanges } from '../../../cli/view/changes.js';
import { renderPlan } from '../../../cli/view/plan.js';
import { renderStatus } from '../../../cli/view/status.js';
import type { Report } from '../../../client/report.js';
import { type PodState, type PodStatus, blankStatus } from '../../../core/api/status.js';

const target = { kind: 'StatefulSet', name: 'cache', namespace: 'prod' } as const;
const run = { id: 'id', runId: 'r', type: 'rollout', state: 'Running', startedAt: '' } as const;

const pods = (count: number, states: Record<number, PodState> = {}): PodStatus[] =>
  Array.from({ length: count }, (_, n) => ({
    name: `cache-${n}`,
    node: 'n1',
    state: states[n] ?? 'Pending',
    method: 'InPlace',
    why: 'image of app',
  }));

const report = (fields: Partial<Report>): Report => ({
  ...blankStatus('Progressing', 'under way'),
  total: fields.pods?.length ?? 0,
  target,
  run,
  ...fields,
});

test('of 5,000 pods, the screen shows those that fail or move, and counts the rest', () => {
  const shown = renderStatus(
    report({ pods: pods(5000, { 0: 'Updated', 3000: 'Updating', 4000: 'Failed' }) }),
    { columns: 80, rows: 10 },
  );
  expect(
    shown.filter((line) => line.startsWith('cache-')).map((line) => line.split(' ')[0]),
  ).toEqual(['cache-4000', 'cache-3000', 'cache-1']);
  expect(shown.at(-1)).toBe('and 4996 Pending, 1 Updated (-o json has all)');
});

test('a status fits any screen, and no text in it can steer the terminal', () => {
  const text = fc.string({
    unit: fc.constantFrom('word ', 'x'.repeat(30), '\x1b[2J', '\n', '\x9b', '\x07', '\u202e'),
    maxLength: 12,
  });
  const room = fc.record({
    columns: fc.integer({ min: 20, max: 200 }),
    rows: fc.integer({ min: 3, max: 60 }),
  });
  const property = fc.property(text, fc.nat(100), room, (said, count, { columns, rows }) => {
    const given = report({
      phase: 'Stalled',
      message: said,
      notes: [said],
      warning: said,
      run: { ...run, reason: said, change: said },
      pods: pods(count, { 0: 'Failed' }).map((pod) => ({ ...pod, node: said, detail: said })),
    });
    const lines = renderStatus(given, { columns, rows });
    expect(lines.length).toBeLessThanOrEqual(rows);
    expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(columns);
    expect([...lines, ...renderChanges(undefined, given)].join('')).not.toMatch(/[\p{Cc}\u202e]/u);
  });
  fc.assert(property, { seed: 11, numRuns: 300 });
});

test('a run that waits says how to go on, with its namespace', () => {
  expect(renderStatus(report({ phase: 'Waiting' })).join('\n')).toContain(
    'stayput advance sts/cache -n prod',
  );
});

test('a log gets only what has changed', () => {
  const before = report({ pods: pods(3, { 2: 'Updated', 1: 'Updating' }), notes: ['old'] });
  const now = report({ pods: pods(3, { 2: 'Updated', 1: 'Updated' }), notes: ['old', 'new'] });
  expect(renderChanges(before, now)).toEqual([
    '  cache-1: Updated (in place, image of app)',
    'Note: new',
  ]);
  expect(renderChanges(now, now)).toEqual([]);
});

test('a large plan groups its pods, and ends with the refusal', () => {
  const diff = [{ path: 'image', from: 'cache:1', to: 'cache:2' }];
  const plan = {
    target,
    message: 'm',
    diff,
    steps: [],
    pods: pods(5000),
    hints: [],
    warnings: [],
    maxUnavailable: 1,
    refused: 'no',
  };
  const lines = renderPlan(plan);
  expect(lines).toContain('~ image: cache:1 → cache:2');
  expect(lines).toContain('cache-0, cache-1 and 4998 more  in place  image of app');
  expect(lines.at(-1)).toBe('REFUSED: no');
});
