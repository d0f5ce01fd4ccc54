import { expect, test } from 'vitest';
import { nextSteps } from '../../../cli/view/status.js';
import type { Report, RunSummary } from '../../../client/report.js';
import { blankStatus } from '../../../core/api/status.js';

const HAND_BACK =
  'It is held. Go on: stayput rollout sts/a -n default · Hand back: stayput release sts/a -n default';
const TRY_AGAIN =
  'Try again: stayput advance sts/a -n default · Roll back: stayput abort sts/a -n default';

const run = (state: RunSummary['state']): RunSummary => ({
  id: 'stayput/default/statefulset/a',
  runId: '1',
  type: 'rollout',
  state,
  startedAt: '2025-01-01T00:00:00Z',
});

test.for<[string, Partial<Report>, string[]]>([
  ['a stalled run', { phase: 'Stalled', run: run('Running') }, [TRY_AGAIN]],
  ['a failed run', { phase: 'Failed', run: run('Failed') }, [HAND_BACK]],
  ['a failed run that left no hold', { phase: 'Failed', run: run('Failed'), held: false }, []],
  ['a terminated run', { phase: 'Terminated', run: run('Terminated') }, []],
  ['a run that skipped pods', { phase: 'Succeeded', run: run('Completed') }, []],
  ['a held workload with no run', { phase: 'Succeeded' }, [HAND_BACK]],
  [
    'a workload that changed after its run',
    { phase: 'Succeeded', endedAs: 'Terminated', run: run('Terminated') },
    [HAND_BACK],
  ],
])('the next steps for %s do not depend on its message', ([, fields, expected]) => {
  const target = { kind: 'StatefulSet', name: 'a', namespace: 'default' } as const;
  for (const message of ['', 'pod stayput is not ready']) {
    const report = { ...blankStatus('Progressing', message), target, held: true, ...fields };
    expect(nextSteps(report)).toEqual(expected);
  }
});
