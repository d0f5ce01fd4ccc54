import { expect, test } from 'vitest';
import { whyAnothersToDrive } from '../../core/hold/installation.js';

const target = { kind: 'StatefulSet', namespace: 'shop', name: 'cache' } as const;
const LOCAL = 'local:laptop-1';

function heldBy(installation: string | undefined, writer = 'run') {
  const hold = {
    ...{
      format: 2,
      holder: { kind: 'spec' },
      rollout: 'run',
      writer,
      installation,
      template: 'key',
      abandoned: [],
    },
    start: { id: 'run', since: 0, olderPods: [] },
    strategy: { type: 'RollingUpdate' },
    good: { spec: { containers: [{ name: 'app', image: 'app:1' }] } },
    ...{ admitted: {}, injectorLabels: [] },
  };
  return { workload: { metadata: { annotations: { 'stayput.dev/hold': JSON.stringify(hold) } } } };
}

const guarded = {
  workload: { metadata: {} },
  guard: { metadata: { labels: { 'stayput.dev/guard': 'a' } } },
};

test.each([
  ['no hold', { workload: { metadata: {} } }, 'a', false, undefined],
  ['its own hold', heldBy('a'), 'a', false, undefined],
  ["another's hold", heldBy('b'), 'a', false, 'held by the installation b'],
  ["another's hold, taken over", heldBy('b'), 'a', true, undefined],
  ["another's hold that no run uses", heldBy('b', 'none'), 'a', false, undefined],
  ["another's hold that waits for its fence", heldBy('b', ''), 'a', false, 'installation b'],
  ['a hold of --local', heldBy(LOCAL), 'a', false, 'with --local (laptop-1)'],
  ["another user's hold", heldBy('local:laptop-2'), LOCAL, false, 'laptop-2'],
  ['a hold of release 0.1, for a worker', heldBy(undefined), 'a', false, undefined],
  ['a hold of release 0.1, for --local', heldBy(undefined), LOCAL, false, 'another installation'],
  ['its own guard', guarded, 'a', false, undefined],
  ["another's guard, which cannot be taken over", guarded, 'b', true, '--guard-name is b'],
  ['a guard, for --local', guarded, LOCAL, true, 'without --local'],
])('%s', (_, workload, installation, takeOver, why) => {
  expect(whyAnothersToDrive(target, workload, installation, takeOver)).toEqual(
    why && expect.stringContaining(why),
  );
});
